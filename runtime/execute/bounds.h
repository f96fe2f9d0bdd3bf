// Finds the least and greatest of the integers in some device memory.
#pragma once
#include "runtime/memory/known_bounds.h"

// Whether asking is allowed, which may take a moment to tell. It is not if the host might wait
// long.
bool bounds_are_at_hand(allocation *a, const bytemap *bytes, integer_kind kind);
bool bounds_are_out_of_reach(allocation *a); // still, so that it is no use to try again
bool bounds_await(allocation *a); // brings them within reach, unless a hold is in the way

// Waits for the work that writes them, unless they are known. False if they are not to be had, or
// there are none. The answer holds until `a->bounds_version` changes.
bool bounds_of(allocation *a, const bytemap *bytes, integer_kind kind, int64_t *least,
               int64_t *greatest);

// Likewise, which of `count` values from `first` on are there, or lie close to one that is. A byte
// of the map stands for each. False also if any other value is there.
bool bounds_find_values(allocation *a, const bytemap *bytes, unsigned width, int64_t first,
                        uint64_t count, bytemap *out);

// Where devices hold no data, this takes in the values that they would have found.
extern cudaError_t (*bounds_stand_in)(const allocation *a, value_bounds *out);

void bounds_close(void);
