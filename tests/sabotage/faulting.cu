// One block faults, on whichever device runs it. The program prints what it then sees.
#include <cstdio>
#include <cstdlib>

__global__ void trap_in(int *data, int block) {
  if (blockIdx.x == block) __trap();
  data[blockIdx.x * blockDim.x + threadIdx.x] = 1;
}

int main(int, char **arguments) {
  int *data, first;
  cudaMalloc(&data, 8 * 32 * sizeof(int));
  trap_in<<<8, 32>>>(data, atoi(arguments[1]));
  puts(cudaGetErrorName(cudaMemcpy(&first, data, sizeof first, cudaMemcpyDeviceToHost)));
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
  cudaGetLastError();
  puts(cudaGetErrorName(cudaMemset(data, 0, sizeof first)));
  trap_in<<<8, 32>>>(data, -1);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
