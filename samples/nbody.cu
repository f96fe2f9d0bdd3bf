// Gravity between all pairs of bodies. Usage: nbody [BODIES [STEPS]]
#include "nbody.cuh"

static int solve(int n, int steps) {
  float4 *bodies = upload(random_bodies(n)), *next = allocate<float4>(n),
         *velocities = allocate<float4>(n);
  CHECK(cudaMemset(velocities, 0, n * sizeof(float4)));

  const auto step = [&] {
    advance<<<blocks_for(n, THREADS), THREADS>>>(bodies, n, bodies, next, velocities, n);
    std::swap(bodies, next);
  };
  run_timed(steps, step);

  const std::vector<float4> end = download(bodies, n), before = download(velocities, n);
  step();
  const bool correct = step_is_correct(end, before, download(velocities, n));

  CHECK(cudaFree(bodies));
  CHECK(cudaFree(next));
  CHECK(cudaFree(velocities));
  return conclude(end, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, BODIES, 6, solve);
}
