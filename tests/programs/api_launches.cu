// Every way to launch a kernel, and grids that are sized by the device's own answers.
#include "api_kernels.h"

#include <cooperative_groups.h>

__global__ void __launch_bounds__(128) bounded(int *out) {
  __shared__ int fixed[256];
  extern __shared__ int dynamic[];
  fixed[threadIdx.x] = dynamic[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[blockIdx.x * THREADS + threadIdx.x] = fixed[1] + dynamic[2];
}

__global__ void count_blocks(int *arrived, int *seen) {
  if (threadIdx.x == 0) atomicAdd(arrived, 1);
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) atomicMin(seen, *(volatile int *)arrived);
}

static void by_function() {
  int *a = upload(counting(COUNT)), amount = 1;
  void *arguments[] = {&a, &amount};
  cudaKernel_t handle;
  OK(cudaLaunchKernel((void *)add, BLOCKS, THREADS, arguments));
  OK(cudaGetKernel(&handle, (void *)add));
  OK(cudaLaunchKernel((void *)handle, BLOCKS, THREADS, arguments));
  cudaLaunchAttribute priority = {cudaLaunchAttributePriority};
  cudaLaunchConfig_t config = {BLOCKS, THREADS, 0, 0, &priority, 1};
  OK(cudaLaunchKernelEx(&config, add, a, 10));
  EXPECT(download(a, COUNT) == counting(COUNT, 12));
  size_t offset, size;
  OK(cudaFuncGetParamInfo((void *)add, 1, &offset, &size));
  EXPECT(offset == 8 && size == 4);
  FAILS(cudaErrorInvalidValue, cudaFuncGetParamInfo((void *)add, 2, &offset, &size));
}

static void attributes() {
  const int large = 80 << 10;
  int *a = upload(ints(COUNT)), blocks;
  cudaFuncAttributes found;
  bounded<<<BLOCKS, THREADS, large>>>(a);
  FAILS(cudaErrorInvalidValue, cudaGetLastError());
  OK(cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, large));
  FAILS(cudaErrorInvalidValue,
        cudaFuncSetAttribute(bounded, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 20));
  OK(cudaFuncSetCacheConfig(bounded, cudaFuncCachePreferShared));
  OK(cudaFuncGetAttributes(&found, bounded));
  EXPECT(found.maxThreadsPerBlock == 128 && found.sharedSizeBytes == 1024);
  EXPECT(found.maxDynamicSharedSizeBytes == large);
  const int architectures[] = {__CUDA_ARCH_LIST__};
  EXPECT(10 * found.ptxVersion == architectures[0]);
  cudaDeviceProp device;
  OK(cudaGetDeviceProperties(&device, 0));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, bounded, THREADS, large));
  EXPECT(blocks == int(device.sharedMemPerMultiprocessor / (large + 2048)));
  bounded<<<BLOCKS, THREADS, large>>>(a);
  EXPECT(download(a, COUNT) == ints(COUNT, 3));
}

static void whole_device_at_once() {
  cudaDeviceProp device;
  int multiprocessors, each, blocks, threads;
  OK(cudaGetDeviceProperties(&device, 0));
  OK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  OK(cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, count_blocks));
  OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, count_blocks, threads, 0));
  EXPECT(multiprocessors == device.multiProcessorCount && blocks == each * multiprocessors);
  int *arrived = upload({0}), *seen = upload({1 << 30});
  void *arguments[] = {&arrived, &seen};
  OK(cudaLaunchCooperativeKernel((void *)count_blocks, blocks, threads, arguments));
  EXPECT(download(seen, 1)[0] == blocks);
  FAILS(cudaErrorCooperativeLaunchTooLarge,
        cudaLaunchCooperativeKernel((void *)count_blocks, 100000, threads, arguments));
}

int main() {
  by_function();
  attributes();
  whole_device_at_once();
  return verdict();
}
