// How a grid is cut into parts. Pure.
#pragma once
#include "runtime/launch/plan.h"

typedef struct {
  int axis;
  int width; // devices 0 to width - 1 take part; at most the blocks along the axis
} layout;

enum { MAX_PARTS = MAX_DEVICES };

// Returns how many there are. Every block is in exactly one.
size_t layout_parts(const layout *l, const uint32_t grid[3], part parts[MAX_PARTS]);

bool layout_same(const layout *a, const layout *b);
