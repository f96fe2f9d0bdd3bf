// Finds what a launch's loose accesses will touch, by running only the instructions that lead to
// them. The host waits for that, and for the work that writes what it reads.
#pragma once
#include "runtime/execute/launch_plan.h"

// The kernel must have a scout. With `on_first`, device 0 scouts for all the parts. If the plan
// does not say that it `is_scouted`, the scout could not run, or met what it cannot name.
// It does not run if it would itself need more than `most_shared` bytes of replicas.
cudaError_t scout_plan(const launch_request *request, const part *parts, size_t count,
                       bool on_first, double most_shared, launch_plan *out);
