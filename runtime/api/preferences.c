#include "runtime/api/preferences.h"

#include "runtime/api/wrap.h"

#include <string.h>

// For CPU devices, and until a GPU has been chosen. That then remembers for itself.
static struct {
  enum cudaFuncCache cache;
  unsigned flags;
} chosen;

void preferences_reset(void) {
  memset(&chosen, 0, sizeof chosen);
}

HANDLE(cudaDeviceSetLimit, (enum cudaLimit, limit), (size_t, value)) {
  TRY(CUDA_OR_STAND_IN(cudaDeviceSetLimit, limit, value));
  return backend->set_limit(limit, value);
}

HANDLE(cudaDeviceGetLimit, (size_t *, value), (enum cudaLimit, limit)) {
  return CUDA_OR_STAND_IN(cudaDeviceGetLimit, value, limit);
}

HANDLE(cudaDeviceSetCacheConfig, (enum cudaFuncCache, cache)) {
  TRY(valid((unsigned)cache <= cudaFuncCachePreferEqual));
  chosen.cache = cache;
  TRY(CUDA_IF_GPU(cudaDeviceSetCacheConfig, cache));
  return has_cuda() ? backend->set_limit(CACHE_OF_DEVICE, cache) : cudaSuccess;
}

HANDLE(cudaDeviceGetCacheConfig, (enum cudaFuncCache *, cache)) {
  TRY(valid(cache));
  *cache = chosen.cache;
  return CUDA_IF_GPU(cudaDeviceGetCacheConfig, cache);
}

HANDLE(cudaDeviceSetSharedMemConfig, (enum cudaSharedMemConfig, banks)) {
  return CUDA_IF_GPU(cudaDeviceSetSharedMemConfig, banks);
}

HANDLE(cudaDeviceGetSharedMemConfig, (enum cudaSharedMemConfig *, banks)) {
  TRY(valid(banks));
  *banks = cudaSharedMemBankSizeFourByte;
  return CUDA_IF_GPU(cudaDeviceGetSharedMemConfig, banks);
}

WITHOUT_TWIN(ONLY_ASKS, false, cudaSetDeviceFlags, (unsigned, flags)) {
  TRY(valid(!(flags & ~cudaDeviceMask)));
  chosen.flags = flags;
  return mode_is_pending() ? cudaSuccess : CUDA_IF_GPU(cudaSetDeviceFlags, flags);
}

void preferences_apply(void) {
  if (chosen.flags && (!mode_hides_gpus() || CUDA(cudaSetDevice, mode_gpu()) == cudaSuccess))
    CUDA(cudaSetDeviceFlags, chosen.flags);
}

HANDLE(cudaGetDeviceFlags, (unsigned *, flags)) {
  TRY(valid(flags));
  *flags = chosen.flags | cudaDeviceMapHost;
  return CUDA_IF_GPU(cudaGetDeviceFlags, flags);
}

HANDLE(cudaCtxResetPersistingL2Cache, (void, )) {
  return CUDA_IF_GPU(cudaCtxResetPersistingL2Cache, );
}

HANDLE(cudaProfilerStart, (void, )) {
  return CUDA_IF_GPU(cudaProfilerStart, );
}

HANDLE(cudaProfilerStop, (void, )) {
  return CUDA_IF_GPU(cudaProfilerStop, );
}
