// What the samples share: arguments, device arrays, repeatable data, timing and the verdict.
//
// A sample runs as `NAME [SIZE [STEPS]]`. Its standard output, a checksum and a verdict, is the
// same on every run. Its time per step goes to standard error.
#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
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

inline int steps_argument(int argc, char **argv, int preset) {
  return (int)argument(argc, argv, 2, {"steps", preset, 1, 1000000});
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

// Calls `step` exactly `steps` times, in up to six timed rounds of which the first is a warm-up.
template <typename Step> void run_timed(int steps, Step step) {
  using Clock = std::chrono::steady_clock;
  const int rounds = std::min(steps, 6);
  std::vector<double> times;
  CHECK(cudaDeviceSynchronize());
  for (int round = 0; round < rounds; round++) {
    const int count = steps / rounds + (round == 0 ? steps % rounds : 0);
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < count; i++) step();
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    const std::chrono::duration<double, std::milli> elapsed = Clock::now() - start;
    if (round > 0 || rounds == 1) times.push_back(elapsed.count() / count);
  }
  std::sort(times.begin(), times.end());
  fprintf(stderr, "ms per step: median %.4f, least %.4f, most %.4f\n", times[times.size() / 2],
          times.front(), times.back());
}

// Prints the FNV-1a checksum of the result's bits and the verdict. Returns the exit status.
template <typename T> int conclude(const std::vector<T> &result, bool correct) {
  const unsigned char *bytes = reinterpret_cast<const unsigned char *>(result.data());
  uint64_t checksum = 0xcbf29ce484222325;
  for (size_t i = 0; i < result.size() * sizeof(T); i++)
    checksum = (checksum ^ bytes[i]) * 0x100000001b3;
  printf("checksum %016llx\n%s\n", (unsigned long long)checksum, correct ? "correct" : "WRONG");
  return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
