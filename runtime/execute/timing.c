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
  double start; // on the timeline of the policy's way
  // On one device's timeline, and in operations: its start, and once it has stopped, its length.
  double whole;
  uint64_t operations;
  double rehearsing; // the host's seconds for that, which one device would not go on spending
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

void stopwatch_free(stopwatch *w) {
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

bool stopwatch_await(stopwatch *w, double patience, double each[MAX_DEVICES], double *longest) {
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
  enum { STRETCHES_OF_A_TRIAL = 4 };
  const double settled_stretch = 10e-3, longest_wait = 50e-3;
  policy *all = &program_policy;
  stretch *running = &stretches[stretches_begun % 2],
          *stopped = &stretches[(stretches_begun + 1) % 2];
  bool is_on_trial =
      all->way != ON_ONE && (all->stretches < STRETCHES_OF_A_TRIAL || all->pace.last > 1);
  bool is_running = running->watch.running && running->era == all->era;
  double each[MAX_DEVICES], longest = 0, now = all->prospects[all->way].hoped.devices;
  if (is_running && !is_on_trial && now < running->start + settled_stretch) return;
  if (stopped->watch.running && stopped->era == all->era &&
      !stopwatch_await(&stopped->watch, is_on_trial && holds_have_ended() ? longest_wait : 0, each,
                       &longest))
    return;
  if (longest > 0)
    width_learn(all, longest - fmin(stopped->rehearsing, fmax(0, longest - stopped->whole)),
                stopped->whole, stopped->operations);
  if (is_running) mark_devices(s, &running->watch, running->watch.running, stopwatch_stop);
  running->whole = all->prospects[ON_ONE].hoped.devices - running->whole;
  running->operations = all->steps.turn - running->operations;
  stretches_begun++;
  stopped->watch.running = 0;
  stopped->era = all->era;
  stopped->start = now;
  stopped->rehearsing = 0;
  stopped->whole = all->prospects[ON_ONE].hoped.devices;
  stopped->operations = all->steps.turn;
  mark_devices(s, &stopped->watch, devices.started & set_below(width_of(all, all->way)),
               stopwatch_start);
}

void timing_skip_round(void) {
  stretches[stretches_begun % 2].watch.running = 0;
}

void timing_note_rehearsal(double host_seconds) {
  stretches[stretches_begun % 2].rehearsing += host_seconds;
}

void timing_close(void) {
  for (stretch *each = stretches; each < stretches + 2; each++) stopwatch_free(&each->watch);
  memset(&program_policy, 0, sizeof program_policy);
}
