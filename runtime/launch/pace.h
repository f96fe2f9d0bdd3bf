// Whether splitting pays for a kernel's launches of one size, learnt as they come.
//
// One launch rarely repays the first move of its data, and a thousand do. So each way of running
// keeps count of the time by which the other would have been faster, and gives way when that is
// more than the move would cost. The time lost is then at most about twice the unavoidable.
#pragma once
#include "runtime/launch/laps.h"
#include "runtime/launch/stopwatch.h"
#include "runtime/launch/tuning.h"

typedef enum { ON_ONE, ON_SEVERAL } way;

typedef struct {
  way way;
  const char *why_not;    // while it is ON_ONE
  layout layout;          // of the last split launch; a width of 0 before any
  uint64_t launches;      // so far
  uint64_t way_since;     // the launch at which it took this way
  uint64_t weighed_at;    // the launch at which the ways were last compared
  double regret;          // the time that the other way would have saved
  move_cost recurring[2]; // the mirroring that each way was seen to need at every launch
  double blame;           // what other work has lately paid to gather this kernel's results
  double blame_per_launch;
  double slowness;      // its measured time over its estimated time
  double slowness_seen; // at the last measurement alone
  double
      split_slowness; // how much more so when it is split, since smaller parts are less efficient
  bool timed_on_one;
  uint64_t rest; // launches until the ways are compared again, if that is more than usual
  laps laps;
  int width; // the devices that it would be split over
  tuning tuning;

  stopwatch stopwatch;
  uint64_t last_turn;    // among the launches of all kernels
  uint64_t timings;      // since it took this way or layout
  double timed_estimate; // this and the rest are for the launch on the stopwatch
  way timed_way;
  layout timed_layout;
  measurement timed;
} pace;

pace *pace_new(void); // NULL for want of memory
void pace_free(pace *p);

// What it would take to run the next launch one way.
typedef struct {
  const plan *plan;
  double work; // as cost_of_work has it
  move_cost mirroring;
  double preparation; // once: starting devices and compiling
} option;

// Whether the ways are due to be compared. They seldom are once the choice has settled.
bool pace_is_due(const pace *p);

// Compares them, and updates `way`.
void pace_weigh(pace *p, const option options[2]);

// While splitting promises nothing, keeps the seconds spent comparing a small share of the
// launches'.
void pace_rest(pace *p, double weighing, double launch);

// Split work whose results another has to gather learns what that costs. Call it for each plan that
// is about to run; `p` may be NULL.
void pace_pass_blame(pace *p, const plan *chosen);

// Takes a way that needs no comparing.
void pace_settle(pace *p, way w);

void pace_use_layout(pace *p, const layout *l);

// Learns from the last timed launch if that has ended, which may change `layout`.
void pace_read_stopwatch(pace *p);

// The stopwatch if this launch is to be timed; otherwise NULL.
stopwatch *pace_stopwatch(pace *p, const plan *chosen);
