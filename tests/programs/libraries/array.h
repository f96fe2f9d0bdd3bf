// Device arrays with a twin on the host, to which a test applies each routine's definition.
#pragma once
#include "../api_check.h"
#include "naive.h"

#include <string>

__global__ void rewrite(unsigned *words, size_t count, unsigned zero) {
  size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) words[i] ^= zero;
}

// It starts out with small whole numbers, so that any order of additions gives the same result.
struct array {
  cudaDataType type;
  int64_t count;
  std::vector<unsigned> twin;
  unsigned *device;

  array(cudaDataType type, int64_t count)
      : type(type), count(count), twin(count * bytes_of(type) / 4 + 1) {
    for (int64_t i = 0; i < count; i++) host().set(i, number(rand() % 7 - 3, rand() % 5 - 2));
    OK(cudaMalloc(&device, twin.size() * 4));
    upload();
  }
  array(const array &) = delete;
  ~array() {
    OK(cudaFree(device));
  }

  view host(int64_t spacing = 1, int64_t batch_stride = 0, int64_t first = 0) const {
    return {(const char *)twin.data() + first * bytes_of(type), type, spacing, batch_stride};
  }

  template <typename T = void> T *at(int64_t first = 0) const {
    return (T *)((char *)device + first * bytes_of(type));
  }

  // A split kernel leaves a share on each device, and faults on CPU devices if one was stale.
  void spread() const {
    rewrite<<<twin.size() / 64 + 2, 64>>>(device, twin.size(), 0);
  }

  void upload() const {
    OK(cudaMemcpy(device, twin.data(), twin.size() * 4, cudaMemcpyHostToDevice));
    spread();
    OK(cudaStreamSynchronize(0));
  }

  std::vector<unsigned> download() const {
    std::vector<unsigned> found(twin.size());
    spread();
    OK(cudaMemcpy(found.data(), device, found.size() * 4, cudaMemcpyDeviceToHost));
    return found;
  }

  // Gaps and padding too.
  bool is_right(double tolerance = 0) const {
    const std::vector<unsigned> found = download();
    for (int64_t i = 0; i < count; i++)
      if (!(abs(view{found.data(), type}.get(i) - host().get(i)) <= tolerance)) return false;
    return true;
  }
};

#define SUCCEEDS(...) EXPECT((__VA_ARGS__) == 0)

struct scenario {
  std::string name;
  void (*run)();
};

// Runs the scenario that the first argument names.
inline int run_scenario(int argc, char **argv, const std::vector<scenario> &scenarios) {
  for (const scenario &s : scenarios)
    if (argc == 2 && s.name == argv[1]) return s.run(), verdict();
  return 2;
}
