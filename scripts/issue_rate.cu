// Prints the host's time to issue one step of a stencil, without waiting for the devices.
#include <chrono>
#include <cstdio>
#include <utility>

__global__ void relax(const float *plate, float *next, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
    const float *cell = plate + y * n + x;
    next[y * n + x] = 0.25f * (cell[-1] + cell[1] + cell[-n] + cell[n]);
  }
}

int main() {
  using Clock = std::chrono::steady_clock;
  const int n = 2048, steps = 40;
  float *plate, *next;
  cudaMalloc(&plate, sizeof(float) * n * n);
  cudaMalloc(&next, sizeof(float) * n * n);
  std::chrono::duration<double, std::micro> issuing{};
  for (int round = 0; round < 2; round++) { // the first warms up
    const Clock::time_point start = Clock::now();
    for (int step = 0; step < steps; step++) {
      relax<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(plate, next, n);
      std::swap(plate, next);
    }
    issuing = Clock::now() - start;
    if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  }
  printf("%.1f microseconds to issue a step\n", issuing.count() / steps);
}
