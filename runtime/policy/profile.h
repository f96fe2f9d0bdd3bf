// Whether splitting pays for a kernel's launches of one size, or for library calls that are alike,
// learnt as they come.
//
// One launch rarely repays the first move of its data, and a thousand do. So each way of running
// keeps count of the time by which the other would have been faster, and gives way when that is
// more than the move would cost. The time lost is then within a few times the unavoidable.
#pragma once
#include "runtime/policy/step_time.h"
#include "runtime/policy/tuning.h"

typedef enum { ON_ONE, ON_SEVERAL } way;

// What a launch pays for its data, and what it makes other work pay. All of it is estimated.
typedef struct {
  move_cost mirroring;
  double blame; // the seconds that work on one device spent on gathering its results
} transfer_cost;

// A measured time over its estimate.
typedef struct {
  double believed, last_seen;
} slowness;

// The first few launches are timed, and then one in hundreds, one at a time.
typedef struct {
  bool is_pending;
  double estimate; // of the last that was chosen
  unsigned timings;
} sampling;

typedef struct {
  policy *policy;
  way way;
  const reason *why_not; // while it is ON_ONE
  int width;             // the devices that it would be split over
  layout layout;         // that the last split launch began from; a width of 0 before any
  bool follows;          // that launch then followed its homes, which tuning must not undo

  uint64_t declined_at; // the memory in use when a split last found no room, or 0

  uint64_t launches;     // so far
  uint64_t way_since;    // the launch at which it took this way or layout
  uint64_t weighed_at;   // the launch at which the ways were last compared
  uint64_t changes_seen; // what the policy's changes were then
  uint64_t rest;         // launches until they are compared again
  double weighing;       // the seconds that the last comparison took

  transfer_cost latest;   // of the last launch
  transfer_cost usual[2]; // by way: the mean over its recent launches
  double all_mirroring;   // the mean seconds of all work's, from one launch to the next
  double mirrored_before; // the policy's mirroring_seconds when the last launch began
  unsigned averaged;      // how many launches those means are over

  double regret;   // the time that the other way would have saved
  double patience; // the regret that a change takes, over its cost; grows as splits are given up

  slowness work;     // on one device
  slowness parts;    // how much more so when it is split
  slowness moves;    // of its mirroring when it is split
  bool timed_on_one; // `work` does not rest on split launches alone
  sampling work_samples, moves_samples;
  step_time steps;
  tuning tuning;

  uint64_t last_turn; // among the launches of all kernels
  way timed_way;      // this and the rest are for the launch in `work_samples`
  layout timed_layout;
  measurement timed;
} profile;

profile profile_new(policy *all);

// Call it first for each launch. It says whether the ways are due to be compared, which they seldom
// are once every choice has settled.
bool profile_begin(profile *p);

// These take a pending timing: each device's seconds and the longest, which is negative if the
// timing was lost. The first may change `layout`.
void profile_learn_work(profile *p, const double each[MAX_DEVICES], double seconds);
void profile_learn_moves(profile *p, double seconds);

// Compares the ways, and updates `way`.
void profile_weigh(profile *p, const option options[2]);
bool profile_would_change(const profile *p, const option options[2]);
// Takes a way that needs no comparing: it splits unless there is a reason not to.
void profile_settle(profile *p, const reason *why_not);
// Keeps the seconds spent comparing a small share of the launches'.
void profile_rest(profile *p, double weighing);

void profile_use_layout(profile *p, const layout *l, bool follows);

// For each plan that is about to run. `own` may be NULL. If not, the allocations that a split
// writes point to its blame from now on.
void profile_charge(policy *all, profile *own, const plan *chosen);
// Whether to time its work, and its mirroring.
bool profile_times_work(profile *p, const plan *chosen);
bool profile_times_moves(profile *p, const plan *chosen);
