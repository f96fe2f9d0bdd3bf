// Launches a kernel through the driver API, on a buffer that a split kernel has just written.
#include "../api_kernels.h"

#include <cuda.h>
#include <dlfcn.h>

int main() {
  int *a = upload(counting(COUNT, COUNT - 1, -1)), *b = upload(ints(COUNT)), amount = 5;
  reverse<<<BLOCKS, THREADS>>>(a, b);
  cudaFunction_t function;
  OK(cudaGetFuncBySymbol(&function, (void *)add));
  auto launch =
      (decltype(&cuLaunchKernel))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel");
  void *arguments[] = {&b, &amount};
  EXPECT(launch(function, BLOCKS, 1, 1, THREADS, 1, 1, 0, 0, arguments, 0) == CUDA_SUCCESS);
  EXPECT(download(b, COUNT) == counting(COUNT, 5));
  return verdict();
}
