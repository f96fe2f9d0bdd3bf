// The cudaThread* calls: other names for cudaDevice* calls, which CUDA 13 removed.
#include "runtime/api/wrap.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
#if CUDART_VERSION >= 13000
#define STAND_IN(name) __attribute__((weak)) EXPORTED cudaError_t name
#else
#define STAND_IN(name) EXPORTED cudaError_t __wrap_##name
#endif

#define ALIAS(old, current, parameters, arguments)                                                 \
  EXPORTED __typeof__(current) __wrap_##current;                                                   \
  STAND_IN(old) parameters {                                                                       \
    return __wrap_##current arguments;                                                             \
  }
// NOLINTEND(bugprone-macro-parentheses)

ALIAS(cudaThreadSynchronize, cudaDeviceSynchronize, (void), ())
ALIAS(cudaThreadExit, cudaDeviceReset, (void), ())
ALIAS(cudaThreadSetLimit, cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), (limit, value))
ALIAS(cudaThreadGetLimit, cudaDeviceGetLimit, (size_t * value, enum cudaLimit limit),
      (value, limit))
ALIAS(cudaThreadSetCacheConfig, cudaDeviceSetCacheConfig, (enum cudaFuncCache cache), (cache))
ALIAS(cudaThreadGetCacheConfig, cudaDeviceGetCacheConfig, (enum cudaFuncCache * cache), (cache))
