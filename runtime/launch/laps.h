// The time from one launch of a kernel to the next, with all that the program does in between. It
// is the check on every estimate: it shows whether the program as a whole gained by splitting.
#pragma once
#include "runtime/order/queue.h"

typedef struct {
  // The shortest seen, and how many were: while nothing at all was split, and while this was.
  double shortest[2];
  unsigned seen[2];
  double runs[2]; // of all work, in each of those two

  enum { LAP_IDLE, LAP_RUNNING, LAP_ENDED } state;
  device_event *start, *end;
  int device;
  bool split, was_split; // in this lap, and at the last launch
  unsigned launches;
  uint64_t runs_before, splits_before, changes_before, splits_at_last_launch, in_a_row;
  double runs_in_it;
} laps;

// Call for every plan that runs, and whenever any work changes how it runs.
void laps_note_run(bool split);
void laps_note_change(void);
uint64_t laps_changes(void);

// Just before each launch's first part goes into its queue. Takes NULL.
void laps_pass(laps *l, queue *q, bool split);

// Whether one with nothing split has been timed, or will have been once the device catches up.
bool laps_have_baseline(const laps *l);

// Never waits. True once they show the program to be no faster than it was with nothing split.
bool laps_show_a_loss(laps *l);

void laps_free(laps *l);
