// Heat flow in a cube whose faces are held at zero. Usage: heat [CELLS_PER_SIDE [STEPS]]
//
// The cube starts as a product of sines, which keeps its shape and decays at a known rate.
#include "sample.h"

constexpr float DIFFUSION = 0.125f;

__global__ void diffuse(const float *cube, float *next, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  int z = blockIdx.z * blockDim.z + threadIdx.z;
  if (x < 1 || x > n - 2 || y < 1 || y > n - 2 || z < 1 || z > n - 2) return;
  int i = (z * n + y) * n + x;
  float around =
      cube[i - 1] + cube[i + 1] + cube[i - n] + cube[i + n] + cube[i - n * n] + cube[i + n * n];
  next[i] = cube[i] + DIFFUSION * (around - 6 * cube[i]);
}

static std::vector<float> standing_wave(int n, double radians_per_cell) {
  std::vector<float> line(n), cube;
  for (int i = 1; i < n - 1; i++) line[i] = sin(radians_per_cell * i);
  cube.reserve((size_t)n * n * n);
  for (float z : line)
    for (float y : line)
      for (float x : line) cube.push_back(x * y * z);
  return cube;
}

static int solve(int n, int steps) {
  const int half_waves = 1 + n / 16;
  const double radians_per_cell = M_PI * half_waves / (n - 1);
  const std::vector<float> start = standing_wave(n, radians_per_cell);
  float *cube = upload(start), *next = upload(start);

  const dim3 block(32, 4, 2);
  const dim3 grid(blocks_for(n, block.x), blocks_for(n, block.y), blocks_for(n, block.z));
  run_timed(steps, [&] {
    diffuse<<<grid, block>>>(cube, next, n);
    std::swap(cube, next);
  });

  const std::vector<float> end = download(cube, start.size());
  const double decay = pow(1 - 6 * DIFFUSION * (1 - cos(radians_per_cell)), steps);
  bool correct = true;
  for (size_t i = 0; i < end.size(); i++) correct &= fabs(end[i] - decay * start[i]) < 1e-5;

  CHECK(cudaFree(cube));
  CHECK(cudaFree(next));
  return conclude(end, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"cells per side", 64, 3, 1280}, 12, solve);
}
