// Where in the first window each allocation lies.
//
// Programs keep pointers that lie outside their allocations: one-based, or moved back so that they
// take a global index. So an allocation has a margin of unused addresses on each side, of an
// irregular size, and such a pointer names it or nothing. A large one's margins cost no memory.
// Small ones share chunks, so theirs do, and past a budget they are packed as closely as CUDA packs
// them.
#pragma once

#include "runtime/device/device.h"

#define LARGEST_SMALL MIB

typedef struct {
  byte_range extent; // with its margins
  uint64_t base;
  bool crowded; // it has no margins to speak of
} address_place;

cudaError_t addresses_take(uint64_t size, address_place *out);
void addresses_give_back(byte_range extent, uint64_t size);
// The memory that it takes on a device which holds all of it.
uint64_t addresses_cost(byte_range extent, uint64_t size);
void addresses_close(void);

int order_by_end(const void *range, const void *other); // for a tree of disjoint byte_ranges
