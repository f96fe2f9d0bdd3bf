// Transposes a square matrix again and again, adding one each time. Every step moves nearly all of
// the data and computes almost nothing. Usage: transpose [ROWS [STEPS]]
#include "sample.h"

constexpr int TILE = 32, ROWS_AT_ONCE = 8;

__global__ void transpose(const unsigned *matrix, unsigned *next, int n) {
  __shared__ unsigned tile[TILE][TILE + 1];
  int top = blockIdx.y * TILE, left = blockIdx.x * TILE, x = threadIdx.x;
  for (int y = threadIdx.y; y < TILE; y += ROWS_AT_ONCE)
    if (top + y < n && left + x < n) tile[y][x] = matrix[(top + y) * n + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < TILE; y += ROWS_AT_ONCE)
    if (left + y < n && top + x < n) next[(left + y) * n + top + x] = tile[x][y] + 1;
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
  bool correct = true;
  for (int y = 0; y < n; y++)
    for (int x = 0; x < n; x++)
      correct &= end[y * n + x] == unsigned(steps % 2 ? x * n + y : y * n + x) + steps;

  CHECK(cudaFree(matrix));
  CHECK(cudaFree(next));
  return conclude(end, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"rows", 512, 1, 32768}, 9, solve);
}
