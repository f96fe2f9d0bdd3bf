// A thread for each device that submits its work, so that a launch costs the calling thread about
// the same however many devices it runs on.
//
// Commands keep their order on each device. Across devices only one thing needs care: a wait must
// not reach the driver before the record that it is for.
#include "runtime/base/clock.h"
#include "runtime/base/process.h"
#include "runtime/base/thread.h"
#include "runtime/device/cuda/cuda.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { RING = 128, ARGUMENT_BYTES = 1024 };

// Launches further apart than this are submitted directly, and a thread that has had no work for
// twice as long goes to sleep.
static const double busy_interval = 1e-3;

typedef struct {
  enum { COPY, FILL, LAUNCH, GRAPH, RECORD, WAIT } kind;
  device_queue *queue;
  device_event *event;
  uint64_t record;
  device_copy copy;
  byte_rect filled;
  uint8_t value;
  device_launch launch;
  device_graph *graph;
  _Alignas(16) uint8_t arguments[ARGUMENT_BYTES];
} command;

typedef struct {
  _Alignas(64) _Atomic uint64_t posted;
  _Alignas(64) _Atomic uint64_t taken;
  _Atomic uint64_t settled; // submitted, and the thread has let go of the device's context
  _Atomic bool asleep, dismissed;
  pthread_t thread;
  sem_t wake;
  command commands[RING];
} submitter;

static device_backend direct;
static submitter *submitters[MAX_DEVICES];
static _Thread_local bool is_submitter;
static submission current;
static _Atomic cudaError_t failure;

