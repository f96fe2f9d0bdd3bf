// For programs that check themselves, and pass under CUDA itself too. Each reports every check that
// fails, and prints "passed" only if none did.
#pragma once
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <vector>

static int failures;

static void report(int line, const char *what, const char *found) {
  printf("line %d: %s: %s\n", line, what, found);
  __atomic_add_fetch(&failures, 1, __ATOMIC_RELAXED);
}

static void expect_status(int line, const char *call, cudaError_t found, cudaError_t expected) {
  if (found != expected) report(line, call, cudaGetErrorName(found));
  if (found != cudaSuccess) cudaGetLastError();
}

#define EXPECT(...) ((__VA_ARGS__) ? (void)0 : report(__LINE__, #__VA_ARGS__, "false"))
#define FAILS(error, ...) expect_status(__LINE__, #__VA_ARGS__, (__VA_ARGS__), error)
#define OK(...) FAILS(cudaSuccess, __VA_ARGS__)

static int verdict() {
  if (!failures) puts("passed");
  return failures != 0;
}

typedef std::vector<int> ints;

inline ints counting(int count, int first = 0, int step = 1) {
  ints values(count);
  for (int i = 0; i < count; i++) values[i] = first + i * step;
  return values;
}

inline int *upload(const ints &values) {
  int *device = nullptr;
  OK(cudaMalloc(&device, values.size() * sizeof(int)));
  OK(cudaMemcpy(device, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice));
  OK(cudaDeviceSynchronize());
  return device;
}

inline ints download(const void *device, int count) {
  ints values(count);
  OK(cudaGetLastError());
  OK(cudaMemcpy(values.data(), device, count * sizeof(int), cudaMemcpyDeviceToHost));
  return values;
}

enum { BLOCKS = 16, THREADS = 64, COUNT = BLOCKS * THREADS, BYTES = COUNT * sizeof(int) };
