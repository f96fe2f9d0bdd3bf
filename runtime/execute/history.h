// What is remembered of a kernel's launches: plans, by the values that they depend on, and how
// launches of each size have fared. It does not grow with their number.
#pragma once
#include "runtime/execute/digest.h"
#include "runtime/execute/operation.h"
#include "runtime/execute/trip_plan.h"
#include "runtime/policy/evidence.h"

typedef struct {
  layout layout;
  launch_plan *planned;
} split_plan;

// How launches of one shape are cut, until they are looked at again.
typedef struct {
  layout start, layout; // the second follows homes, or is the first
  int width;            // that it was chosen for; 0 before any look
  uint64_t upheavals;   // the policy's, when it last suited its homes
  uint64_t moving;      // launches in a row that have moved much
  bool has_claimed;
  uint64_t division;       // that its runs confirm
  uint64_t era, looked_at; // the habit's era and launches at the last look
} chosen_cut;

// Launches with the same grid, block and relevant arguments.
typedef struct {
  launch_plan *whole;
  launch_plan *unasked; // whole too, and whatever memory holds
  enum { UNKNOWN_LAYERS, INDEPENDENT_LAYERS, CROSSING_LAYERS } layers[3]; // along each axis
  LIST(split_plan) splits;
  habit habit;
  chosen_cut cut;
  enum { UNKNOWN_GROUPING, UNGROUPED, GROUPED } grouping; // see trips_fix_grouping
  key_range keys;                                         // of a derived kernel's launches
  uint64_t launches;
  uint8_t key[];
} shape;

// What checks have shown of launches of one size, and the latest of them.
typedef struct {
  evidence evidence;
  struct run_digests {
    digest plain, sums;
  } * digests; // for each run; pinned
  ticket_set done_when;
} check_history;

// These return NULL for want of memory. A shape lasts until the kernel's next launch at least.
shape *history_shape(const launch_request *request);
timed_profile *history_profile(const launch_request *request);
check_history *history_checks(const launch_request *request);
habit *history_habit(kernel *k); // of its launches that have no shape, once it has a profile

// These make the plan unless one that still holds is remembered. `must_ask` replaces one that
// was made without asking about values in memory.
cudaError_t shape_whole(shape *s, const launch_request *request, bool must_ask, launch_plan **out);
cudaError_t shape_unasked(shape *s, const launch_request *request, launch_plan **out);
cudaError_t shape_split(shape *s, const launch_request *request, const layout *l,
                        launch_plan **out);

void history_close(kernel *k);