static void relax(unsigned *spins) {
  if (++*spins % 1024 == 0) sched_yield();
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

static void spin_until(_Atomic uint64_t *counter, uint64_t least) {
  for (unsigned spins = 0; *counter < least;) relax(&spins);
}

void cuda_settle(int device) {
  submitter *s = submitters[device];
  if (s && !is_submitter) spin_until(&s->settled, s->posted);
}

void cuda_settle_all(void) {
  for (int device = 0; device < MAX_DEVICES; device++) cuda_settle(device);
}

static cudaError_t submit_record(device_queue *queue, device_event *event) {
  cudaError_t status = direct.record(queue, event);
  event->submitted++;
  return status;
}

static cudaError_t submit_wait(device_queue *queue, device_event *event, uint64_t record) {
  spin_until(&event->submitted, record);
  return direct.wait(queue, event);
}

static cudaError_t submit(const command *c) {
  switch (c->kind) {
  case COPY: return direct.copy(c->queue, &c->copy);
  case FILL: return direct.fill(c->queue, c->filled, c->value);
  case LAUNCH: return direct.launch(c->queue, &c->launch);
  case GRAPH: return direct.graphs.launch(c->queue, c->graph);
  case RECORD: return submit_record(c->queue, c->event);
  default: return submit_wait(c->queue, c->event, c->record);
  }
}

static void await_commands(submitter *s) {
  double since = clock_seconds();
  for (unsigned spins = 0; s->posted == s->taken && !s->dismissed; relax(&spins))
    if (spins % 256 == 0 && clock_seconds() - since > 2 * busy_interval) {
      s->asleep = true;
      if (s->posted == s->taken) sem_wait(&s->wake);
      s->asleep = false;
    }
}

static void *work(void *data) {
  submitter *s = data;
  is_submitter = true;
  while (!s->dismissed) {
    await_commands(s);
    for (; s->taken < s->posted; s->taken++) {
      cudaError_t status = submit(&s->commands[s->taken % RING]), none = cudaSuccess;
      if (status != cudaSuccess) atomic_compare_exchange_strong(&failure, &none, status);
    }
    direct.leave();
    s->settled = s->taken;
  }
  return NULL;
}

static submitter *start_submitter(void) {
  static bool any;
  submitter *s = aligned_alloc(_Alignof(submitter), sizeof *s);
  if (!s) return NULL;
  memset(s, 0, sizeof *s);
  if (sem_init(&s->wake, 0, 0) != 0 || !thread_start(&s->thread, work, s)) {
    free(s);
    return NULL;
  }
  if (!any) any = process_at_exit(cuda_settle_all); // before CUDA's own exit handlers
  return s;
}

// The next command of a queue's device, or NULL if the caller is to submit the work itself.
static command *next_command(device_queue *queue) {
  if (current == BY_THE_CALLER) return NULL;
  if (!submitters[queue->device]) submitters[queue->device] = start_submitter();
  submitter *s = submitters[queue->device];
  if (!s) return NULL;
  direct.leave(); // a lane may be current in only one thread at a time
  if (s->posted >= RING) spin_until(&s->taken, s->posted - RING + 1);
  command *c = &s->commands[s->posted % RING];
  c->queue = queue;
  return c;
}

static cudaError_t post(const command *c) {
  submitter *s = submitters[c->queue->device];
  s->posted++;
  if (s->asleep && atomic_exchange(&s->asleep, false)) sem_post(&s->wake);
  return cudaSuccess;
}

static cudaError_t copy(device_queue *queue, const device_copy *what) {
  command *c = what->borrowed && current != BY_THREADS ? NULL : next_command(queue);
  if (!c) return direct.copy(queue, what);
  c->kind = COPY;
  c->copy = *what;
  return post(c);
}

static cudaError_t fill(device_queue *queue, byte_rect addresses, uint8_t value) {
  command *c = next_command(queue);
  if (!c) return direct.fill(queue, addresses, value);
  c->kind = FILL;
  c->filled = addresses;
  c->value = value;
  return post(c);
}

static cudaError_t launch(device_queue *queue, const device_launch *l) {
  bool fits = l->argument_bytes <= ARGUMENT_BYTES && !l->attribute_count;
  command *c = fits ? next_command(queue) : NULL;
  if (!c) return direct.launch(queue, l);
  c->kind = LAUNCH;
  c->launch = *l;
  if (l->argument_bytes)
    c->launch.arguments = memcpy(c->arguments, l->arguments, l->argument_bytes);
  return post(c);
}

static cudaError_t launch_graph(device_queue *queue, device_graph *graph) {
  command *c = next_command(queue);
  if (!c) return direct.graphs.launch(queue, graph);
  c->kind = GRAPH;
  c->graph = graph;
  return post(c);
}

static cudaError_t record(device_queue *queue, device_event *event) {
  command *c = next_command(queue);
  event->recorded++;
  if (!c) return submit_record(queue, event);
  c->kind = RECORD;
  c->event = event;
  return post(c);
}

static cudaError_t wait_for(device_queue *queue, device_event *event) {
  command *c = next_command(queue);
  if (!c) return submit_wait(queue, event, event->recorded);
  c->kind = WAIT;
  c->event = event;
  c->record = event->recorded;
  return post(c);
}

static cudaError_t query(device_event *event) {
  cudaError_t status = event->submitted < event->recorded ? cudaErrorNotReady : direct.query(event);
  return failure != cudaSuccess ? failure : status;
}

static cudaError_t finish(device_event *event) {
  spin_until(&event->submitted, event->recorded);
  cudaError_t status = direct.finish(event);
  return failure != cudaSuccess ? failure : status;
}

static void event_free(device_event *event) {
  cuda_settle_all();
  direct.event_free(event);
}

static void set_submission(submission how) {
  static double last;
  double now = clock_seconds();
  if (current == BY_THREADS) cuda_settle_all();
  current = how == BY_THREADS_IF_BUSY && now - last >= busy_interval ? BY_THE_CALLER : how;
  last = now;
}

static void dismiss(submitter *s) {
  s->dismissed = true;
  sem_post(&s->wake);
  pthread_join(s->thread, NULL);
  free(s);
}

static void close_backend(void) {
  cuda_settle_all();
  for (int device = 0; device < MAX_DEVICES; device++) {
    if (submitters[device]) dismiss(submitters[device]);
    submitters[device] = NULL;
  }
  failure = cudaSuccess;
  direct.close();
}

void cuda_add_submitters(device_backend *entries) {
  cpu_set_t cores;
  if (devices.count < 2 || sched_getaffinity(0, sizeof cores, &cores) != 0 ||
      CPU_COUNT(&cores) <= devices.count)
    return;
  direct = *entries;
  entries->copy = copy;
  entries->fill = fill;
  entries->launch = launch;
  entries->graphs.launch = launch_graph;
  entries->record = record;
  entries->wait = wait_for;
  entries->query = query;
  entries->finish = finish;
  entries->event_free = event_free;
  entries->submit = set_submission;
  entries->close = close_backend;
}
