// How a grid is cut into parts.
#pragma once
#include "runtime/plan/plan.h"

enum { MAX_ROUNDS = 8, EVEN_WEIGHT = 4096, MAX_PARTS = MAX_ROUNDS * MAX_DEVICES };

typedef struct {
  int axis;
  int width;      // devices 0 to width - 1 take part; at most the blocks along the axis
  int rounds;     // bands are dealt to the devices in turn, this many to each
  uint32_t edges; // this many layers of blocks at each end of a band are parts of their own
  uint16_t weights[MAX_DEVICES]; // the devices' shares, which are equal if these are zero
} layout;

static inline layout layout_even(int axis, int width) {
  return (layout){.axis = axis, .width = width, .rounds = 1};
}

// Returns how many there are. Every block is in exactly one, and none is empty.
size_t layout_parts(const layout *l, const uint32_t grid[3], part parts[MAX_PARTS]);

bool layout_same(const layout *a, const layout *b);

// Shifts the weights so that devices which have these loads, of time or of data, would have the
// same.
void layout_rebalance(layout *l, const double loads[MAX_DEVICES]);
