// How a launch is cut into parts.
#pragma once

#include "runtime/plan/plan.h"

enum { MAX_ROUNDS = 8, EVEN_WEIGHT = 4096, MAX_PARTS = MAX_ROUNDS * MAX_DEVICES };

// An axis after the grid's three, whose layers are the addresses that a kernel's loops run over.
enum { BY_TRIPS = 3 };

typedef struct {
  int axis;
  int width;      // devices 0 to width - 1 may take part
  int rounds;     // bands are dealt to the devices in turn, this many to each
  uint32_t edges; // this many layers of blocks at each end of a band are parts of their own
  bool reversed;  // the last device gets the first band
  bool gathered;  // device 0 gets them all
  bool repeated;  // each device gets them all
  bool is_fair;   // its weights are those of shares.h
  uint32_t weights[MAX_DEVICES]; // the devices' shares, which are equal if all are zero
} layout;

static inline layout layout_even(int axis, int width) {
  return (layout){.axis = axis, .width = width, .rounds = 1};
}

layout layout_fair(const machine *on, int axis, int width); // even, if the devices are alike
bool layout_is_even(const layout *l); // one band for each device, with no weights but fair ones

typedef struct {
  int device;
  uint64_t begin, end;
} layout_band;

// These return how many there are. Every layer or block is in exactly one, and none is empty.
size_t layout_bands(const layout *l, uint64_t layers, layout_band bands[MAX_PARTS]);
size_t layout_parts(const layout *l, const uint32_t grid[3], part parts[MAX_PARTS]);

bool layout_same(const layout *a, const layout *b);

// Shifts the weights so that devices which take these times would take the same.
void layout_rebalance(layout *l, const double seconds[MAX_DEVICES]);
