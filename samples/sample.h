// What the samples share: arguments, device arrays, repeatable data, timing and the verdict.
//
// A sample runs as `NAME [SIZE [STEPS]]`, and further pairs of arguments run further problems. Its
// standard output, a checksum and a verdict for each, is the same on every run. Its time per step
// goes to standard error.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <vector>

#define CHECK(call) check_status((call), __FILE__, __LINE__)

inline void check_status(cudaError_t status, const char *file, int line) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s:%d: %s\n", file, line, cudaGetErrorString(status));
  exit(EXIT_FAILURE);
}

struct Parameter {
  const char *name;
  long long preset, least, most;
};

inline long long argument(int argc, char **argv, int position, Parameter parameter) {
  if (position >= argc) return parameter.preset;
  char *end;
  long long value = strtoll(argv[position], &end, 10);
  if (end != argv[position] && !*end && value >= parameter.least && value <= parameter.most)
    return value;
  fprintf(stderr, "%s: argument %d is the number of %s, from %lld to %lld, not '%s'\n", argv[0],
          position, parameter.name, parameter.least, parameter.most, argv[position]);
  exit(2);
}

// Calls `solve` for each pair of arguments, until one fails. Returns the exit status.
inline int run_sample(int argc, char **argv, Parameter size, int preset_steps,
                      int (*solve)(int size, int steps)) {
  const Parameter steps = {"steps", preset_steps, 1, 1000000};
  int status = EXIT_SUCCESS;
  for (int i = 1; status == EXIT_SUCCESS && i < std::max(argc, 2); i += 2)
    status = solve(argument(argc, argv, i, size), argument(argc, argv, i + 1, steps));
  return status;
}

inline unsigned blocks_for(size_t count, size_t per_block) {
  return (unsigned)((count + per_block - 1) / per_block);
}

template <typename T> T *allocate(size_t count) {
  T *array;
  CHECK(cudaMalloc(&array, count * sizeof(T)));
  return array;
}

template <typename T> T *upload(const std::vector<T> &values) {
  T *array = allocate<T>(values.size());
  CHECK(cudaMemcpy(array, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return array;
}

template <typename T> std::vector<T> download(const T *array, size_t count) {
  std::vector<T> values(count);
  CHECK(cudaMemcpy(values.data(), array, count * sizeof(T), cudaMemcpyDeviceToHost));
  return values;
}

// Element `index` of the SplitMix64 sequence.
__host__ __device__ inline uint64_t random_bits(uint64_t index) {
  uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// In [-1, 1), and exact, so that host and device agree to the bit.
__host__ __device__ inline float random_real(uint64_t index) {
  return (float)(int)(random_bits(index) >> 40) * (1.0f / (1 << 23)) - 1.0f;
}

// The sum of a block's values, which thread 0 receives. The order of the additions is fixed.
template <int THREADS, typename T> __device__ T block_sum(T value) {
  __shared__ T sums[THREADS / 32];
  for (int lanes = 16; lanes > 0; lanes /= 2) value += __shfl_down_sync(~0u, value, lanes);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x == 0)
    for (int warp = 1; warp < THREADS / 32; warp++) value += sums[warp];
  return value;
}

inline void wait_for_device() {
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
}

// Calls `step` exactly `steps` times: a third as a warm-up, waiting after each of them, and the
// rest in up to five timed rounds.
template <typename Step, typename Wait = void()>
void run_timed(int steps, Step step, const Wait &wait = wait_for_device) {
  using Clock = std::chrono::steady_clock;
  const int timed = steps - steps / 3, rounds = std::min(timed, 5), count = timed / rounds;
  wait();
  for (int i = rounds * count; i < steps; i++) {
    step();
    wait();
  }
  std::vector<double> times;
  for (int round = 0; round < rounds; round++) {
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < count; i++) step();
    wait();
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count() /
                    count);
  }
  std::sort(times.begin(), times.end());
  fprintf(stderr, "ms per step: median %.5f, least %.5f, most %.5f\n", times[times.size() / 2],
          times.front(), times.back());
}

// Prints a checksum of the result's bits, and the verdict. Returns the exit status.
template <typename T> int conclude(const std::vector<T> &result, bool correct) {
  const size_t size = result.size() * sizeof(T);
  uint64_t checksum = 0;
  for (size_t at = 0; at < size; at += sizeof checksum) {
    uint64_t word = 0;
    memcpy(&word, (const char *)result.data() + at, std::min(sizeof word, size - at));
    checksum += random_bits(word ^ random_bits(at));
  }
  printf("checksum %016llx\n%s\n", (unsigned long long)checksum, correct ? "correct" : "WRONG");
  return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
