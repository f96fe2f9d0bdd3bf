// A kernel launch: validated as CUDA would, planned, and run on one device or as parts on several.
#pragma once
#include "runtime/execute/kernel.h"
#include "runtime/order/stream.h"
#include "runtime/plan/plan.h"

// CUDA's limit on a kernel's arguments, and room for what a variant adds.
enum { MAX_VARIANT_ARGUMENT_BYTES = 64 << 10 };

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

static inline uint32_t launch_block_threads(const launch_request *r) {
  return r->block[0] * r->block[1] * r->block[2];
}

static inline int launch_slowest_axis(const launch_request *r) {
  return r->grid[2] > 1 ? 2 : r->grid[1] > 1;
}

cudaError_t launch_validate(const launch_request *request); // launch_kernel does this itself
cudaError_t launch_kernel(stream *s, const launch_request *request);

// A multiprocessor needs about this many threads to keep its share of the memory bus busy.
enum { THREADS_TO_FILL = 1024 };

// The least share of a launch's time that any range of its blocks takes. A multiprocessor with few
// threads gains nothing from the others' having none.
double launch_least_share(const launch_request *request, uint32_t threads_to_fill);

// Counts, for the report, a launch that went straight to CUDA.
void launch_count_direct(kernel *k, const char *file, int line, const reason *why);

// For a stream that is about to be freed, or with NULL for all.
void launch_forget_stream(const stream *s);

// For a module whose code is about to be unloaded: waits for all work, then frees what was made of
// it.
void launch_unload(module *m);
