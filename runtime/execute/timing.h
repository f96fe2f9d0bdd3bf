// Measures what the policy wants to know, without ever making the host wait.
#pragma once

#include "runtime/order/timer.h"
#include "runtime/policy/profile.h"

extern policy program_policy;

// Times a plan on each of its devices, from the start of the first part there to the end of the
// last.
typedef struct {
  timer each[MAX_DEVICES];
  uint64_t running; // the set of devices whose time has not been read yet
} stopwatch;

typedef struct {
  profile profile;
  stopwatch work, mirroring;
  timer step;
} timed_profile;

// What is timed of one plan. Any of them may be NULL, which the three functions below take.
typedef struct {
  stopwatch *work, *mirroring;
  timed_profile *steps;
} timers;

void stopwatch_start(stopwatch *w, queue *q);
void stopwatch_stop(stopwatch *w, queue *q);
void timing_pass_step(timed_profile *t, queue *q, bool split);

timed_profile *timing_new(void); // NULL for want of memory
void timing_free(timed_profile *t);

// These hand the profile the times that have ended.
void timing_collect(timed_profile *t);
void timing_collect_step(timed_profile *t);
