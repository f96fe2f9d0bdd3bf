// Whether splitting pays for a kernel's launches of one size, or for library calls that are alike,
// learnt as they come.
//
// One launch rarely repays the first move of its data, and a thousand do. So each way of running
// keeps count of the time by which the other would have been faster, and gives way when that is
// more than the move would cost. The time lost is then within a few times the unavoidable.
#pragma once
#include "runtime/launch/gauge.h"
#include "runtime/launch/laps.h"
#include "runtime/launch/run.h"
#include "runtime/launch/toll.h"
#include "runtime/launch/tuning.h"

typedef enum { ON_ONE, ON_SEVERAL } way;

typedef struct {
  way way;
  const char *why_not; // while it is ON_ONE
  int width;           // the devices that it would be split over
  layout layout;       // of the last split launch; a width of 0 before any

  uint64_t declined_at; // the memory in use when a split last found no room, or 0

  uint64_t launches;     // so far
  uint64_t way_since;    // the launch at which it took this way or layout
  uint64_t weighed_at;   // the launch at which the ways were last compared
  uint64_t changes_seen; // what laps_changes() was then
  uint64_t rest;         // launches until they are compared again
  double weighing;       // the seconds that the last comparison took

  toll latest;            // of the last launch
  toll usual[2];          // by way: the mean over its recent launches
  double all_mirroring;   // the mean seconds of all work's, from one launch to the next
  double mirrored_before; // tolls_total() when the last launch began
  unsigned averaged;      // how many launches those means are over

  double regret;   // the time that the other way would have saved
  double patience; // the regret that a change takes, over its cost; grows as splits are given up

  slowness work;     // on one device
  slowness parts;    // how much more so when it is split
  slowness moves;    // of its mirroring when it is split
  bool timed_on_one; // `work` does not rest on split launches alone
  gauge work_gauge, moves_gauge;
  laps laps;
  tuning tuning;

  uint64_t last_turn; // among the launches of all kernels
  way timed_way;      // this and the rest are for the launch in `work_gauge`
  layout timed_layout;
  measurement timed;
} pace;

pace *pace_new(void); // NULL for want of memory
void pace_free(pace *p);

// Call it first for each launch. It learns from earlier ones, which may change `layout`, and says
// whether the ways are due to be compared. They seldom are once every choice has settled.
bool pace_begin(pace *p);

// Compares them, and updates `way`.
void pace_weigh(pace *p, const option options[2]);
bool pace_would_change(const pace *p, const option options[2]);

// Takes a way that needs no comparing.
void pace_settle(pace *p, way w);

// Keeps the seconds spent comparing a small share of the launches'.
void pace_rest(pace *p, double weighing);

void pace_use_layout(pace *p, const layout *l);

// What is to be timed of a plan that is about to run. Of a call's stages, only the first `leads`.
timers pace_timers(pace *p, const plan *chosen, bool leads);
