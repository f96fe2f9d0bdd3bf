// The frame of the tricky_* programs. Each holds scenes that check their own results, and runs the
// one named as its argument. Comments just above a scene make the promises of tests/promises.py.
#pragma once
#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <sys/resource.h>
#include <vector>

#define INDEX int(blockIdx.x * blockDim.x + threadIdx.x)
#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define CHECK(call) EXPECT((call) == cudaSuccess)

#define SCENE(name)                                                                                \
  static void scene_##name();                                                                      \
  static const bool added_##name = (scenes[#name] = scene_##name);                                 \
  static void scene_##name()

// Most kernels run one thread for each of N elements.
constexpr int BLOCKS = 32, THREADS = 64, N = BLOCKS * THREADS;

static std::map<std::string, void (*)()> scenes;

inline void expect(bool holds, const char *what, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: expected %s (%s)\n", line, what, cudaGetErrorName(cudaGetLastError()));
  exit(1);
}

__host__ __device__ inline int noise(unsigned i) {
  return (i + 77) * 2654435761u >> 12;
}

// A permutation of [0, N) that sends neighbours far apart.
__host__ __device__ inline int shuffled(int i) {
  return i * 1237 % N;
}

// Device memory, beside what it should hold. Subscripts name the host's side.
template <class T> struct Array {
  std::vector<T> wanted;
  T *device;

  template <class Maker> Array(size_t count, Maker element) {
    wanted.reserve(count);
    for (size_t i = 0; i < count; i++) wanted.push_back(T(element(int(i))));
    CHECK(cudaMalloc(&device, bytes()));
    upload();
  }

  explicit Array(size_t count = N) : wanted(count) {
    CHECK(cudaMalloc(&device, bytes()));
    CHECK(cudaMemset(device, 0, bytes()));
  }

  size_t bytes() const {
    return wanted.size() * sizeof(T);
  }
  operator T *() const {
    return device;
  }
  template <class Index> T &operator[](Index i) {
    return wanted[i];
  }

  void upload() {
    CHECK(cudaMemcpy(device, wanted.data(), bytes(), cudaMemcpyHostToDevice));
  }

  std::vector<T> download() const {
    std::vector<T> got(wanted.size());
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(got.data(), device, bytes(), cudaMemcpyDeviceToHost));
    return got;
  }

  void verify(int line = __builtin_LINE()) const {
    std::vector<T> got = download();
    for (size_t i = 0; i < got.size(); i++) {
      if (memcmp(&got[i], &wanted[i], sizeof(T)) == 0) continue;
      fprintf(stderr, "line %d: element %zu of %zu is wrong\n", line, i, got.size());
      exit(1);
    }
  }
};

// It leaves each quarter of an array current on a different device alone.
__global__ void add_one(int *data) {
  data[INDEX]++;
}

inline void scatter_over_devices(Array<int> &array) {
  add_one<<<array.wanted.size() / THREADS, THREADS>>>(array);
  for (size_t i = 0; i < array.wanted.size() / THREADS * THREADS; i++) array[i]++;
}

int main(int count, char **arguments) {
  EXPECT(count == 2 && scenes.count(arguments[1]));
  // Blocks that wait for one another would spin for ever on separate devices.
  const rlimit processor_seconds = {60, 60};
  setrlimit(RLIMIT_CPU, &processor_seconds);
  scenes[arguments[1]]();
  CHECK(cudaDeviceSynchronize());
  puts("right");
}
