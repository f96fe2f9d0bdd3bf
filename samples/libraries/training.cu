// A training loop as they are usually written: table lookups, products by cuBLAS, and sums over the
// batch. The width is a multiple of 32. Usage: training [WIDTH [STEPS]]
#include "training.cuh"

static int solve(int width, int steps) {
  const Sizes n = {width / COLUMNS * COLUMNS};
  Network net(n, n.batch, 0);
  for (int t = 0; t < TENSORS; t++) {
    net.weights[t] = allocate<float>(n.of(t));
    net.slopes[t] = allocate<float>(n.of(t));
  }
  net.draw();
  const double first_loss = net.loss();

  size_t done = 0;
  run_timed(steps, [&] {
    net.forward(done++ * n.batch);
    net.backward();
    for (int t = 0; t < TENSORS; t++)
      descend<<<blocks_for(n.of(t), THREADS), THREADS>>>(net.weights[t], net.slopes[t], net.rate(),
                                                         n.of(t));
  });

  const double last_loss = net.loss();
  for (int t = 0; t < TENSORS; t++) {
    CHECK(cudaFree(net.weights[t]));
    CHECK(cudaFree(net.slopes[t]));
  }
  return judge(first_loss, last_loss);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, WIDTH, 6, solve);
}
