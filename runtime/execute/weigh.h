// MGPU_SPLIT=auto: tells the policy of each operation, and does what it answers.
#pragma once

#include "runtime/execute/operation.h"

// Around every operation. One may be part of another.
void weigh_begin(void);
void weigh_end(const operation *o);

// Sets the width to split it over, or a reason not to if it has none yet.
cudaError_t weigh(operation *o, const reason **why_not, int *width);

// Whether it is better split over so many devices, as its habit says. If not, it gets a reason.
cudaError_t weigh_at(operation *o, int width, const reason **why_not);

// For a kind, before each plan that computes, which may be NULL: sets the operation's watch, if it
// may be timed and is due to be.
void weigh_plan(operation *o, const plan *p, bool may_time);
