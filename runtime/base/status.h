// The runtime's result codes are CUDA's own, so that one passes to the program unchanged.
#pragma once
#include <driver_types.h>
#include <stdbool.h>

#define TRY(call)                                                                                  \
  do {                                                                                             \
    cudaError_t failure_ = (call);                                                                 \
    if (failure_ != cudaSuccess) return failure_;                                                  \
  } while (0)

static inline cudaError_t valid(bool condition) {
  return condition ? cudaSuccess : cudaErrorInvalidValue;
}

// For the results of functions that fail only for want of host memory.
static inline cudaError_t allocated(bool succeeded) {
  return succeeded ? cudaSuccess : cudaErrorMemoryAllocation;
}
