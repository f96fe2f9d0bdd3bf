// A structured-grid code as they are usually written: 35 launches a step, of 22 kernels, with thin
// ones for the walls and a reduction for the time step. Usage: shallow_water [SIDE [STEPS]]
#include "shallow_water.cuh"

static int solve(int n, int steps) {
  Basin b = {n, n};
  for (int f = 0; f < FIELDS; f++) {
    b.state[f] = allocate<float>(b.cells());
    b.flux[f] = allocate<float>(b.cells());
  }
  b.signal = allocate<float>(b.cells());
  int multiprocessors;
  CHECK(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
  const int blocks = blocks_to_fill(n, multiprocessors);
  float *fastest = allocate<float>(blocks);
  start(b, 0, 0);
  const std::vector<float> before = depths_of(b);

  run_timed(steps, [&] {
    find_fastest<<<blocks, THREADS>>>(b, b.pitch(), (n + 1) * b.pitch(), fastest);
    const std::vector<float> speeds = download(fastest, blocks);
    const float dt = COURANT / *std::max_element(speeds.begin(), speeds.end());
    fill_wall<X, false>(b, 0);
    fill_wall<X, true>(b, 0);
    sweep<X>(b, dt, 0);
    fill_wall<Y, false>(b, 0);
    fill_wall<Y, true>(b, 0);
    sweep<Y>(b, dt, 0);
  });

  const std::vector<float> after = depths_of(b);
  for (int f = 0; f < FIELDS; f++) {
    CHECK(cudaFree(b.state[f]));
    CHECK(cudaFree(b.flux[f]));
  }
  CHECK(cudaFree(b.signal));
  CHECK(cudaFree(fastest));
  return judge(before, after, n);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, SIDE, 6, solve);
}
