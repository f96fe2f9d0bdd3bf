#include "runtime/order/replay.h"

#include "runtime/base/clock.h"
#include "runtime/base/process.h"
#include "runtime/base/thread.h"
#include "runtime/order/lock.h"
#include "runtime/order/series.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <unistd.h>

// Enough to share out a graph's own cost, and a multiple of the usual periods of swapped pointers.
enum { OPERATIONS_IN_A_SERIES = 12 };

// Holding delays work, so it pauses, for ever longer, when so many series in a row had no graph.
enum { SERIES_IN_VAIN = 64 };

// The watcher looks this often, and sleeps when it has found nothing held so many times.
static const double watch_interval = 50e-6;
enum { IDLE_LOOKS = 40 };

static series held;
static const void *held_stream;
static bool is_holding;
static unsigned operations;
static uint64_t vain_series, operations_to_skip;

static struct {
  pthread_t thread;
  pid_t process; // 0 before it starts
  sem_t wake;
  _Atomic uint64_t latest; // the number of the last operation, if that is still held
  _Atomic bool asleep, dismissed;
} watcher;

// A thread launches the graph only if the program is likely to go on queueing meanwhile.
static void release(bool may_replay, submission of_a_graph) {
  is_holding = false;
  if (!held.commands.count) return;
  series taken = held; // the queues must now find nothing held
  held = (series){0};
  watcher.latest = operations = 0;
  bool was_replayed = false;
  device_submit(of_a_graph);
  cudaError_t status = may_replay ? series_replay(&taken, &was_replayed) : cudaSuccess;
  if (!was_replayed) device_submit(BY_THREADS_IF_BUSY);
  queues_set_fault(was_replayed ? status : series_submit(&taken));
  device_submit(BY_THE_CALLER);
  vain_series = was_replayed ? 0 : vain_series + 1;
  if (vain_series && vain_series % SERIES_IN_VAIN == 0)
    operations_to_skip = vain_series * vain_series;
  taken.commands.count = taken.arguments.count = taken.before.count = taken.launches = 0;
  held = taken;
}

void replay_release(void) {
  release(true, BY_THE_CALLER);
}

// A graph begins and ends with a wait for all its queues, which a few launches do not repay.
void replay_make_way(void) {
  release(operations >= OPERATIONS_IN_A_SERIES / 2, BY_THE_CALLER);
}

// While the lock is taken, the program is in a call.
static void *watch(void *unused) {
  for (uint64_t seen = 0, idle = 0; !watcher.dismissed; seen = watcher.latest) {
    clock_pause(watch_interval);
    if (seen && seen == watcher.latest && runtime_try_lock()) {
      replay_release();
      runtime_unlock();
    }
    idle = watcher.latest ? 0 : idle + 1;
    if (idle < IDLE_LOOKS) continue;
    watcher.asleep = true;
    if (!watcher.latest) sem_wait(&watcher.wake);
    watcher.asleep = false;
    idle = 0;
  }
  return unused;
}

static void dismiss_watcher(void) {
  if (watcher.process != getpid() || watcher.dismissed) return;
  watcher.dismissed = true;
  sem_post(&watcher.wake);
  pthread_join(watcher.thread, NULL);
}

// It comes before CUDA's own exit handlers. Nothing is held afterwards.
static void release_at_exit(void) {
  if (watcher.process != getpid()) return;
  runtime_lock();
  if (!runtime_is_reentered()) replay_release();
  dismiss_watcher();
  runtime_unlock();
}

static bool is_watched(void) {
  static bool exit_is_handled;
  if (!exit_is_handled) exit_is_handled = process_at_exit(release_at_exit);
  if (!watcher.process && exit_is_handled && sem_init(&watcher.wake, 0, 0) == 0 &&
      thread_start(&watcher.thread, watch, NULL))
    watcher.process = getpid();
  return watcher.process && !watcher.dismissed;
}

void replay_begin(const void *stream, bool is_split) {
  if (stream != held_stream) replay_release();
  held_stream = stream;
  if (operations_to_skip)
    operations_to_skip--;
  else if (backend->graphs.make && (is_split || held.commands.count))
    is_holding = backend->time_of || is_watched();
}

void replay_end(void) {
  static uint64_t count;
  is_holding = false;
  if (!held.commands.count) return;
  watcher.latest = ++count;
  if (++operations == OPERATIONS_IN_A_SERIES)
    release(true, BY_THREADS_IF_BUSY);
  else if (watcher.asleep && atomic_exchange(&watcher.asleep, false))
    sem_post(&watcher.wake);
}

static bool hold(held_command command) {
  return is_holding && held.launches < MOST_HELD_LAUNCHES && series_add(&held, command);
}

bool replay_holds_launch(queue *q, const device_launch *launch) {
  return is_holding && !launch->cooperative && !launch->attribute_count &&
         hold((held_command){HELD_LAUNCH, q, .launch = *launch});
}

bool replay_holds_wait(queue *q, ticket earlier) {
  return is_holding && hold((held_command){HELD_WAIT, q, .earlier = earlier});
}

bool replay_holds_mark(queue *q) {
  return is_holding && hold((held_command){HELD_MARK, .queue = q});
}

void replay_forget(void) {
  replay_release();
  series_forget_graphs();
}

void replay_close(void) {
  replay_forget();
  series_free(&held);
  dismiss_watcher();
  if (watcher.process) sem_destroy(&watcher.wake);
  watcher.process = 0;
  watcher.asleep = watcher.dismissed = false;
}
