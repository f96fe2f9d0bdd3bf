#include "runtime/api/occupancy.h"

#include "runtime/api/kernels.h"
#include "runtime/api/properties.h"
#include "runtime/api/whole_grid.h"
#include "runtime/api/wrap.h"
#include "runtime/interpreter/interpreter.h"

static cudaError_t attributes_on_cpu(const void *symbol, struct cudaFuncAttributes *out) {
  kernel *k;
  device_limits limits;
  ptx_program *program;
  TRY(kernel_of(symbol, &k));
  TRY(kernel_limits(k, &limits));
  const ptx_function *code = kernel_ptx(k, &program);
  if (!code) return cudaErrorNoKernelImageForDevice;
  interpreter_needs needs = interpreter_kernel_needs(code);
  *out = (struct cudaFuncAttributes){
      .sharedSizeBytes = needs.static_shared_bytes,
      .localSizeBytes = needs.local_bytes,
      .maxThreadsPerBlock = (int)limits.max_threads,
      .numRegs = 32, // so few that they never limit occupancy
      .ptxVersion = ptx_architecture(program),
      .binaryVersion = 90,
      .maxDynamicSharedSizeBytes = (int)limits.max_dynamic_shared_bytes,
      .preferredShmemCarveout = cudaSharedmemCarveoutDefault,
  };
  return cudaSuccess;
}

HANDLE(cudaFuncGetAttributes, (struct cudaFuncAttributes *, attributes), (const void *, symbol)) {
  if (!devices.strict) return CUDA(cudaFuncGetAttributes, attributes, symbol);
  TRY(valid(attributes));
  return attributes_on_cpu(symbol, attributes);
}

HANDLE(cudaFuncSetAttribute, (const void *, symbol), (enum cudaFuncAttribute, attribute),
       (int, value)) {
  kernel *k;
  TRY(CUDA_IF_GPU(cudaFuncSetAttribute, symbol, attribute, value));
  TRY(kernel_of(symbol, &k));
  return kernel_set_attribute(k, attribute, value);
}

#if CUDART_VERSION >= 12080
HANDLE_QUERY(cudaKernelSetAttributeForDevice, (cudaKernel_t, handle),
             (enum cudaFuncAttribute, attribute), (int, value), (int, ordinal)) {
  kernel *k;
  TRY(mode_check_ordinal(ordinal));
  TRY(CUDA_IF_GPU(cudaKernelSetAttributeForDevice, handle, attribute, value, mode_gpu()));
  if (mode_is_direct()) return cudaSuccess;
  TRY(kernel_of(handle, &k));
  return kernel_set_attribute(k, attribute, value);
}
#endif

HANDLE(cudaFuncSetCacheConfig, (const void *, symbol), (enum cudaFuncCache, cache)) {
  kernel *k;
  TRY(CUDA_IF_GPU(cudaFuncSetCacheConfig, symbol, cache));
  return kernel_of(symbol, &k);
}

HANDLE(cudaFuncSetSharedMemConfig, (const void *, symbol), (enum cudaSharedMemConfig, banks)) {
  kernel *k;
  TRY(CUDA_IF_GPU(cudaFuncSetSharedMemConfig, symbol, banks));
  return kernel_of(symbol, &k);
}

HANDLE(cudaFuncGetName, (const char **, name), (const void *, symbol)) {
  kernel *k;
  TRY(valid(name));
  TRY(kernel_of(symbol, &k));
  *name = kernel_name(k);
  return cudaSuccess;
}

// The program never declared an mgpu_part, so it is not told of one.
HANDLE(cudaFuncGetParamInfo, (const void *, symbol), (size_t, index), (size_t *, offset),
       (size_t *, size)) {
  kernel *k;
  ptx_signature signature;
  TRY(kernel_of(symbol, &k));
  if (!kernel_signature(k, &signature)) return cudaErrorNoKernelImageForDevice;
  TRY(valid(offset && index < signature.count - signature_ends_with_part(k, &signature)));
  *offset = signature.parameters[index].offset;
  if (size) *size = signature.parameters[index].size;
  return cudaSuccess;
}

static cudaError_t occupancy_on_cpu(int *blocks, const void *symbol, int threads, size_t shared) {
  struct cudaDeviceProp device;
  struct cudaFuncAttributes attributes;
  TRY(valid(blocks && threads > 0));
  TRY(attributes_on_cpu(symbol, &attributes));
  properties_of_cpu(&device);
  *blocks = 0;
  if (threads > attributes.maxThreadsPerBlock ||
      shared > (size_t)attributes.maxDynamicSharedSizeBytes)
    return cudaSuccess;
  shared += attributes.sharedSizeBytes + device.reservedSharedMemPerBlock;
  uint64_t by_threads = device.maxThreadsPerMultiProcessor / round_up(threads, device.warpSize);
  uint64_t by_memory = device.sharedMemPerMultiprocessor / shared;
  *blocks = (int)lesser(device.maxBlocksPerMultiProcessor, lesser(by_threads, by_memory));
  return cudaSuccess;
}

cudaError_t cpu_check_cooperative(const void *symbol, const launch_request *request) {
  enum { MOST_MULTIPROCESSORS = 132 };
  const uint32_t *grid = request->grid, *block = request->block;
  int each;
  TRY(occupancy_on_cpu(&each, symbol, (int)(block[0] * block[1] * block[2]),
                       request->shared_bytes));
  // With none, the launch is invalid for another reason.
  bool fits =
      !each || (uint64_t)grid[0] * grid[1] * grid[2] <= (uint64_t)each * MOST_MULTIPROCESSORS;
  return fits ? cudaSuccess : cudaErrorCooperativeLaunchTooLarge;
}

HANDLE(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (int *, blocks),
       (const void *, symbol), (int, threads), (size_t, shared), (unsigned, flags)) {
  if (devices.strict) return occupancy_on_cpu(blocks, symbol, threads, shared);
  return CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, symbol, threads,
              shared, flags);
}

HANDLE(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int *, blocks), (const void *, symbol),
       (int, threads), (size_t, shared)) {
  return handle_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, symbol, threads,
                                                                       shared, 0);
}

HANDLE(cudaOccupancyAvailableDynamicSMemPerBlock, (size_t *, shared), (const void *, symbol),
       (int, blocks), (int, threads)) {
  if (!devices.strict)
    return CUDA(cudaOccupancyAvailableDynamicSMemPerBlock, shared, symbol, blocks, threads);
  struct cudaDeviceProp device;
  struct cudaFuncAttributes attributes;
  int most;
  TRY(occupancy_on_cpu(&most, symbol, threads, 0));
  TRY(valid(shared && blocks > 0 && blocks <= most));
  TRY(attributes_on_cpu(symbol, &attributes));
  properties_of_cpu(&device);
  size_t fixed = attributes.sharedSizeBytes + device.reservedSharedMemPerBlock;
  *shared = lesser(device.sharedMemPerMultiprocessor / blocks - fixed,
                   attributes.maxDynamicSharedSizeBytes);
  return cudaSuccess;
}
