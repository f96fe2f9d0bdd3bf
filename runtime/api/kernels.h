// The calls that launch a kernel or name one, and a launch as work. Its arguments are packed as the
// kernel's signature says, and the caller's mgpu_part is never read.
#pragma once
#include "runtime/api/work.h"

enum { MAX_ATTRIBUTES = 32 };

// `symbol` is the kernel's address on the host, or a handle from cudaGetKernel.
cudaError_t kernel_of(const void *symbol, kernel **out);

// Its arguments, unpacked if they are in `extra`. They last until the thread's next call.
void **arguments_of_node(const struct cudaKernelNodeParams *launch);

// Its arguments last until the next launch is described.
cudaError_t kernel_work_describe(work *out, const struct cudaKernelNodeParams *launch);
cudaError_t kernel_work_copy(kernel_work *out, const kernel_work *w);
void kernel_work_free(kernel_work *w);
cudaError_t kernel_work_run_directly(cudaStream_t handle, const kernel_work *w);

// Without the lock, for a call that goes straight to CUDA: see whole_grid_arguments.
void **arguments_for_cuda(const void *symbol, void **arguments);
