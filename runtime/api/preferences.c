#include "runtime/api/preferences.h"

#include "runtime/api/wrap.h"

// What CPU devices remember. A GPU remembers for itself.
typedef struct {
  size_t limits[cudaLimitPersistingL2CacheSize + 1];
  enum cudaFuncCache cache;
  unsigned flags;
} preferences;

#define DEFAULTS                                                                                   \
  {                                                                                                \
    .limits = {[cudaLimitStackSize] = KIB,                                                         \
               [cudaLimitPrintfFifoSize] = MIB,                                                    \
               [cudaLimitMallocHeapSize] = 8 * MIB,                                                \
               [cudaLimitDevRuntimePendingLaunchCount] = 2048,                                     \
               [cudaLimitMaxL2FetchGranularity] = 64},                                             \
  }

static preferences chosen = DEFAULTS;

void preferences_reset(void) {
  chosen = (preferences)DEFAULTS;
}

static cudaError_t check_limit(enum cudaLimit limit) {
  return valid((unsigned)limit <= cudaLimitPersistingL2CacheSize);
}

HANDLE(cudaDeviceSetLimit, (enum cudaLimit, limit), (size_t, value)) {
  if (devices.strict) {
    TRY(check_limit(limit));
    chosen.limits[limit] = value;
  }
  TRY(CUDA_IF_GPU(cudaDeviceSetLimit, limit, value));
  return devices.backend->set_limit(limit, value);
}

HANDLE(cudaDeviceGetLimit, (size_t *, value), (enum cudaLimit, limit)) {
  if (!devices.strict) return CUDA(cudaDeviceGetLimit, value, limit);
  TRY(valid(value));
  TRY(check_limit(limit));
  *value = chosen.limits[limit];
  return cudaSuccess;
}

HANDLE(cudaDeviceSetCacheConfig, (enum cudaFuncCache, cache)) {
  TRY(valid((unsigned)cache <= cudaFuncCachePreferEqual));
  chosen.cache = cache;
  return CUDA_IF_GPU(cudaDeviceSetCacheConfig, cache);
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

HANDLE(cudaSetDeviceFlags, (unsigned, flags)) {
  TRY(valid(!(flags & ~cudaDeviceMask)));
  chosen.flags = flags;
  return CUDA_IF_GPU(cudaSetDeviceFlags, flags);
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
