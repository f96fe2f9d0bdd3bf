// The copies and fills that bring devices the bytes which they lack.
//
// A loop meets the same directory again and again, so a route remembers the one that it is for, and
// is worked out only when that differs. A zeroed route is for none.
#pragma once
#include "runtime/memory/allocation.h"

enum { FROM_A_FILL = -2 }; // in place of a device

typedef struct {
  int to, from;
  uint8_t fill;
  byte_rect bytes;
} leg;

typedef struct {
  LIST(leg) legs;
  bytemap missing;
  directory_state before, after;
  bool has_legs, has_end;
} route;

// Both return false if the maps are too intricate, or for want of memory. The allocation must be
// mirrored, and the maps must be the same at every call for one route.
bool route_find(route *r, const allocation *a, const bytemap *wanted);
// After route_find: the directory once the legs are made and `owners` have written.
bool route_find_end(route *r, const bytemap *owners);

void route_free(route *r);

// Which of its holders a device fetches a byte from.
int nearest_holder(uint64_t holders, int device);
