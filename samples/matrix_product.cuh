// The matrix kernel, its data and its check, which the hand-written version uses too.
#pragma once
#include "sample.h"

constexpr Parameter ROWS = {"rows", 256, 1, 32768};
// A block computes TILE x TILE elements, and each of its SIDE x SIDE threads EACH x EACH of them.
constexpr int SIDE = 16, EACH = 4, TILE = SIDE * EACH;

// C = A B, where B is n x n, and A and C are rows x n.
__global__ void multiply(const float *a, const float *b, float *c, int rows, int n) {
  __shared__ float tile_a[TILE][SIDE], tile_b[SIDE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int top = blockIdx.y * TILE + y, left = blockIdx.x * TILE + x;
  float sums[EACH][EACH] = {};
  for (int start = 0; start < n; start += SIDE) {
    for (int i = 0; i < EACH; i++) {
      int row = top + i * SIDE, column = left + i * SIDE;
      tile_a[y + i * SIDE][x] = row < rows && start + x < n ? a[row * n + start + x] : 0;
      tile_b[y][x + i * SIDE] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
    }
    __syncthreads();
    for (int k = 0; k < SIDE; k++)
      for (int i = 0; i < EACH; i++)
        for (int j = 0; j < EACH; j++)
          sums[i][j] += tile_a[y + i * SIDE][k] * tile_b[k][x + j * SIDE];
    __syncthreads();
  }
  for (int i = 0; i < EACH; i++)
    for (int j = 0; j < EACH; j++) {
      int row = top + i * SIDE, column = left + j * SIDE;
      if (row < rows && column < n) c[row * n + column] = sums[i][j];
    }
}

// Small whole numbers keep every sum exact.
inline std::vector<float> random_matrix(int n, uint64_t seed) {
  std::vector<float> matrix((size_t)n * n);
  for (size_t i = 0; i < matrix.size(); i++)
    matrix[i] = (int)(random_bits(seed << 32 | i) % 16) - 8;
  return matrix;
}

inline std::vector<int64_t> times(const std::vector<float> &matrix, const std::vector<int64_t> &v) {
  const size_t n = v.size();
  std::vector<int64_t> product(n);
  for (size_t row = 0; row < n; row++)
    for (size_t k = 0; k < n; k++) product[row] += (int)matrix[row * n + k] * v[k];
  return product;
}

// Freivalds' check: C v = A (B v) for a random v.
inline bool is_product(const std::vector<float> &a, const std::vector<float> &b,
                       const std::vector<float> &c, int n) {
  std::vector<int64_t> v(n);
  for (int i = 0; i < n; i++) v[i] = 1 + random_bits(i) % 1000;
  return times(c, v) == times(a, times(b, v));
}
