// Launches as work, and the mgpu_part that every launch of a rewritten kernel gets.
#pragma once
#include "runtime/api/work.h"

enum { MAX_ARGUMENT_BYTES = 32 << 10 };

typedef struct {
  _Alignas(64) uint8_t bytes[MAX_ARGUMENT_BYTES];
} argument_buffer;

cudaError_t kernel_of(const void *symbol, kernel **out);

// The work borrows the buffer.
cudaError_t kernel_work_describe(work *out, const struct cudaKernelNodeParams *launch,
                                 argument_buffer *buffer);
cudaError_t kernel_work_copy(kernel_work *out, const kernel_work *w);
void kernel_work_free(kernel_work *w);
cudaError_t kernel_work_run_directly(cudaStream_t handle, const kernel_work *w);

// cudaErrorCooperativeLaunchTooLarge for a grid that no sm_90 GPU could run all at once.
cudaError_t cpu_check_cooperative(const void *symbol, const launch_request *request);

// Whether a launch gives the same results without it.
bool attribute_is_hint(cudaLaunchAttributeID id);

// Without the lock, for a call that goes straight to CUDA: the arguments with an mgpu_part for the
// whole grid, if the kernel takes one. They last until the thread's next call.
void **arguments_for_whole_grid(const void *symbol, void **arguments);
