// Measures what the policy wants to know.
#pragma once

#include "runtime/order/stream.h"
#include "runtime/order/timer.h"
#include "runtime/policy/profile.h"

extern policy program_policy;

// Times work on each of its devices, from the start of the first part there to the end of the last.
typedef struct {
  timer each[MAX_DEVICES];
  uint64_t running; // the set of devices whose time has not been read yet
} stopwatch;

// These take NULL.
void stopwatch_start(stopwatch *w, queue *q);
void stopwatch_stop(stopwatch *w, queue *q);

// False unless every device has stopped within so many seconds. The longest time is negative if any
// was lost, or none was taken.
bool stopwatch_await(stopwatch *w, double patience, double each[MAX_DEVICES], double *longest);
void stopwatch_free(stopwatch *w);

typedef struct {
  profile profile;
  stopwatch work;
} timed_profile;

timed_profile *timing_new(void); // NULL for want of memory
void timing_free(timed_profile *t);

// Hands the profile its pending time, if that has ended within so many seconds.
void timing_collect(timed_profile *t, double patience);

// At the end of each of the policy's rounds. It hands the policy the times of some of them.
void timing_pass_round(stream *s);

void timing_skip_round(void); // its time would say nothing of later rounds
void timing_note_rehearsal(double host_seconds);

void timing_close(void); // the policy starts afresh
