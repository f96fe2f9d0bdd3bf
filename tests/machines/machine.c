// The description, the lock and the log.
#include "tests/machines/machine.h"
#include "runtime/base/settings.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

played_gpu all_gpus[MAX_DEVICES];
int all_count, visible_count;
device_backend workers;

static played_gpu *visible[MAX_DEVICES];
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int log_file = -1;

void *new_zeroed(size_t size) {
  void *made = calloc(1, size);
  if (!made) abort();
  return made;
}

static void read_word(played_gpu *gpu, char *word) {
#define FIELD(name) {#name, &gpu->name},
  const struct {
    const char *name;
    int *value;
    // clang-format off
  } fields[] = {FIELD(sm) FIELD(memory) FIELD(used) FIELD(size) FIELD(island) FIELD(nvlink)
                FIELD(busy) FIELD(busy_later) FIELD(unseen) FIELD(exclusive) FIELD(prohibited)
                FIELD(watchdog) FIELD(broken) FIELD(no_faults) FIELD(no_rdma) FIELD(refuses)
                FIELD(after) FIELD(drops) FIELD(corrupts)};
  // clang-format on
  const char *name = strsep(&word, "=");
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
    if (!strcmp(name, fields[i].name)) {
      *fields[i].value = word ? (int)strtol(word, NULL, 10) : 1;
      return;
    }
  broken_rule(CUDA_ERROR_UNKNOWN, name, "no description has that word");
}

static void read_gpu(char *words) {
  played_gpu *gpu = &all_gpus[all_count];
  *gpu = (played_gpu){all_count++,  .sm = 90,      .memory = 4096, .size = 4,
                      .island = -1, .refuses = -1, .drops = -1,    .corrupts = -1};
  for (char *word; (word = strsep(&words, " "));)
    if (*word) read_word(gpu, word);
}

__attribute__((constructor)) static void read_description(void) {
  const char *machine = getenv("MACHINE"), *schedule = getenv("MACHINE_SCHEDULE");
  char *text = strdup(machine ? machine : ""), *rest = text;
  const char *chosen = getenv("CUDA_VISIBLE_DEVICES"), *log = getenv("MACHINE_LOG");
  for (char *part; all_count < MAX_DEVICES && (part = strsep(&rest, ";"));) read_gpu(part);
  free(text);
  for (; !chosen && visible_count < all_count; visible_count++)
    visible[visible_count] = &all_gpus[visible_count];
  for (char *end; chosen && *chosen; chosen = end + (*end == ',')) {
    long index = strtol(chosen, &end, 10);
    if (end == chosen || index < 0 || index >= all_count) break;
    visible[visible_count++] = &all_gpus[index];
  }
  if (log) log_file = open(log, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  settings.hostile = schedule;
  settings.seed = schedule ? strtoull(schedule, NULL, 10) : 0;
  cpu_add_queues(&workers);
}

played_gpu *gpu_of(CUdevice ordinal) {
  return ordinal >= 0 && ordinal < visible_count ? visible[ordinal] : NULL;
}

CUdevice ordinal_of(const played_gpu *gpu) {
  CUdevice ordinal = 0;
  while (ordinal < visible_count && visible[ordinal] != gpu) ordinal++;
  return ordinal;
}

bool can_be_peers(const played_gpu *one, const played_gpu *other) {
  return one != other && one->island >= 0 && one->island == other->island;
}

int lock_machine(void) {
  return pthread_mutex_lock(&mutex);
}

void unlock_machine(const int *unused) {
  (void)unused;
  pthread_mutex_unlock(&mutex);
}

CUresult broken_rule(CUresult error, const char *call, const char *rule) {
  fprintf(stderr, "machine: %s: %s\n", call, rule);
  return error;
}

void note(const char *event, const played_gpu *gpu, const char *format, ...) {
  char more[512];
  va_list values;
  va_start(values, format);
  vsnprintf(more, sizeof more, format, values);
  va_end(values);
  if (log_file >= 0)
    dprintf(log_file, "{\"event\": \"%s\", \"gpu\": %d, \"process\": %d%s}\n", event, gpu->index,
            getpid(), more);
}
