#pragma once

template <class T> __global__ void average(const T *in, T *out, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = i == 0 || i == count - 1 ? in[i] : (in[i - 1] + in[i] + in[i + 1]) / 3;
}
