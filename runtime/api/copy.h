// Copies and fills as work. Every copy is described as cudaMemcpy3D's are, and every fill as a
// graph's.
#pragma once
#include "runtime/api/work.h"

struct cudaMemcpy3DParms copy_of_bytes(void *to, const void *from, size_t size,
                                       enum cudaMemcpyKind kind);
cudaError_t copy_to_symbol(struct cudaMemcpy3DParms *out, const void *symbol, const void *from,
                           size_t size, size_t offset, enum cudaMemcpyKind kind);
cudaError_t copy_from_symbol(struct cudaMemcpy3DParms *out, void *to, const void *symbol,
                             size_t size, size_t offset, enum cudaMemcpyKind kind);

// Checks it as CUDA would. The work has its own description.
cudaError_t copy_work_describe(work *out, const struct cudaMemcpy3DParms *copy);
cudaError_t fill_work_describe(work *out, const struct cudaMemsetParams *fill);

// ASYNC for the calls of that name. The others wait where CUDA's do.
typedef enum { SYNC, ASYNC } synchrony;

cudaError_t copy_submit(const struct cudaMemcpy3DParms *copy, cudaStream_t handle, synchrony when);

// Waits for the stream if the copy reads pageable memory, which it would do ahead of its turn.
cudaError_t copy_await_turn(const struct cudaMemcpy3DParms *copy, cudaStream_t handle);

cudaError_t copy_run(stream *s, const struct cudaMemcpy3DParms *copy);
cudaError_t fill_run(stream *s, const struct cudaMemsetParams *fill);
cudaError_t copy_run_directly(cudaStream_t handle, const struct cudaMemcpy3DParms *copy);
cudaError_t fill_run_directly(cudaStream_t handle, const struct cudaMemsetParams *fill);
