// What a generated program and its harness know of each other.
#pragma once
#include <cuda_runtime.h>

#include <cstddef>
#include <cstdint>
#include <vector>

// Indices stay in [LEAST_INDEX, INDEX_LIMIT), and reals are small whole numbers, whose sums are
// exact in any order. A table holds pointers into data buffers.
enum BufferKind { DATA, INDEX_S16, INDEX_S32, INDEX_U32, INDEX_S64, REAL_32, REAL_64, TABLE };
enum { LEAST_INDEX = -16, INDEX_LIMIT = 2048 };

// The first two buffers are module variables.
enum { MODULE_DATA, CONSTANT_INDEX, MODULE_DATA_COUNT = 12000, CONSTANT_INDEX_COUNT = 64 };
extern const void *const module_symbols[2];

struct Launch {
  dim3 grid, block;
  cudaStream_t stream;
  std::vector<void *> pointers;
  int n, width, few, shift;
  unsigned salt;
};

struct Kernel {
  struct Pointer {
    BufferKind kind;
    size_t element_size;
  };
  const char *name;
  int dimensions;
  std::vector<Pointer> pointers;
  void (*run_thread_on_host)(const Launch &);
  void (*launch)(const Launch &);
};

extern const std::vector<Kernel> kernels;

namespace host {

extern uint3 threadIdx, blockIdx;
extern dim3 blockDim, gridDim;

// On the host, buffers have made-up addresses. They are far apart, and by no round number, so that
// no index reaches another.
constexpr size_t BUFFER_SPACING = 0x013C6EF372FE9000;
inline char *address_of(size_t buffer) {
  return (char *)((buffer + 1) * BUFFER_SPACING);
}
inline size_t buffer_of(const void *address) {
  return (size_t)address / BUFFER_SPACING - 1;
}
inline size_t offset_of(const void *address) {
  return (size_t)address % BUFFER_SPACING;
}

// Atomics of one kind commute. Each operator and type is a kind from FIRST_ATOMIC on.
enum { LOAD, STORE, FIRST_ATOMIC };

// Notes an access by the current thread, and returns where the bytes are. `stored` is the value
// of a store. It throws if the access is out of bounds or races.
void *access(const void *address, size_t size, int kind, const void *stored);

} // namespace host
