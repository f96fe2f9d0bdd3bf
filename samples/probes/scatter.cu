// Stores each value at a place of its own, anywhere in an array.
// Usage: scatter [LOG2_VALUES [STEPS]]
#include "../sample.h"

__global__ void scatter(const unsigned *places, const unsigned *values, unsigned *out) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  out[places[i]] = values[i];
}

static int solve(int bits, int steps) {
  const unsigned n = 1u << bits;
  std::vector<unsigned> permutation(n), numbers(n);
  for (unsigned i = 0; i < n; i++) {
    const unsigned mixed = i * 2654435761u & (n - 1);
    permutation[numbers[i] = i] = (mixed ^ mixed >> bits / 2) * 2246822519u & (n - 1);
  }
  unsigned *places = upload(permutation), *values = upload(numbers), *out = allocate<unsigned>(n);
  run_timed(steps, [&] { scatter<<<n / 256, 256>>>(places, values, out); });

  const std::vector<unsigned> end = download(out, n);
  bool correct = true;
  for (unsigned i = 0; i < n; i++) correct &= end[permutation[i]] == i;
  for (unsigned *array : {places, values, out}) CHECK(cudaFree(array));
  return conclude(end, correct);
}

int main(int argc, char **argv) {
  return run_sample(argc, argv, {"bits of a place", 16, 8, 30}, 6, solve);
}
