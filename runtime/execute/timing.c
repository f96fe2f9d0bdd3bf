#include "runtime/execute/timing.h"

#include <math.h>

policy program_policy = {.machine = &devices};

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

void timing_pass_step(timed_profile *t, queue *q, bool split) {
  if (t && step_time_pass(&t->profile.steps, &program_policy, q->device, split))
    (t->profile.steps.state == STEP_ENDED ? timer_stop : timer_start)(&t->step, q);
}

timed_profile *timing_new(void) {
  timed_profile *t = calloc(1, sizeof *t);
  if (t) t->profile = profile_new(&program_policy);
  return t;
}

void timing_free(timed_profile *t) {
  if (!t) return;
  for (allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (a->blame == &t->profile.latest.blame) a->blame = NULL;
  for (int device = 0; device < MAX_DEVICES; device++) {
    timer_free(&t->work.each[device]);
    timer_free(&t->mirroring.each[device]);
  }
  timer_free(&t->step);
  free(t);
}

void timing_collect(timed_profile *t) {
  double moving[MAX_DEVICES] = {0}, working[MAX_DEVICES] = {0}, longest;
  if (stopwatch_read(&t->mirroring, moving, &longest)) profile_learn_moves(&t->profile, longest);
  if (stopwatch_read(&t->work, working, &longest))
    profile_learn_work(&t->profile, working, longest);
}

void timing_collect_step(timed_profile *t) {
  double seconds = -1;
  if (t->profile.steps.state == STEP_ENDED && timer_read(&t->step, &seconds) != cudaErrorNotReady)
    step_time_learn(&t->profile.steps, seconds);
}
