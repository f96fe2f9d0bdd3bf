
// A kernel's attributes, and how many of its blocks fit on a multiprocessor.
#include "runtime/api/wrap.h"

#include "runtime/api/kernels.h"
#include "runtime/api/whole_grid.h"

// Gives a kernel the name by which CUDA, or its stand-in, knows it.
static cudaError_t rename_kernel(const void **symbol) {
  static stand_in_kernel named;
  kernel *k;
  *symbol = symbol_for_cuda(*symbol);
  if (has_cuda()) return cudaSuccess;
  TRY(kernel_of(*symbol, &k));
  TRY(kernel_limits(k, &named.limits));
  TRY(kernel_study(k));
  named.program = k->program;
  named.code = k->ptx;
  *symbol = &named;
  return named.code ? cudaSuccess : cudaErrorNoKernelImageForDevice;
}

HANDLE(cudaFuncGetAttributes, (struct cudaFuncAttributes *, attributes), (const void *, symbol)) {
  TRY(rename_kernel(&symbol));
  return CUDA_OR_STAND_IN(cudaFuncGetAttributes, attributes, symbol);
}

HANDLE(cudaFuncSetAttribute, (const void *, symbol), (enum cudaFuncAttribute, attribute),
       (int, value)) {
  kernel *k;
  TRY(CUDA_IF_GPU(cudaFuncSetAttribute, symbol_for_cuda(symbol), attribute, value));
  TRY(kernel_of(symbol, &k));
  return kernel_set_attribute(k, attribute, value);
}

#if CUDART_VERSION >= 12080
HANDLE_IF(mode_hides_gpus(), cudaKernelSetAttributeForDevice, (cudaKernel_t, handle),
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
  TRY(CUDA_IF_GPU(cudaFuncSetCacheConfig, symbol_for_cuda(symbol), cache));
  TRY(kernel_of(symbol, &k));
  return has_cuda() ? kernel_set_attribute(k, CACHE_OF_FUNCTION, (int)cache) : cudaSuccess;
}

HANDLE(cudaFuncSetSharedMemConfig, (const void *, symbol), (enum cudaSharedMemConfig, banks)) {
  kernel *k;
  TRY(CUDA_IF_GPU(cudaFuncSetSharedMemConfig, symbol_for_cuda(symbol), banks));
  return kernel_of(symbol, &k);
}

HANDLE(cudaFuncGetName, (const char **, name), (const void *, symbol)) {
  kernel *k;
  TRY(valid(name));
  TRY(kernel_of(symbol, &k));
  *name = k->name;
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

HANDLE(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, (int *, blocks),
       (const void *, symbol), (int, threads), (size_t, shared), (unsigned, flags)) {
  TRY(rename_kernel(&symbol));
  return CUDA_OR_STAND_IN(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, symbol,
                          threads, shared, flags);
}

HANDLE(cudaOccupancyMaxActiveBlocksPerMultiprocessor, (int *, blocks), (const void *, symbol),
       (int, threads), (size_t, shared)) {
  return handle_cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, symbol, threads,
                                                                       shared, 0);
}

HANDLE(cudaOccupancyAvailableDynamicSMemPerBlock, (size_t *, shared), (const void *, symbol),
       (int, blocks), (int, threads)) {
  TRY(rename_kernel(&symbol));
  return CUDA_OR_STAND_IN(cudaOccupancyAvailableDynamicSMemPerBlock, shared, symbol, blocks,
                          threads);
}
