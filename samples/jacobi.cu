// Jacobi relaxation of a square plate whose edges are fixed. Usage: jacobi [ROWS [STEPS]]
//
// The plate is made and summed on the GPU, so it may be larger than the host's memory.
#include "sample.h"

constexpr int DIGEST_THREADS = 128;

__host__ __device__ inline float initial(int x, int y, int n) {
  return random_real((size_t)y * n + x);
}

__host__ __device__ inline float neighbour_mean(const float *cell, int width) {
  return 0.25f * (cell[-1] + cell[1] + cell[-width] + cell[width]);
}

__global__ void initialise(float *plate, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) plate[(size_t)y * n + x] = initial(x, y, n);
}

__global__ void relax(const float *plate, float *next, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && x < n - 1 && y > 0 && y < n - 1) {
    size_t cell = (size_t)y * n + x;
    next[cell] = neighbour_mean(plate + cell, n);
  }
}

// Each block hashes the bits of one row.
__global__ void digest_rows(const float *plate, uint64_t *digests, int n) {
  const float *row = plate + (size_t)blockIdx.x * n;
  uint64_t digest = 0;
  for (int x = threadIdx.x; x < n; x += DIGEST_THREADS)
    digest += random_bits((uint64_t)x << 32 | __float_as_uint(row[x]));
  digest = block_sum<DIGEST_THREADS>(digest);
  if (threadIdx.x == 0) digests[blockIdx.x] = digest;
}

// One cell's final value, computed on the host from the square of cells that can reach it.
static float expected(int x, int y, int n, int steps) {
  const int left = std::max(x - steps, 0), width = std::min(x + steps, n - 1) - left + 1;
  const int top = std::max(y - steps, 0), height = std::min(y + steps, n - 1) - top + 1;
  std::vector<float> patch((size_t)width * height);
  for (size_t i = 0; i < patch.size(); i++)
    patch[i] = initial(left + i % width, top + i / width, n);
  std::vector<float> next = patch;
  for (int step = 0; step < steps; step++) {
    for (size_t row = width; row + width < patch.size(); row += width)
      for (size_t cell = row + 1; cell < row + width - 1; cell++)
        next[cell] = neighbour_mean(&patch[cell], width);
    patch.swap(next);
  }
  return patch[(size_t)(y - top) * width + (x - left)];
}

static bool diagonal_is_correct(const float *plate, int n, int steps) {
  const int probes = 16;
  bool correct = true;
  for (int probe = 0; probe <= probes; probe++) {
    const int i = 1 + (n - 3) * probe / probes;
    correct &= download(plate + (size_t)i * n + i, 1)[0] == expected(i, i, n, steps);
  }
  return correct;
}

int main(int argc, char **argv) {
  const int n = argument(argc, argv, 1, {"rows", 512, 3, 500000});
  const int steps = steps_argument(argc, argv, 12);

  float *plate = allocate<float>((size_t)n * n), *next = allocate<float>((size_t)n * n);
  const dim3 block(32, 8), grid(blocks_for(n, block.x), blocks_for(n, block.y));
  initialise<<<grid, block>>>(plate, n);
  initialise<<<grid, block>>>(next, n);

  run_timed(steps, [&] {
    relax<<<grid, block>>>(plate, next, n);
    std::swap(plate, next);
  });

  uint64_t *device_digests = allocate<uint64_t>(n);
  digest_rows<<<n, DIGEST_THREADS>>>(plate, device_digests, n);
  CHECK(cudaGetLastError());
  const std::vector<uint64_t> digests = download(device_digests, n);
  const bool correct = diagonal_is_correct(plate, n, steps);

  CHECK(cudaFree(plate));
  CHECK(cudaFree(next));
  CHECK(cudaFree(device_digests));
  return conclude(digests, correct);
}
