// The objects that kernels build, in the heap or with virtual functions. Their addresses differ
// from device to device, so they cannot be mirrored. The launches that build them are kept instead,
// and another device repeats those on arrays of its own before it reads the objects.
#pragma once
#include "runtime/execute/launch_plan.h"
#include "runtime/execute/operation.h"

// Around every launch that may change objects, on device 0.
bool scene_may_change(const launch_request *request, bool has_footprints);
void scene_begin_change(stream *s, const launch_request *request);
void scene_end_change(void);

// For a kernel that reads objects: adds what its footprints leave out, or makes it opaque.
void scene_complete_plan(const launch_request *request, launch_plan *s);
uint64_t scene_epoch(void); // such a plan holds until this grows

// Before such a plan runs.
cudaError_t scene_catch_up(const operation *reader, uint64_t which_devices);
allocation *scene_copy_of(allocation *a, int device); // that stands for it there, or else itself

void scene_forget(const module *m); // if its kernels built it; with NULL, as the devices close
