// Multiplies two square matrices, a tile at a time. Usage: matrix_product [ROWS [STEPS]]
#include "matrix_product.cuh"

static int solve(int n, int steps) {
  const std::vector<float> a = random_matrix(n, 1), b = random_matrix(n, 2);
  float *device_a = upload(a), *device_b = upload(b), *device_c = allocate<float>(a.size());

  const dim3 block(SIDE, SIDE), grid(blocks_for(n, TILE), blocks_for(n, TILE));
  run_timed(steps, [&] { multiply<<<grid, block>>>(device_a, device_b, device_c, n, n); });
  const std::vector<float> c = download(device_c, a.size());

  for (float *array : {device_a, device_b, device_c}) CHECK(cudaFree(array));
  return conclude(c, is_product(a, b, c, n));
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, ROWS, 6, solve);
}
