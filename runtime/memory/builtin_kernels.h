// Launches the runtime's own kernels (kernels.cu).
#pragma once
#include "runtime/memory/kernels.h"
#include "runtime/order/queue.h"

#include "runtime/base/reason.h"

typedef enum {
  MERGE_CHANGES,
  MERGE_REDUCTIONS,
  MERGE_MARKED,
  DEAL_COUNTERS,
  FILL_IDENTITY,
  SUBTRACT,
  FIND_BOUNDS,
  COPY_FUSED,
  ADD_DIGEST,
  AWAIT_LINKS,
} builtin_kernel;

enum { BUILTIN_MAX_BLOCKS = 1024 };

// NULL if they can run on a set of devices. The driver may be too old to compile them, and would
// wait for a hold to load them.
const reason *builtins_why_not(uint64_t set);

uint32_t builtin_blocks(const kernel_region *region);

// `arguments` begins with the region.
cudaError_t builtin_launch(queue *q, builtin_kernel which, const void *arguments, size_t size);

cudaError_t builtin_copy(queue *q, const copy_arguments *copies);

// With a rate in MGPU_DEVICES, these hold a queue back for as long as links would have taken over
// the transfers that were just put in it. The first collects them in a zeroed `pace`.
cudaError_t builtin_note_transfer(queue *q, pace_arguments *pace, int to, int from, uint64_t bytes);
cudaError_t builtin_await_links(queue *q, pace_arguments *pace);

void builtins_close(void);
