// Adds a square matrix to twice its transpose, again and again. However the matrix is shared out,
// each step is an exchange between all the devices, and computes almost nothing. Usage: transpose
// [ROWS [STEPS]]
#include "sample.h"
#include <utility>

constexpr int TILE = 32, ROWS_AT_ONCE = 8;

__global__ void transpose(const unsigned *matrix, unsigned *next, int n) {
  __shared__ unsigned tile[TILE][TILE + 1];
  int top = blockIdx.y * TILE, left = blockIdx.x * TILE, x = threadIdx.x;
  for (int y = threadIdx.y; y < TILE; y += ROWS_AT_ONCE)
    if (top + y < n && left + x < n) tile[y][x] = matrix[(top + y) * n + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < TILE; y += ROWS_AT_ONCE)
    if (left + y < n && top + x < n)
      next[(left + y) * n + top + x] = 2 * tile[x][y] + matrix[(left + y) * n + top + x];
}

static int solve(int n, int steps) {
  std::vector<unsigned> start((size_t)n * n);
  for (size_t i = 0; i < start.size(); i++) start[i] = i;
  unsigned *matrix = upload(start), *next = allocate<unsigned>(start.size());

  const dim3 block(TILE, ROWS_AT_ONCE), grid(blocks_for(n, TILE), blocks_for(n, TILE));
  run_timed(steps, [&] {
    transpose<<<grid, block>>>(matrix, next, n);
    std::swap(matrix, next);
  });

  const std::vector<unsigned> end = download(matrix, start.size());
  unsigned own = 1,
           mirrored = 0; // the factors of an element's first value, and of its mirror image's
  for (int step = 0; step < steps; step++)
    mirrored = 2 * std::exchange(own, own + 2 * mirrored) + mirrored;
  bool correct = true;
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      correct &= end[y * n + x] == own * (y * n + x) + mirrored * (x * n + y);

  CHECK(cudaFree(matrix));
  CHECK(cudaFree(next));
  return conclude(end, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"rows", 512, 1, 32768}, 9, solve);
}
