// Multiplies two square matrices, a tile at a time. Usage: matrix_product [ROWS [STEPS]]
#include "sample.h"

constexpr int TILE = 16;

__global__ void multiply(const float *a, const float *b, float *c, int n) {
  __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    tile_a[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    tile_b[y][x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += tile_a[y][k] * tile_b[k][x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = sum;
}

// Small whole numbers keep every sum exact.
static std::vector<float> random_integers(size_t count, uint64_t seed) {
  std::vector<float> values(count);
  for (size_t i = 0; i < count; i++) values[i] = (int)(random_bits(seed + i) % 15) - 7;
  return values;
}

static std::vector<double> times(const std::vector<float> &matrix, const std::vector<double> &v) {
  const size_t n = v.size();
  std::vector<double> product(n);
  for (size_t row = 0; row < n; row++)
    for (size_t k = 0; k < n; k++) product[row] += matrix[row * n + k] * v[k];
  return product;
}

int main(int argc, char **argv) {
  const int n = argument(argc, argv, 1, {"rows", 192, 1, 32768});
  const int steps = steps_argument(argc, argv, 6);
  const size_t count = (size_t)n * n;

  const std::vector<float> a = random_integers(count, 0), b = random_integers(count, count);
  float *device_a = upload(a), *device_b = upload(b), *device_c = allocate<float>(count);

  const dim3 block(TILE, TILE), grid(blocks_for(n, TILE), blocks_for(n, TILE));
  run_timed(steps, [&] { multiply<<<grid, block>>>(device_a, device_b, device_c, n); });

  // Freivalds' check: C v = A (B v) for a random v.
  const std::vector<float> c = download(device_c, count);
  std::vector<double> v(n);
  for (int i = 0; i < n; i++) v[i] = 1 + random_bits(2 * count + i) % 1000;
  const bool correct = times(c, v) == times(a, times(b, v));

  CHECK(cudaFree(device_a));
  CHECK(cudaFree(device_b));
  CHECK(cudaFree(device_c));
  return conclude(c, correct);
}
