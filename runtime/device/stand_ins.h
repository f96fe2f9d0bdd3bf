// The runtime leaves some of a program's calls to CUDA itself. Devices with no CUDA behind them
// answer those in its place. A kernel is named by the address of a `stand_in_kernel`.
#pragma once

#include "runtime/device/device.h"

#include <cuda_runtime_api.h>

typedef struct {
  const ptx_program *program;
  const ptx_function *code;
  device_limits limits;
} stand_in_kernel;

// clang-format off
#define STAND_INS(F)                                                                               \
  F(cudaGetDeviceProperties) F(cudaDeviceGetAttribute) F(cudaDeviceGetPCIBusId)                    \
  F(cudaDeviceGetByPCIBusId) F(cudaDeviceSetLimit) F(cudaDeviceGetLimit) F(cudaHostAlloc)          \
  F(cudaMallocManaged) F(cudaFreeHost) F(cudaFree) F(cudaFuncGetAttributes)                        \
  F(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)                                        \
  F(cudaOccupancyAvailableDynamicSMemPerBlock)
// clang-format on

typedef struct {
#define STAND_IN_MEMBER(name) __typeof__(name) *name; // NOLINT(bugprone-macro-parentheses)
  STAND_INS(STAND_IN_MEMBER)
} cuda_stand_ins;

extern const cuda_stand_ins *stand_ins; // NULL on GPUs. It outlasts the devices.

static inline bool has_cuda(void) {
  return !stand_ins;
}
