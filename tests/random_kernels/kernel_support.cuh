// The functions that generated kernels call: plain on the device, and checked on the host.
#pragma once
#include "harness.h"

#include <cstring>
#include <type_traits>

#define PRAGMA(text) _Pragma(#text)
#define UNROLL(times) PRAGMA(unroll times)

__device__ unsigned module_data[MODULE_DATA_COUNT];
__constant__ int constant_index[CONSTANT_INDEX_COUNT];
const void *const module_symbols[2] = {&module_data, &constant_index};

template <class T> __host__ __device__ inline T make(unsigned seed) {
  unsigned low = seed * 2654435761u, high = low ^ (low >> 15);
  if constexpr (std::is_same_v<T, uint2>)
    return {low, high};
  else if constexpr (std::is_same_v<T, uint4>)
    return {low, high, ~low, seed};
  else
    return T((unsigned long long)low << 32 | high);
}

template <class T> __host__ __device__ inline unsigned digest(T value) {
  if constexpr (std::is_same_v<T, uint2>)
    return value.x + value.y * 5;
  else if constexpr (std::is_same_v<T, uint4>)
    return value.x + value.y * 5 + value.z * 7 + value.w * 11;
  else
    return unsigned(value) + unsigned((unsigned long long)value >> 32);
}

template <class T> __device__ __forceinline__ T load(const T *from) {
  return *from;
}

template <class T> __device__ __forceinline__ void store(T *to, T value) {
  *to = value;
}

namespace host {

unsigned *const module_data = (unsigned *)address_of(MODULE_DATA);
const int *const constant_index = (int *)address_of(CONSTANT_INDEX);

// These are objects, so that argument-dependent lookup does not find the device's functions too.
constexpr auto load = [](auto *from) {
  std::remove_const_t<std::remove_pointer_t<decltype(from)>> value;
  memcpy(&value, access(from, sizeof value, LOAD, nullptr), sizeof value);
  return value;
};

constexpr auto store = [](auto *to, auto value) {
  static_assert(sizeof *to == sizeof value);
  memcpy(access(to, sizeof value, STORE, &value), &value, sizeof value);
};

constexpr auto min = [](auto a, auto b) { return a < b ? a : b; };
constexpr auto max = [](auto a, auto b) { return a < b ? b : a; };

template <class T, class Operator> void atomic(T *target, int number, Operator combine) {
  int type = (sizeof(T) == 8) + 2 * std::is_signed_v<T>;
  void *bytes = access(target, sizeof(T), FIRST_ATOMIC + 4 * number + type, nullptr);
  T value;
  memcpy(&value, bytes, sizeof value);
  value = combine(value);
  memcpy(bytes, &value, sizeof value);
}

template <class T> T wrapping_sum(T a, T b) {
  if constexpr (std::is_integral_v<T>)
    return T((unsigned long long)a + (unsigned long long)b);
  else
    return a + b;
}

#define HOST_ATOMIC(name, number, result)                                                          \
  template <class T> void name(T *target, T b) {                                                   \
    atomic(target, number, [b](T a) { return result; });                                           \
  }
HOST_ATOMIC(atomicAdd, 0, wrapping_sum(a, b))
HOST_ATOMIC(atomicSub, 0, wrapping_sum(a, T(0u - b)))
HOST_ATOMIC(atomicMin, 1, min(a, b))
HOST_ATOMIC(atomicMax, 2, max(a, b))
HOST_ATOMIC(atomicAnd, 3, (a & b))
HOST_ATOMIC(atomicOr, 4, a | b)
HOST_ATOMIC(atomicXor, 5, a ^ b)

inline unsigned __umulhi(unsigned a, unsigned b) {
  return (unsigned long long)a * b >> 32;
}

inline int __mul24(int a, int b) {
  return a * b;
}

inline int __popc(unsigned a) {
  return __builtin_popcount(a);
}

inline int __clz(int a) {
  return a ? __builtin_clz(a) : 32;
}

inline unsigned __brev(unsigned a) {
  unsigned reversed = 0;
  for (int bit = 0; bit < 32; bit++) reversed |= (a >> bit & 1) << (31 - bit);
  return reversed;
}

} // namespace host
