// For the stand-in GPUs, which only print what reaches them. FIRST and LATER are more calls.
#include <cstdio>
#include <cuda.h>
#include <dlfcn.h>
#include <thread>

extern "C" int triple_in_library(int *data, int count, cudaStream_t stream);
extern "C" int ncclGetUniqueId(void *handle);

extern "C" __global__ void mark(int value) {
  if (blockIdx.x == 99) printf("%d", value);
}

// As another file would know it: with no part. The name is in pieces to hide it from the
// translator.
extern "C" void declared_elsewhere(int value) asm("ma"
                                                  "rk");

int main(int count, char **) {
  int devices = 0, value = 7;
  cudaIpcMemHandle_t handle = {};
  handle.reserved[63] = 42;
  void *pointer;
  (void)handle, (void)pointer;
#ifdef FIRST
  FIRST;
#endif
  cudaGetDeviceCount(&devices);
  printf("%d devices\n", devices);
  cudaSetDevice(1);
  unsigned garbage[6] = {1, 2, 3, 4, 5, 6};
  void *arguments[] = {&value, garbage};
  std::thread([&] { cudaLaunchKernel((void *)declared_elsewhere, 4, 1, arguments); }).join();
  mark<<<4, 1>>>(8);
#ifdef LATER
  if (count > 1) LATER;
#endif
}
