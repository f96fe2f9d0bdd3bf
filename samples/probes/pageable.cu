// Uploads an ordinary host array, and downloads it into another. It prints the time of each.
// Usage: pageable [VALUES [PASSES]]
#include "../sample.h"

#include <numeric>

static int solve(int count, int passes) {
  const size_t bytes = count * sizeof(unsigned);
  std::vector<unsigned> sent(count), received(count);
  unsigned *values = allocate<unsigned>(count);
  std::iota(sent.begin(), sent.end(), 0);
  run_timed(passes, [&] {
    sent.back()++;
    CHECK(cudaMemcpy(values, sent.data(), bytes, cudaMemcpyHostToDevice));
  });
  run_timed(passes,
            [&] { CHECK(cudaMemcpy(received.data(), values, bytes, cudaMemcpyDeviceToHost)); });
  CHECK(cudaFree(values));
  return conclude(received, received == sent);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"values", 1 << 22, 1, 1 << 30}, 3, solve);
}
