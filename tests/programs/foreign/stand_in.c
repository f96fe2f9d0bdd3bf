// Stands in for the driver of a machine with three GPUs and, when preloaded, for the calls that
// reach the CUDA runtime. It runs nothing. The test adds the driver's other functions.
#include <cuda_runtime_api.h>
#include <stdio.h>

enum { GPUS = 3 };

static _Thread_local int current;

int cuDeviceGetCount(int *count) {
  *count = GPUS;
  return 0;
}

int cuDeviceGet(int *gpu, int ordinal) {
  *gpu = ordinal;
  return ordinal < GPUS ? 0 : cudaErrorInvalidDevice;
}

int cuDeviceGetAttribute(int *value, int attribute, int gpu) {
  (void)gpu;
  *value = attribute != cudaDevAttrKernelExecTimeout;
  return 0;
}

cudaError_t cudaGetDeviceCount(int *count) {
  return (cudaError_t)cuDeviceGetCount(count);
}

cudaError_t cudaSetDevice(int device) {
  current = device;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
  (void)func, (void)gridDim, (void)blockDim, (void)sharedMem, (void)stream;
  unsigned part = 0;
  for (int i = 0; i < 6; i++) part |= ((const unsigned *)args[1])[i];
  printf("launch of %d on GPU %d with part %u\n", *(const int *)args[0], current, part);
  return cudaSuccess;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *functionPtr, const void *symbolPtr) {
  *functionPtr = (cudaFunction_t)symbolPtr;
  return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void **devPtr, cudaIpcMemHandle_t handle, unsigned flags) {
  *devPtr = NULL;
  printf("opened %d with flags %u\n", handle.reserved[CUDA_IPC_HANDLE_SIZE - 1], flags);
  return cudaSuccess;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
  *free = *total = 16UL << 30;
  return 0;
}

int cuDeviceTotalMem_v2(size_t *total, int gpu) {
  (void)gpu;
  return cuMemGetInfo_v2(total, total);
}
