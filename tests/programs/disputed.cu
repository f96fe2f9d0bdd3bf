// Two kernels that cannot cut an array alike, and one whose first launch is too small to split.
#include <cstdio>

constexpr int SIDE = 256, STEPS = 6;

template <bool by_columns> __global__ void add_one(int *cells) {
  cells[by_columns ? threadIdx.x * SIDE + blockIdx.x : blockIdx.x * SIDE + threadIdx.x]++;
}

__global__ void count(int *counts) {
  counts[blockIdx.x * blockDim.x + threadIdx.x]++;
}

int main() {
  int *cells, *counts, corner;
  cudaMalloc(&counts, SIDE * SIDE * sizeof(int));
  cudaMalloc(&cells, SIDE * SIDE * sizeof(int));
  cudaMemset(cells, 0, SIDE * SIDE * sizeof(int));
  for (int step = 0; step < STEPS; step++) {
    add_one<false><<<SIDE, SIDE>>>(cells);
    add_one<true><<<SIDE, SIDE>>>(cells);
    count<<<step ? SIDE : 1, SIDE>>>(counts);
  }
  cudaMemcpy(&corner, cells, sizeof corner, cudaMemcpyDeviceToHost);
  printf("%d\n", corner);
}
