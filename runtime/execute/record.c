#include "runtime/execute/record.h"

#include "runtime/base/clock.h"
#include "runtime/base/notice.h"
#include "runtime/base/process.h"
#include "runtime/base/settings.h"
#include "runtime/base/table.h"
#include "runtime/order/lock.h"
#include "runtime/order/span.h"
#include "runtime/ptx/fatbin.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

enum { TIMES_IN_A_BLOCK = 4096 };

// Not a FILE, whose buffer a forked child would write again.
static struct {
  int descriptor;
  pid_t process; // 0 while it is not open
  char buffer[64 << 10];
  size_t buffered;
} file;

static double started_at, last_mark;
static recorded_host pending;
static table seen;
static LIST(double *) time_blocks; // which stay where they are, for spans to add to
static size_t time_count;

bool record_is_open(void) {
  return file.process;
}

// A record that has no end is refused.
static void give_up(void) {
  notice("cannot write the record for a prediction: %s", strerror(errno));
  file.process = 0;
}

static void flush(void) {
  for (size_t at = 0; at < file.buffered && file.process;) {
    ssize_t written = write(file.descriptor, file.buffer + at, file.buffered - at);
    if (written < 0 && errno != EINTR) give_up();
    at += written > 0 ? (size_t)written : 0;
  }
  file.buffered = 0;
}

static void put(const void *bytes, size_t size) {
  for (size_t at = 0, some; at < size; at += some) {
    some = lesser(size - at, sizeof file.buffer - file.buffered);
    memcpy(file.buffer + file.buffered, (const char *)bytes + at, some);
    if ((file.buffered += some) == sizeof file.buffer) flush();
  }
}

void record_entry(record_kind kind, uint64_t id, const record_part *parts, size_t count) {
  static const char padding[RECORD_ALIGNMENT];
  if (!file.process) return;
  put(&(record_heading){kind, id, count, 0}, sizeof(record_heading));
  for (const record_part *p = parts; p < parts + count; p++) {
    put(&(record_heading){.kind_or_size = p->size}, sizeof(record_heading));
    put(p->bytes, p->size);
    put(padding, round_up(p->size, RECORD_ALIGNMENT) - p->size);
  }
}

static void pass_time(bool is_own, bool waits_count) {
  double now = clock_seconds();
  host_waits waits = queues_take_waits();
  pending.seconds += is_own ? fmax(0, now - last_mark - waits.seconds) : 0;
  pending.waited |= waits.any && waits_count;
  last_mark = now;
}

void record_begin(void) {
  if (!file.process) return;
  pass_time(true, true);
  RECORD(RECORDED_HOST, 0, {&pending, sizeof pending});
  pending = (recorded_host){0};
}

void record_end(bool is_own) {
  if (file.process) pass_time(is_own, false);
}

bool record_is_first(const void *identity) {
  return !table_get(&seen, (uintptr_t)identity) && table_put(&seen, (uintptr_t)identity, &seen);
}

double *record_next_seconds(void) {
  if (time_count % TIMES_IN_A_BLOCK == 0) {
    double *block = calloc(TIMES_IN_A_BLOCK, sizeof *block);
    if (!block || !LIST_ADD(time_blocks, block)) {
      free(block);
      give_up();
      return NULL;
    }
  }
  return &time_blocks.items[time_blocks.count - 1][time_count++ % TIMES_IN_A_BLOCK];
}

uint64_t record_module(const module *m) {
  ptx_error error;
  if (!record_is_first(m)) return (uintptr_t)m;
  size_t count = fatbin_module_count(m->wrapper, &error);
  record_part *parts = calloc(count + 1, sizeof *parts);
  for (size_t i = 0; parts && i < count; i++)
    parts[i] = (record_part){fatbin_module(m->wrapper, i),
                             fatbin_container_bytes(fatbin_module(m->wrapper, i))};
  record_entry(RECORDED_MODULE, (uintptr_t)m, parts, parts ? count : 0);
  free(parts);
  return (uintptr_t)m;
}

void record_variable(const module *m, const char *name, const allocation *a) {
  if (!file.process) return;
  recorded_allocation made = {a->kind, a->use, a->extent, a->size, record_module(m)};
  RECORD(RECORDED_ALLOCATION, a->base, {&made, sizeof made}, {name, strlen(name) + 1});
}

static void observe(const allocation *a) {
  recorded_allocation made = {a->kind, a->use, a->extent, a->requested, 0};
  if (!a->live)
    record_entry(RECORDED_FREE, a->base, NULL, 0);
  else if (a->kind == IN_WINDOW || a->kind == ON_HOST)
    RECORD(RECORDED_ALLOCATION, a->base, {&made, sizeof made});
}

void record_close_devices(void) {
  for (const allocation *a = allocation_from(0); a && file.process; a = allocation_after(a))
    record_entry(RECORDED_FREE, a->base, NULL, 0);
}

// It comes before CUDA's own exit handlers, which leave no event to ask about.
static void end_at_exit(void) {
  if (file.process != getpid()) return;
  runtime_lock();
  if (!runtime_is_reentered()) {
    record_begin();
    if (backend) spans_close();
    LIST_EACH (block, time_blocks)
      RECORD(RECORDED_TIMES, 0, {*block, sizeof(double[TIMES_IN_A_BLOCK])});
    RECORD(RECORDED_END, 0, {&(double){clock_seconds() - started_at}, sizeof(double)});
    flush();
  }
  file.process = 0;
  runtime_unlock();
}

void record_open(void) {
  if (!settings.record_path || started_at > 0) return;
  started_at = last_mark = clock_seconds();
  file.descriptor = open(settings.record_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file.descriptor < 0 || !process_at_exit(end_at_exit)) {
    if (errno == EEXIST)
      notice("the prediction is of the first process that used CUDA, and this is another");
    else
      give_up();
    return;
  }
  file.process = getpid();
  allocations_observer = observe;
  RECORD(RECORDED_START, RECORD_VERSION, {&devices, sizeof devices},
         {&backend->interprets, sizeof(bool)});
}
