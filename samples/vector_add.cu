// Adds two vectors. Usage: vector_add [ELEMENTS [STEPS]]
#include "sample.h"

__global__ void add(const float *a, const float *b, float *sum, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) sum[i] = a[i] + b[i];
}

static int solve(int n, int steps) {
  std::vector<float> a(n), b(n);
  for (int i = 0; i < n; i++) {
    a[i] = random_real(i);
    b[i] = random_real(n + i);
  }
  float *device_a = upload(a), *device_b = upload(b), *device_sum = allocate<float>(n);

  run_timed(steps, [&] { add<<<blocks_for(n, 256), 256>>>(device_a, device_b, device_sum, n); });

  const std::vector<float> sum = download(device_sum, n);
  bool correct = true;
  for (int i = 0; i < n; i++) correct &= sum[i] == a[i] + b[i];

  CHECK(cudaFree(device_a));
  CHECK(cudaFree(device_b));
  CHECK(cudaFree(device_sum));
  return conclude(sum, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"elements", 1 << 19, 1, 1 << 30}, 6, solve);
}
