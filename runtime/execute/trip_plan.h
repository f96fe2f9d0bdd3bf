// Plans the groups of a launch that is cut by trips. Requests here are of the derived kernel.
#pragma once

#include "runtime/execute/launch_plan.h"
#include "runtime/plan/layout.h"

// The keys that a launch has, as the layers of the axis BY_TRIPS.
typedef struct {
  bool is_known;
  int64_t first;
  uint64_t layers, keys_in_a_layer; // no layers if a range of blocks would do as well
} key_range;

// A copy of the request in another role. Its arguments last until the next call.
launch_request trip_request_as(const launch_request *request, trip_role role, uint32_t group_count);

cudaError_t key_range_find(const launch_request *request, key_range *out);

// As good as even, and cut at round numbers, as blocks are.
layout key_range_layout(const key_range *keys, int width);

// It is refused unless the groups, and then the finish, can run apart.
cudaError_t trip_plan_make(const launch_request *request, const key_range *keys, const layout *l,
                           launch_plan *out);
