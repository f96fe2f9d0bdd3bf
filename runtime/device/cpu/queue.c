// Queues, events and the threads that work through them: one for each device, and one for
// callbacks. A kernel that spins stands aside, and an understudy takes its device's other queues.
//
// With MGPU_SCHEDULE, one thread stands in for all the devices and is as unhelpful as the events
// allow. It starts nothing until the host waits, and then favours queues at random.
#include "runtime/base/clock.h"
#include "runtime/base/list.h"
#include "runtime/base/settings.h"
#include "runtime/base/thread.h"
#include "runtime/device/cpu/cpu.h"

#include <errno.h>
#include <time.h>

// A place in a queue, which is reached when that many of its tasks have ended.
typedef struct {
  device_queue *queue;
  uint64_t count;
} position;

typedef struct task {
  struct task *next;
  position after; // what it waits for, if anything
  cudaError_t (*run)(void *data);
  void (*release)(void *data);
  void *data;
  int worker;
} task;

struct device_queue {
  int device;
  task *first, *last;
  uint64_t queued, ended;
  bool busy;
  uint64_t favour; // of the queues that are ready, the most favoured runs
};

struct device_event {
  int device;
  bool timed;
  position at;
  _Atomic double seconds;
  _Atomic int users; // its owner, and the tasks that are yet to stamp it
};

enum { CALLBACK_WORKER = MAX_DEVICES, WORKERS };

// Guards the queues and all below. Only the host adds queues or tasks, under the runtime's lock, so
// it may read `queues` and `queued` without this one.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static struct {
  int threads, running, returning; // the last have stood aside, and want their turn again
  int aside;
  pthread_cond_t wake;
} workers[WORKERS];
static LIST(pthread_t) threads;
static _Thread_local int own_worker;
static bool closing;
static LIST(device_queue *) queues;
static cudaError_t fault;
static uint64_t random_state;
static int hosts_waiting;
static bool host_asked; // since the last task began

int cpu_queue_device(const device_queue *queue) {
  return queue->device;
}

static bool is_reached(position p) {
  return !p.queue || p.queue->ended >= p.count;
}

static uint64_t next_random(void) {
  random_state = random_state * 6364136223846793005U + 1442695040888963407U;
  return random_state >> 33;
}

static device_queue *next_ready(int worker) {
  device_queue *best = NULL;
  LIST_EACH (each, queues) {
    device_queue *q = *each;
    if (q->first && !q->busy && q->first->worker == worker && is_reached(q->first->after) &&
        (!best || q->favour > best->favour))
      best = q;
  }
  return best;
}

static void wake_ready_workers(void) {
  LIST_EACH (each, queues) {
    const task *t = (*each)->first;
    if (t && !(*each)->busy && is_reached(t->after))
      pthread_cond_broadcast(&workers[t->worker].wake);
  }
}

static void run_first_task(device_queue *q) {
  task *t = q->first;
  bool skipped = fault != cudaSuccess && t->worker != CALLBACK_WORKER;
  q->busy = true;
  workers[t->worker].running++;
  pthread_mutex_unlock(&mutex);
  cudaError_t status = t->run && !skipped ? t->run(t->data) : cudaSuccess;
  if (t->release) t->release(t->data);
  pthread_mutex_lock(&mutex);
  if (fault == cudaSuccess) fault = status;
  q->first = t->next;
  q->busy = false;
  workers[t->worker].running--;
  q->ended++;
  if (!settings.hostile)
    q->favour--; // so that queues take turns
  else if (next_random() % 8 == 0)
    q->favour = next_random();
  free(t);
  pthread_cond_broadcast(&progress);
  wake_ready_workers();
}

// A host that polls mapped memory never says that it waits, so the delay has an end.
static void dawdle(int worker) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += 20000000;
  until.tv_sec += until.tv_nsec / 1000000000;
  until.tv_nsec %= 1000000000;
  while (!hosts_waiting && !host_asked)
    if (pthread_cond_timedwait(&workers[worker].wake, &mutex, &until) == ETIMEDOUT) break;
  host_asked = false;
}

// Of a worker's threads, one at a time runs a task.
static device_queue *next_turn(int worker) {
  return workers[worker].running || workers[worker].returning ? NULL : next_ready(worker);
}

static void *work(void *number) {
  int worker = own_worker = (int)(intptr_t)number;
  pthread_mutex_lock(&mutex);
  while (!closing) {
    if (settings.hostile && next_turn(worker) && !workers[worker].aside) dawdle(worker);
    device_queue *q = next_turn(worker);
    if (q)
      run_first_task(q);
    else if (!closing)
      pthread_cond_wait(&workers[worker].wake, &mutex);
  }
  pthread_mutex_unlock(&mutex);
  return NULL;
}

// It needs one thread more than it has tasks that stand aside.
static bool start_worker(int worker) {
  if (workers[worker].threads > workers[worker].aside) return true;
  if (!workers[worker].threads) pthread_cond_init(&workers[worker].wake, NULL);
  if (!LIST_MAKE_ROOM(threads) ||
      !thread_start(&threads.items[threads.count], work, (void *)(intptr_t)worker))
    return false;
  threads.count++;
  workers[worker].threads++;
  return true;
}

void cpu_stand_aside(void) {
  const struct timespec moment = {.tv_nsec = 50000};
  __typeof__(*workers) *w = &workers[own_worker];
  pthread_mutex_lock(&mutex);
  if (next_ready(own_worker) || w->aside) {
    w->running--;
    w->aside++;
    start_worker(own_worker); // or else it soon asks again
    pthread_cond_broadcast(&progress);
    pthread_cond_broadcast(&w->wake);
    pthread_mutex_unlock(&mutex);
    nanosleep(&moment, NULL);
    pthread_mutex_lock(&mutex);
    for (w->returning++; w->running;) pthread_cond_wait(&progress, &mutex);
    w->returning--;
    w->aside--;
    w->running++;
  }
  pthread_mutex_unlock(&mutex);
}

