// What the self-checking programs here share. Each prints "ok", or what went wrong.
#pragma once
#include <cstdio>
#include <cuda_runtime.h>
#include <vector>

static int failures;

#define EXPECT(condition)                                                                          \
  ((condition) ? 0 : (printf("line %d: %s\n", __LINE__, #condition), failures++))

// Element i of the array must equal `wanted`, an expression in i.
#define EXPECT_EACH(array, wanted)                                                                 \
  do {                                                                                             \
    auto got = (array).read();                                                                     \
    for (int i = 0; i < (int)got.size(); i++)                                                      \
      if (got[i] != (wanted)) {                                                                    \
        printf("line %d: [%d] is %g, not %g\n", __LINE__, i, (double)got[i], (double)(wanted));    \
        failures++;                                                                                \
        break;                                                                                     \
      }                                                                                            \
  } while (0)

template <class T> struct on_device {
  T *pointer;
  size_t count;

  explicit on_device(const std::vector<T> &values) : count(values.size()) {
    cudaMalloc(&pointer, count * sizeof(T));
    cudaMemcpy(pointer, values.data(), count * sizeof(T), cudaMemcpyHostToDevice);
  }
  explicit on_device(size_t zeros) : on_device(std::vector<T>(zeros)) {}
  on_device(const on_device &) = delete;
  ~on_device() {
    cudaFree(pointer);
  }

  std::vector<T> read() const {
    std::vector<T> values(count);
    cudaMemcpy(values.data(), pointer, count * sizeof(T), cudaMemcpyDeviceToHost);
    return values;
  }
};

static int finish() {
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  if (!failures) puts("ok");
  return failures != 0;
}
