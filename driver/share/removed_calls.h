/* The cudaThread* calls, which CUDA 13 removed and libmgpu supplies. This is also read as C89. */
#if CUDART_VERSION >= 13000 && !defined(MGPU_REMOVED_CALLS_H)
#define MGPU_REMOVED_CALLS_H

#ifdef __cplusplus
extern "C" {
#endif

/* A program may already have made any of these a macro for the call that replaced it. */
#ifndef cudaThreadSynchronize
cudaError_t cudaThreadSynchronize(void);
#endif
#ifndef cudaThreadExit
cudaError_t cudaThreadExit(void);
#endif
#ifndef cudaThreadGetLimit
cudaError_t cudaThreadGetLimit(size_t *, enum cudaLimit);
#endif
#ifndef cudaThreadSetLimit
cudaError_t cudaThreadSetLimit(enum cudaLimit, size_t);
#endif
#ifndef cudaThreadGetCacheConfig
cudaError_t cudaThreadGetCacheConfig(enum cudaFuncCache *);
#endif
#ifndef cudaThreadSetCacheConfig
cudaError_t cudaThreadSetCacheConfig(enum cudaFuncCache);
#endif

#ifdef __cplusplus
}
#endif
#endif
