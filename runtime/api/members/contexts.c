// The driver's three calls with which Kokkos, among others, asks which device a stream is on. They
// touch no data. A program that uses any other is not split, and these then go straight through.
#include "runtime/api/exports.h"

#include <cuda.h>
#include <cuda_runtime_api.h>

#undef cuCtxGetDevice
CUresult __real_cuStreamGetCtx(CUstream stream, CUcontext *context);
CUresult __real_cuCtxPushCurrent_v2(CUcontext context);
CUresult __real_cuCtxGetDevice(CUdevice *device);

// The one context of the one device that the program sees, which is always current.
#define OUR_CONTEXT ((CUcontext)1)

EXPORTED CUresult __wrap_cuStreamGetCtx(CUstream stream, CUcontext *context) {
  if (!mgpu_handles_calls()) return __real_cuStreamGetCtx(stream, context);
  if (context) *context = OUR_CONTEXT;
  return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

EXPORTED CUresult __wrap_cuCtxPushCurrent_v2(CUcontext context) {
  return context == OUR_CONTEXT ? CUDA_SUCCESS : __real_cuCtxPushCurrent_v2(context);
}

EXPORTED CUresult __wrap_cuCtxGetDevice(CUdevice *device) {
  return mgpu_handles_calls() ? (CUresult)cudaGetDevice(device) : __real_cuCtxGetDevice(device);
}
