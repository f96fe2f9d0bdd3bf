// Small copies between devices, fused: one kernel on each device makes all of its own.
// Without peer access, one kernel on each source first packs them into pinned memory. A strided
// copy costs no more than a plain one this way.
#pragma once
#include "runtime/memory/staging.h"
#include "runtime/order/stream.h"

enum { BATCH_LARGEST_COPY = 1 << 20 };

// Until the batch ends, the operation's copies must not depend on one another.
void batch_begin(void);
cudaError_t batch_end(stream_op *op, cudaError_t status); // does nothing outside a batch

// Whether a copy between windows would be taken.
bool batch_takes(int to, int from, uint64_t width, uint64_t rows);
cudaError_t batch_add(stream_op *op, const copy_end *to, const copy_end *from, uint64_t width,
                      uint64_t rows);
