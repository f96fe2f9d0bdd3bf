#include "runtime/execute/timing.h"

#include <math.h>

#include "runtime/base/clock.h"
#include "runtime/order/hold.h"
#include "runtime/policy/width.h"

policy program_policy;

// One stretch of rounds is timed while the last is awaited.
typedef struct {
  stopwatch watch;
  uint64_t era;
  double modelled; // its start on the policy's timeline, and once it has stopped, its length
} stretch;

static stretch stretches[2];
static unsigned stretches_begun;

void stopwatch_start(stopwatch *w, queue *q) {
  if (!w || w->running & set_of(q->device)) return;
  timer_start(&w->each[q->device], q);
  w->running |= set_of(q->device);
}

void stopwatch_stop(stopwatch *w, queue *q) {
  if (w) timer_stop(&w->each[q->device], q);
}

// False until every device that ran has stopped. The longest time is negative if any was lost.
static bool stopwatch_read(stopwatch *w, double seconds[MAX_DEVICES], double *longest) {
  bool known = w->running;
  *longest = 0;
  EACH_DEVICE (device, w->running) {
    cudaError_t status = timer_read(&w->each[device], &seconds[device]);
    if (status == cudaErrorNotReady) return false;
    known &= status == cudaSuccess;
    *longest = fmax(*longest, seconds[device]);
  }
  w->running = 0;
  if (!known) *longest = -1;
  return true;
}

static void stopwatch_free(stopwatch *w) {
  for (int device = 0; device < MAX_DEVICES; device++) timer_free(&w->each[device]);
  w->running = 0;
}

timed_profile *timing_new(void) {
  return calloc(1, sizeof(timed_profile));
}

void timing_free(timed_profile *t) {
  if (t) stopwatch_free(&t->work);
  free(t);
}

static bool stopwatch_await(stopwatch *w, double patience, double each[MAX_DEVICES],
                            double *longest) {
  for (double end = clock_seconds() + patience; !stopwatch_read(w, each, longest);
       clock_pause(20e-6))
    if (clock_seconds() >= end) return false;
  return true;
}

void timing_collect(timed_profile *t, double patience) {
  double each[MAX_DEVICES] = {0}, longest;
  if (stopwatch_await(&t->work, patience, each, &longest))
    profile_learn(&t->profile, each, longest);
}

static void mark_devices(stream *s, stopwatch *w, uint64_t set,
                         void (*mark)(stopwatch *w, queue *q)) {
  stream_op op;
  queue *q;
  if (stream_op_begin(&op, s, false) != cudaSuccess) return;
  EACH_DEVICE (device, set) {
    if (stream_op_queue(&op, device, &q) == cudaSuccess) mark(w, q);
  }
}

// Until the clock has judged a split, the host keeps within two rounds of the devices. Later, many
// rounds are timed at once, since a mark on each device costs as much as a launch.
void timing_pass_round(stream *s) {
  const double settled_stretch = 10e-3, longest_wait = 50e-3;
  policy *all = &program_policy;
  stretch *running = &stretches[stretches_begun % 2],
          *stopped = &stretches[(stretches_begun + 1) % 2];
  bool is_on_trial = all->way != ON_ONE && all->by_the_clock[true].believed == 0;
  bool is_running = running->watch.running && running->era == all->era;
  double each[MAX_DEVICES], longest = 0, now = all->actual.devices;
  if (is_running && !is_on_trial && now < running->modelled + settled_stretch) return;
  if (stopped->watch.running && stopped->era == all->era &&
      !stopwatch_await(&stopped->watch, is_on_trial && holds_have_ended() ? longest_wait : 0, each,
                       &longest))
    return;
  if (longest > 0) width_learn(all, longest / stopped->modelled);
  if (is_running) mark_devices(s, &running->watch, running->watch.running, stopwatch_stop);
  running->modelled = now - running->modelled;
  stretches_begun++;
  stopped->watch.running = 0;
  stopped->era = all->era;
  stopped->modelled = now;
  mark_devices(s, &stopped->watch, devices.started & set_below(width_of(all, all->way)),
               stopwatch_start);
}

void timing_close(void) {
  for (stretch *each = stretches; each < stretches + 2; each++) stopwatch_free(&each->watch);
  memset(&program_policy, 0, sizeof program_policy);
}
