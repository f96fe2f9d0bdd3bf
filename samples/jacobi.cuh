// The Jacobi kernels and their check, which the hand-written version uses too.
#pragma once
#include "sample.h"

constexpr Parameter ROWS = {"rows", 512, 3, 500000};
constexpr dim3 BLOCK(32, 8);
constexpr int DIGEST_THREADS = 128;

inline dim3 grid_for(int width, int height) {
  return dim3(blocks_for(width, BLOCK.x), blocks_for(height, BLOCK.y));
}

__host__ __device__ inline float neighbour_mean(const float *cell, int width) {
  return 0.25f * (cell[-1] + cell[1] + cell[-width] + cell[width]);
}

__global__ void initialise(float *plate, int width, int height, uint64_t seed) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  size_t cell = (size_t)y * width + x;
  if (x < width && y < height) plate[cell] = random_real(seed + cell);
}

__global__ void relax(const float *plate, float *next, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  size_t cell = (size_t)y * width + x;
  if (x > 0 && x < width - 1 && y > 0 && y < height - 1)
    next[cell] = neighbour_mean(plate + cell, width);
}

// Each block hashes the bits of one row.
__global__ void digest_rows(const float *plate, uint64_t *digests, int width) {
  const float *row = plate + (size_t)blockIdx.x * width;
  uint64_t digest = 0;
  for (int x = threadIdx.x; x < width; x += DIGEST_THREADS)
    digest += random_bits((uint64_t)x << 32 | __float_as_uint(row[x]));
  digest = block_sum<DIGEST_THREADS>(digest);
  if (threadIdx.x == 0) digests[blockIdx.x] = digest;
}

inline std::vector<uint64_t> digest(const float *plate, int width, int height) {
  uint64_t *device_digests = allocate<uint64_t>(height);
  digest_rows<<<height, DIGEST_THREADS>>>(plate, device_digests, width);
  CHECK(cudaGetLastError());
  const std::vector<uint64_t> digests = download(device_digests, height);
  CHECK(cudaFree(device_digests));
  return digests;
}

// Repeats a step on the host, in bands of rows spread evenly over the plate.
inline bool step_is_correct(const float *before, const float *after, int width, int height) {
  const int bands = 16, rows = std::min(height, 18);
  bool correct = true;
  for (int band = 0; band <= bands; band++) {
    const size_t start = (size_t)(height - rows) * band / bands * width;
    const std::vector<float> from = download(before + start, rows * width);
    const std::vector<float> to = download(after + start, rows * width);
    for (int y = 1; y < rows - 1; y++)
      for (int x = 1; x < width - 1; x++)
        correct &= to[y * width + x] == neighbour_mean(&from[y * width + x], width);
  }
  return correct;
}
