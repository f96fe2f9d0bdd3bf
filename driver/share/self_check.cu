// For `cu2mgpu doctor`: a stencil, whose halos cross between devices, and a sum that is merged.
#include <cstdio>

enum { COUNT = 1 << 14, THREADS = 128, STEPS = 8 };

__host__ __device__ unsigned mix(const unsigned *values, int i) {
  return i == 0 || i == COUNT - 1 ? values[i] : values[i - 1] * 3 + values[i] + values[i + 1] * 5;
}

__global__ void step(const unsigned *in, unsigned *out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = mix(in, i);
}

// ::blockIdx is out of the translator's reach, so this also tries the offsets in PTX.
__global__ void add_up(const unsigned *values, unsigned *sum) {
  int i = ::blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(sum, values[i] ^ i);
}

int main() {
  static unsigned host[2][COUNT];
  unsigned *device[2], *sum, got = 0, expected = 0;
  for (int i = 0; i < COUNT; i++) host[0][i] = i * 2654435761U;
  cudaMalloc(&device[0], sizeof host[0]);
  cudaMalloc(&device[1], sizeof host[1]);
  cudaMalloc(&sum, sizeof *sum);
  cudaMemcpy(device[0], host[0], sizeof host[0], cudaMemcpyHostToDevice);
  cudaMemset(sum, 0, sizeof *sum);

  for (int n = 0; n < STEPS; n++) {
    step<<<COUNT / THREADS, THREADS>>>(device[n % 2], device[1 - n % 2]);
    for (int i = 0; i < COUNT; i++) host[1 - n % 2][i] = mix(host[n % 2], i);
  }
  add_up<<<COUNT / THREADS, THREADS>>>(device[STEPS % 2], sum);
  for (int i = 0; i < COUNT; i++) expected += host[STEPS % 2][i] ^ i;
  cudaMemcpy(&got, sum, sizeof got, cudaMemcpyDeviceToHost);

  cudaError_t status = cudaGetLastError();
  if (status != cudaSuccess) fprintf(stderr, "%s\n", cudaGetErrorString(status));
  printf("sum %08x, expected %08x\n", got, expected);
  return status != cudaSuccess || got != expected;
}
