// What has been measured of a kernel's launches of one size, or of library calls that are alike.
#pragma once

#include "runtime/policy/policy.h"
#include "runtime/policy/tuning.h"

#include "runtime/policy/scouting.h"

// How long its work takes, either whole or split.
typedef struct {
  slowness slowness;
  double estimate; // of the work that was timed last
  int width;       // that it had
  unsigned timings;
} pace;

typedef struct {
  uint64_t launches;
  uint64_t token;   // see step.h
  pace paces[2];    // by whether it is split
  uint64_t lessons; // times that those have changed much

  const reason *refusal; // of its split, when that was last tried
  double work, tried_at; // the seconds of all its launches: so far, and when it was offered
  double forgone;        // by its launches that stayed whole for want of preparation
  uint64_t declined_at;  // the memory in use when a split last found no room, or 0

  layout layout;                // that the last split launch began from; a width of 0 before any
  bool follows;                 // that launch then followed its homes, which tuning must not undo
  uint64_t streak;              // of launches in that layout
  double mirrored_before;       // the policy's mirroring_seconds at its last launch
  uint64_t last_run;            // the policy's runs then
  uint64_t axis_rests_until[3]; // a launch, for an axis that gave no cut where another did
  tuning tuning;
  scouting_history scouting;

  struct {
    bool is_pending;
    int width;
    uint64_t launch;
    double estimate;
    layout layout;
    measurement facts;
  } timed;
} profile;

// The seconds that work with this estimate from cost_of_work is believed to take.
double profile_seconds(const profile *p, bool split, double estimate);
bool profile_has_timed(const profile *p, double estimate); // work like that, either way

void profile_use_layout(profile *p, const layout *l, bool follows);

// For each plan that is about to run, which may be NULL. True if it is to be timed.
bool profile_note_run(profile *p, const policy *all, const plan *chosen, double estimate,
                      move_cost mirroring);
// Takes that timing: each device's seconds and the longest, which is negative if it was lost. This
// may change `layout`.
void profile_learn(profile *p, const double each[MAX_DEVICES], double seconds);
// Takes what is known of a whole launch by other means.
void profile_assume(profile *p, double estimate, double seconds);
