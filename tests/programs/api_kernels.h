// Kernels over COUNT values. Reversing makes every part read what another wrote.
#pragma once
#include "api_check.h"

__global__ void add(int *data, int amount) {
  data[blockIdx.x * THREADS + threadIdx.x] += amount;
}

__global__ void reverse(const int *in, int *out) {
  int i = blockIdx.x * THREADS + threadIdx.x;
  out[i] = in[COUNT - 1 - i];
}
