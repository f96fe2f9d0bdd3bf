#include "smooth.h"
#include <cstdio>
#include <cstring>
#include <cuda_runtime.h>

int main() {
  const int count = 4000, steps = 5;
  static int expected[count], before[count], result[count];
  for (int i = 0; i < count; i++) expected[i] = i * 7919 % 1000;

  int *values, *spare;
  cudaMalloc(&values, sizeof result);
  cudaMalloc(&spare, sizeof result);
  cudaMemcpy(values, expected, sizeof result, cudaMemcpyHostToDevice);
  cudaMemcpy(result, smooth(values, spare, count, steps), sizeof result, cudaMemcpyDeviceToHost);

  for (int step = 0; step < steps; step++) {
    memcpy(before, expected, sizeof before);
    for (int i = 1; i < count - 1; i++)
      expected[i] = (before[i - 1] + before[i] + before[i + 1]) / 3;
  }
  bool is_right = cudaGetLastError() == cudaSuccess && !memcmp(result, expected, sizeof result);
  puts(is_right ? "right" : "WRONG");
  return !is_right;
}
