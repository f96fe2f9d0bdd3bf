// CUDA's error codes, and what the last error remembers.
#include "api_kernels.h"

__device__ int table[8];

static void last_error() {
  EXPECT(cudaSetDevice(99) == cudaErrorInvalidDevice);
  OK(cudaDeviceSynchronize());
  EXPECT(cudaPeekAtLastError() == cudaErrorInvalidDevice);
  EXPECT(cudaGetLastError() == cudaErrorInvalidDevice);
  EXPECT(cudaGetLastError() == cudaSuccess);
  cudaDeviceProp properties;
  FAILS(cudaErrorInvalidDevice, cudaGetDeviceProperties(&properties, -1));
  FAILS(cudaErrorInvalidValue, cudaGetDeviceCount(nullptr));
  FAILS(cudaErrorPeerAccessUnsupported, cudaDeviceEnablePeerAccess(0, 0));
}

static void allocations() {
  int *device = upload(counting(COUNT)), *pinned;
  void *pointer = &pointer;
  OK(cudaMalloc(&pointer, 0));
  EXPECT(!pointer);
  FAILS(cudaErrorMemoryAllocation, cudaMalloc(&pointer, size_t(1) << 50));
  FAILS(cudaErrorInvalidValue, cudaMalloc((void **)nullptr, 4));
  OK(cudaMallocHost(&pinned, BYTES));
  FAILS(cudaErrorInvalidValue, cudaFree(pinned));
  FAILS(cudaErrorInvalidValue, cudaFreeHost(device));
  FAILS(cudaErrorInvalidValue, cudaFree(device + 1));
  OK(cudaFree(device));
  FAILS(cudaErrorInvalidValue, cudaFree(device));
  OK(cudaFreeHost(pinned));
  OK(cudaFreeHost(nullptr));

  ints host(COUNT);
  FAILS(cudaErrorInvalidValue, cudaHostGetDevicePointer(&pointer, host.data(), 0));
  FAILS(cudaErrorHostMemoryNotRegistered, cudaHostUnregister(host.data()));
  OK(cudaHostRegister(host.data(), BYTES, 0));
  FAILS(cudaErrorHostMemoryAlreadyRegistered, cudaHostRegister(host.data(), BYTES, 0));
  OK(cudaHostUnregister(host.data()));
}

static void copies() {
  int *device = upload(counting(COUNT));
  ints host(2 * COUNT);
  FAILS(cudaErrorInvalidValue, cudaMemcpy(host.data(), device, BYTES + 4, cudaMemcpyDeviceToHost));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(nullptr, host.data(), 4, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidMemcpyDirection, cudaMemcpy(device, host.data(), 4, cudaMemcpyKind(7)));
  OK(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidPitchValue,
        cudaMemcpy2D(device, 8, host.data(), 16, 16, 4, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidValue,
        cudaMemcpy2D(device, 8, host.data(), 16, 16, 1, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidValue, cudaMemcpy(host.data(), device, 4, cudaMemcpyHostToDevice));
  FAILS(cudaErrorInvalidValue, cudaMemset(device + 1, 0, BYTES));
  FAILS(cudaErrorInvalidValue, cudaMemset(nullptr, 0, 4));
  FAILS(cudaErrorInvalidSymbol, cudaMemcpyToSymbol((const void *)&host, host.data(), 4));
  FAILS(cudaErrorInvalidValue, cudaMemcpyToSymbol(table, host.data(), 8, sizeof table - 4));
  FAILS(cudaErrorInvalidMemcpyDirection,
        cudaMemcpyToSymbol(table, host.data(), 4, 0, cudaMemcpyDeviceToHost));
  EXPECT(download(device, COUNT) == counting(COUNT));
}

static void events() {
  cudaEvent_t timed, unrecorded, untimed;
  float milliseconds;
  OK(cudaEventCreate(&timed));
  OK(cudaEventCreate(&unrecorded));
  OK(cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming));
  OK(cudaEventRecord(timed));
  OK(cudaEventRecord(untimed));
  OK(cudaDeviceSynchronize());
  OK(cudaEventQuery(unrecorded));
  OK(cudaStreamWaitEvent(0, unrecorded));
  FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, timed, unrecorded));
  FAILS(cudaErrorInvalidResourceHandle, cudaEventElapsedTime(&milliseconds, timed, untimed));
  FAILS(cudaErrorInvalidResourceHandle, cudaEventRecord(nullptr));
  FAILS(cudaErrorInvalidValue, cudaEventCreateWithFlags(&timed, 0x100));
}

static void textures() {
  cudaArray_t array;
  cudaChannelFormatDesc three = {32, 32, 32, 0, cudaChannelFormatKindFloat};
  FAILS(cudaErrorInvalidChannelDescriptor, cudaMallocArray(&array, &three, 8, 8));
  cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  OK(cudaMallocArray(&array, &format, 8, 8));
  ints host(COUNT);
  FAILS(cudaErrorInvalidValue,
        cudaMemcpy2DToArray(array, 0, 1, host.data(), 32, 32, 8, cudaMemcpyHostToDevice));
  cudaResourceDesc resource = {};
  cudaTextureDesc sampling = {};
  cudaTextureObject_t texture;
  resource.res.array.array = array;
  sampling.filterMode = cudaFilterModeLinear;
  FAILS(cudaErrorInvalidFilterSetting,
        cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
}

// It comes last, as nothing works afterwards.
__global__ void trap() {
  __trap();
}

static void fault() {
  void *pointer;
  int count;
  trap<<<1, 1>>>();
  cudaError_t error = cudaDeviceSynchronize();
  EXPECT(error != cudaSuccess);
  EXPECT(cudaGetLastError() == error);
  EXPECT(cudaGetLastError() == cudaSuccess);
  FAILS(error, cudaMalloc(&pointer, 4));
  FAILS(error, cudaDeviceSynchronize());
  OK(cudaGetDeviceCount(&count));
}

int main() {
  last_error();
  allocations();
  copies();
  events();
  textures();
  fault();
  return verdict();
}
