// Carries out a plan's merges, on the devices.
#pragma once

#include "runtime/order/stream.h"
#include "runtime/plan/plan.h"

// Working memory for a launch's merges, and the devices that need each byte of it.
typedef struct {
  allocation *allocation;
  bytemap users;
} merge_scratch;

cudaError_t merge_scratch_new(const plan *p, merge_scratch *out);
void merge_scratch_free(merge_scratch *scratch);

// Between mirroring and the launch, and after it. The scratch memory must be backed.
cudaError_t merges_prepare(stream_op *op, const plan *p, const merge_scratch *scratch);
cudaError_t merges_finish(stream_op *op, const plan *p, const merge_scratch *scratch);
