// Improves the layout of a kernel's split launches by their measured times.
//
// Each change is a trial, which is taken back unless the next measurement shows a fair part of the
// gain that it promised. One that was taken back is not made again.
#pragma once
#include "runtime/plan/cost.h"
#include "runtime/plan/layout.h"

typedef enum { NO_CHANGE, DEAL_IN_TURN, SHIFT_SHARES, EDGES_FIRST, CHANGES } layout_change;

typedef struct {
  layout_change on_trial;
  layout before;
  double seconds_to_beat;
  uint64_t laggard; // the device that lagged at the last measurement, as a set
  bool failed[CHANGES];
} tuning;

typedef struct {
  const machine *machine;
  const double *seconds; // that each device computed for
  move_cost recurring;   // the mirroring that every launch needs
  double all_mirroring;  // the seconds of that and all other work's, from one launch to the next
  double halo_share;     // as plan_halo_share has it
  uint64_t layers;       // of blocks along the layout's axis
  uint64_t blocks;
  bool follows_itself; // no other kernel is launched between its launches
  bool may_shift;      // no device is short of memory, and no homes are followed
} measurement;

// True if it changed the layout.
bool tuning_step(tuning *t, layout *l, const measurement *m);

// Whether bands dealt in turn would each still fill a device for long enough.
bool can_deal_in_turn(const machine *on, const layout *l, uint64_t layers, uint64_t blocks,
                      double seconds_each);

bool moves_much(const plan *p); // so that another axis is worth a look
