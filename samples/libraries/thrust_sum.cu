// Scrambles a sequence with Thrust's transform, and adds it up with reduce.
// Usage: thrust_sum [VALUES [STEPS]]
#include "../sample.h"

#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/sequence.h>
#include <thrust/transform.h>

struct Scramble {
  __host__ __device__ unsigned operator()(unsigned value) const {
    return value * 2654435761u >> 7;
  }
};

int main(int argc, char **argv) {
  const int n = argument(argc, argv, 1, {"values", 1 << 20, 1, 1 << 30});
  const int steps = argument(argc, argv, 2, {"steps", 12, 1, 1000000});
  thrust::device_vector<unsigned> numbers(n), scrambled(n);
  thrust::sequence(numbers.begin(), numbers.end());

  unsigned sum = 0, expected = 0;
  run_timed(steps, [&] {
    thrust::transform(numbers.begin(), numbers.end(), scrambled.begin(), Scramble());
    sum = thrust::reduce(scrambled.begin(), scrambled.end());
  });

  for (int i = 0; i < n; i++) expected += Scramble()(i);
  return conclude(std::vector<unsigned>{sum}, sum == expected);
}
