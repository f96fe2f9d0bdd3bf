// A kernel launch: validated as CUDA would, planned, and run on one device or as parts on several.
#pragma once
#include "runtime/execute/kernel.h"
#include "runtime/order/stream.h"
#include "runtime/plan/plan.h"

typedef struct {
  kernel *kernel;
  const uint8_t *arguments; // packed as its signature says, with an mgpu_part all zero
  uint32_t grid[3], block[3];
  size_t shared_bytes;
  bool cooperative;
  const cudaLaunchAttribute *attributes; // any at all keep it on device 0, and are passed on
  unsigned attribute_count;
  const char *file; // where the launch stands in the source, or NULL
  int line;
} launch_request;

// The whole grid, on device 0.
static inline part part_whole(const launch_request *r) {
  return (part){.count = {r->grid[0], r->grid[1], r->grid[2]}};
}

cudaError_t launch_validate(const launch_request *request); // launch_kernel does this itself
cudaError_t launch_kernel(stream *s, const launch_request *request);

// Counts, for the report, a launch that went straight to CUDA.
void launch_count_direct(kernel *k, const char *file, int line, const reason *why);

// For a module whose code is about to be unloaded: waits for all work, then frees what was made of
// it.
void launch_unload(module *m);