static cudaError_t add_task(device_queue *q, task contents) {
  if (contents.worker != CALLBACK_WORKER) contents.worker = settings.hostile ? 0 : q->device;
  task *t = malloc(sizeof *t);
  pthread_mutex_lock(&mutex);
  bool added = t && (workers[contents.worker].threads || start_worker(contents.worker));
  if (added) {
    *t = contents;
    *(q->first ? &q->last->next : &q->first) = t;
    q->last = t;
    q->queued++;
    if (q->first == t) pthread_cond_broadcast(&workers[t->worker].wake);
  }
  pthread_mutex_unlock(&mutex);
  if (added) return cudaSuccess;
  free(t);
  if (contents.release) contents.release(contents.data);
  return cudaErrorMemoryAllocation;
}

cudaError_t cpu_enqueue(device_queue *queue, cudaError_t (*run)(void *data),
                        void (*release)(void *data), void *data) {
  return add_task(queue, (task){.run = run, .release = release, .data = data});
}

static cudaError_t reach(position p) {
  pthread_mutex_lock(&mutex);
  hosts_waiting++;
  wake_ready_workers();
  while (!is_reached(p)) pthread_cond_wait(&progress, &mutex);
  hosts_waiting--;
  cudaError_t status = fault;
  pthread_mutex_unlock(&mutex);
  return status;
}

static cudaError_t queue_new(int device, int priority, device_queue **out) {
  (void)priority;
  device_queue *q = calloc(1, sizeof *q);
  pthread_mutex_lock(&mutex);
  bool added = q && LIST_ADD(queues, q);
  if (added)
    *q = (device_queue){.device = device, .favour = settings.hostile ? next_random() : INT64_MAX};
  else
    free(q);
  pthread_mutex_unlock(&mutex);
  *out = added ? q : NULL;
  return allocated(added);
}

static void drain(device_queue *queue) {
  reach((position){queue, queue->queued});
}

// Other queues may be waiting for a position in this one, so all must be idle first.
static void queue_free(device_queue *queue) {
  LIST_EACH (each, queues) {
    drain(*each);
  }
  pthread_mutex_lock(&mutex);
  for (size_t i = 0; i < queues.count; i++)
    if (queues.items[i] == queue) LIST_REMOVE(queues, i);
  pthread_mutex_unlock(&mutex);
  free(queue);
}

typedef struct {
  void (*function)(void *);
  void *argument;
} callback;

static cudaError_t run_callback(void *data) {
  const callback *c = data;
  c->function(c->argument);
  return cudaSuccess;
}

static cudaError_t call(device_queue *queue, void (*function)(void *), void *argument) {
  callback *c = malloc(sizeof *c);
  TRY(allocated(c));
  *c = (callback){function, argument};
  return add_task(
      queue, (task){.run = run_callback, .release = free, .data = c, .worker = CALLBACK_WORKER});
}

static cudaError_t event_new(int device, bool timed, device_event **out) {
  *out = malloc(sizeof **out);
  TRY(allocated(*out));
  **out = (device_event){.device = device, .timed = timed, .users = 1};
  return cudaSuccess;
}

static void release_event(void *data) {
  device_event *event = data;
  if (--event->users == 0) free(event);
}

static void event_free(device_event *event) {
  release_event(event);
}

static cudaError_t stamp(void *data) {
  ((device_event *)data)->seconds = clock_seconds();
  return cudaSuccess;
}

static cudaError_t record(device_queue *queue, device_event *event) {
  if (event->device != queue->device)
    return cpu_refuse("an event is recorded in another device's queue");
  if (event->timed) {
    event->users++;
    TRY(cpu_enqueue(queue, stamp, release_event, event));
  }
  event->at = (position){queue, queue->queued};
  return cudaSuccess;
}

static cudaError_t wait_for(device_queue *queue, device_event *event) {
  return add_task(queue, (task){.after = event->at});
}

static cudaError_t query(device_event *event) {
  pthread_mutex_lock(&mutex);
  cudaError_t status = fault != cudaSuccess || is_reached(event->at) ? fault : cudaErrorNotReady;
  host_asked = true;
  wake_ready_workers();
  pthread_mutex_unlock(&mutex);
  return status;
}

static cudaError_t finish(device_event *event) {
  return reach(event->at);
}

static cudaError_t elapsed(device_event *start, device_event *end, float *milliseconds) {
  if (start->device != end->device || !start->timed || !end->timed)
    return cpu_refuse("time is measured between events that cannot be compared");
  TRY(query(start));
  TRY(query(end));
  *milliseconds = (float)(1e3 * (end->seconds - start->seconds));
  return cudaSuccess;
}

// The queues are gone by now.
static void dismiss_workers(void) {
  pthread_mutex_lock(&mutex);
  closing = true;
  for (int worker = 0; worker < WORKERS; worker++)
    if (workers[worker].threads) pthread_cond_broadcast(&workers[worker].wake);
  pthread_mutex_unlock(&mutex);
  LIST_EACH (thread, threads) pthread_join(*thread, NULL);
  LIST_FREE(threads);
  memset(workers, 0, sizeof workers);
  closing = false;
  fault = cudaSuccess;
}

void cpu_add_queues(device_backend *entries) {
  random_state = settings.seed;
  SET_QUEUE_ENTRIES(entries);
  entries->drain = drain;
  entries->close = dismiss_workers;
}
