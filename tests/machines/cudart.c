// CUDA's runtime, as far as the tests use it. It works in the current context, or else in the
// primary one of the thread's device, and keeps each primary context that it has worked in.
#include "tests/machines/cudart.h"

static _Thread_local int own_device = -1;
static _Thread_local cudaError_t last_error;
static uint64_t retained;

cudaError_t result(CUresult status) {
  if (status && status != CUDA_ERROR_NOT_READY) last_error = (cudaError_t)status;
  return (cudaError_t)status;
}

static CUresult keep_primary(int ordinal) {
  LOCKED;
  CUcontext primary;
  if (gpu_of(ordinal) && retained & set_of(ordinal)) return CUDA_SUCCESS;
  TRY_CU(cuDevicePrimaryCtxRetain(&primary, ordinal));
  retained |= set_of(ordinal);
  return CUDA_SUCCESS;
}

cudaError_t cudaSetDevice(int ordinal) {
  CUresult status = keep_primary(ordinal);
  if (!status) current = gpu_of(own_device = ordinal)->primary;
  return result(status);
}

// With no choice made, it takes the first GPU that is available.
CUresult enter_runtime(void) {
  if (current && !current->is_gone)
    return current == current->gpu->primary ? keep_primary(ordinal_of(current->gpu)) : CUDA_SUCCESS;
  int ordinal = own_device < 0 ? 0 : own_device;
  while (own_device < 0 && ordinal + 1 < visible_count &&
         keep_primary(ordinal) == CUDA_ERROR_DEVICE_UNAVAILABLE)
    ordinal++;
  return (CUresult)cudaSetDevice(ordinal);
}

cudaError_t cudaGetDevice(int *ordinal) {
  *ordinal = current ? ordinal_of(current->gpu) : own_device < 0 ? 0 : own_device;
  return cudaSuccess;
}

cudaError_t cudaDeviceReset(void) {
  int ordinal;
  cudaGetDevice(&ordinal);
  played_gpu *gpu = gpu_of(ordinal);
  own_device = ordinal;
  if (retained & set_of(ordinal)) gpu->retains--;
  retained &= ~set_of(ordinal);
  return result(gpu->primary ? cuCtxDestroy(gpu->primary) : CUDA_SUCCESS);
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
  int ordinal;
  cudaGetDevice(&ordinal);
  return result(cuDevicePrimaryCtxSetFlags(ordinal, flags));
}

cudaError_t cudaPeekAtLastError(void) {
  return last_error;
}

cudaError_t cudaGetLastError(void) {
  cudaError_t status = last_error;
  last_error = cudaSuccess;
  return status;
}

#define ERROR(name) {name, #name},

static const struct {
  cudaError_t code;
  const char *name;
} errors[] = {
#include "tests/machines/errors.inc"
};

const char *cudaGetErrorName(cudaError_t error) {
  for (size_t i = 0; i < sizeof errors / sizeof *errors; i++)
    if (errors[i].code == error) return errors[i].name;
  return "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error) {
  return cudaGetErrorName(error);
}

cudaError_t cudaRuntimeGetVersion(int *version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *out, int ordinal) {
  const played_gpu *gpu = gpu_of(ordinal);
  if (!gpu) return result(CUDA_ERROR_INVALID_DEVICE);
  cpu_properties(out);
  out->major = gpu->sm / 10;
  out->minor = gpu->sm % 10;
  out->multiProcessorCount = gpu->size;
  out->totalGlobalMem = (size_t)gpu->memory * MIB;
  return result(cuDeviceGetName(out->name, sizeof out->name, ordinal));
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit) {
  TRY(result(enter_runtime()));
  *value = current->limits[limit];
  return cudaSuccess;
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
  if (least) *least = 0;
  if (greatest) *greatest = -5;
  return cudaSuccess;
}

static CUresult wait_after(CUresult status) {
  return status ? status : cuStreamSynchronize(NULL);
}

static CUresult free_memory(void *pointer) {
  TRY_CU(cuCtxSynchronize());
  return pointer ? cuMemFree((uintptr_t)pointer) : CUDA_SUCCESS;
}

static CUmemLocation location_of(struct cudaMemLocation location) {
  return (CUmemLocation){(CUmemLocationType)location.type, location.id};
}

#define ASKS(name, parameters, call)                                                               \
  cudaError_t name parameters {                                                                    \
    return result(call);                                                                           \
  }

// clang-format off
ASKS(cudaGetDeviceCount, (int *count), cuDeviceGetCount(count))
ASKS(cudaDriverGetVersion, (int *version), cuDriverGetVersion(version))
ASKS(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr which, int ordinal),
     cuDeviceGetAttribute(value, (CUdevice_attribute)which, ordinal))
PASSES(cudaDeviceSynchronize, (void), cuCtxSynchronize())
PASSES(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), cuCtxSetLimit((CUlimit)limit, value))
PASSES(cudaDeviceSetCacheConfig, (enum cudaFuncCache cache), cuCtxSetCacheConfig((CUfunc_cache)cache))
PASSES(cudaMemGetInfo, (size_t *available, size_t *total), cuMemGetInfo(available, total))
PASSES(cudaMalloc, (void **pointer, size_t size), cuMemAlloc((CUdeviceptr *)pointer, size))
PASSES(cudaMallocManaged, (void **pointer, size_t size, unsigned flags),
       cuMemAllocManaged((CUdeviceptr *)pointer, size, flags))
PASSES(cudaHostAlloc, (void **pointer, size_t size, unsigned flags), cuMemHostAlloc(pointer, size, flags))
PASSES(cudaFree, (void *pointer), free_memory(pointer))
PASSES(cudaFreeHost, (void *pointer), free_memory(pointer))
PASSES(cudaMemset, (void *to, int value, size_t size),
       cuMemsetD8Async((uintptr_t)to, (unsigned char)value, size, NULL))
PASSES(cudaMemcpy, (void *to, const void *from, size_t size, enum cudaMemcpyKind kind),
       ((void)kind, wait_after(cuMemcpyAsync((uintptr_t)to, (uintptr_t)from, size, NULL))))
PASSES(LATEST(cudaMemPrefetchAsync, _v2),
       (const void *at, size_t size, struct cudaMemLocation to, unsigned flags, cudaStream_t stream),
       cuMemPrefetchAsync_v2((uintptr_t)at, size, location_of(to), flags, stream))
PASSES(cudaStreamCreateWithPriority, (cudaStream_t *stream, unsigned flags, int priority),
       cuStreamCreateWithPriority(stream, flags, priority))
PASSES(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags),
       cuStreamCreateWithPriority(stream, flags, 0))
PASSES(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize(stream))
PASSES(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy(stream))
PASSES(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags), cuEventCreate(event, flags))
PASSES(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy(event))
// clang-format on
