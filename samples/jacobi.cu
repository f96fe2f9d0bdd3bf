// Jacobi relaxation of a square plate whose edges are fixed. Usage: jacobi [ROWS [STEPS]]
//
// The plate is made and hashed on the GPU, so it may be larger than the host's memory.
#include "jacobi.cuh"

static int solve(int n, int steps) {
  float *plate = allocate<float>((size_t)n * n), *other = allocate<float>((size_t)n * n);
  const dim3 grid = grid_for(n, n);
  initialise<<<grid, BLOCK>>>(plate, n, n, 0);
  initialise<<<grid, BLOCK>>>(other, n, n, 0);

  run_timed(steps, [&] {
    relax<<<grid, BLOCK>>>(plate, other, n, n);
    std::swap(plate, other);
  });

  const std::vector<uint64_t> digests = digest(plate, n, n);
  const bool correct = step_is_correct(other, plate, n, n);

  CHECK(cudaFree(plate));
  CHECK(cudaFree(other));
  return conclude(digests, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, ROWS, 12, solve);
}
