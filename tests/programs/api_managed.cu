// Managed memory and variables, which the host touches with no copy.
#include "api_kernels.h"

__managed__ int step = 3;
__managed__ int totals[COUNT];

__global__ void accumulate(const int *in) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  totals[i] += in[i] + step;
}

int main() {
  EXPECT(step == 3); // before any CUDA call
  int *managed, *plain = upload(counting(COUNT)), read_back = 0;
  OK(cudaMallocManaged(&managed, BYTES));
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, managed + 1));
  EXPECT(attributes.type == cudaMemoryTypeManaged && attributes.hostPointer == managed + 1);
#if CUDART_VERSION >= 13000
  cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
#else
  int device = 0;
#endif
  OK(cudaMemAdvise(managed, BYTES, cudaMemAdviseSetPreferredLocation, device));
  OK(cudaMemPrefetchAsync(managed, BYTES, device, 0));
  FAILS(cudaErrorInvalidValue, cudaMemPrefetchAsync(plain, BYTES, device, 0));
  reverse<<<BLOCKS, THREADS>>>(plain, managed);
  accumulate<<<BLOCKS, THREADS>>>(managed);
  OK(cudaDeviceSynchronize());
  EXPECT(ints(managed, managed + COUNT) == counting(COUNT, COUNT - 1, -1));
  step = 10;
  accumulate<<<BLOCKS, THREADS>>>(plain);
  OK(cudaMemcpyFromSymbol(&read_back, step, sizeof read_back));
  EXPECT(read_back == 10 && ints(totals, totals + COUNT) == ints(COUNT, COUNT - 1 + 13));
  OK(cudaMemset(managed, 0, BYTES));
  EXPECT(managed[0] == 0);
  OK(cudaFree(managed));

  OK(cudaDeviceReset());
  accumulate<<<BLOCKS, THREADS>>>(upload(counting(COUNT)));
  OK(cudaDeviceSynchronize());
  EXPECT(ints(totals, totals + COUNT) == counting(COUNT, 3));
  return verdict();
}
