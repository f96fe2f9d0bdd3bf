// The time from one launch of a kernel to the next, with all that the program does in between. It
// is the check on every estimate: it shows whether the program as a whole gained by splitting.
#pragma once

#include "runtime/policy/policy.h"

typedef struct {
  // The shortest seen, and how many were: while nothing at all was split, and while this was.
  double shortest[2];
  unsigned seen[2];
  double runs[2]; // of all work, in each of those two

  enum { STEP_IDLE, STEP_RUNNING, STEP_ENDED } state;
  int device;
  bool split, was_split; // in the steps that are being timed, and at the last launch
  unsigned launches;
  uint64_t runs_before, splits_before, changes_before, splits_at_last_launch, in_a_row;
  double runs_in_it;
} step_time;

// Just before each launch's first part goes to a device. True if the caller is to start its timer
// there, or in STEP_ENDED, to stop it.
bool step_time_pass(step_time *t, const policy *all, int device, bool split);
// Takes that timer's reading, which is negative if it was lost.
void step_time_learn(step_time *t, double seconds);

// Whether steps with nothing split have been timed, or will have been once the device catches up.
bool step_time_has_baseline(const step_time *t);
// True once they show the program to be no faster than it was with nothing split.
bool step_time_shows_a_loss(const step_time *t);
