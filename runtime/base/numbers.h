// Arithmetic on sizes and on sets of devices.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

static inline uint64_t lesser(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}
static inline uint64_t greater(uint64_t a, uint64_t b) {
  return a > b ? a : b;
}
static inline uint64_t round_down(uint64_t n, uint64_t step) {
  return n - n % step;
}
static inline uint64_t round_up(uint64_t n, uint64_t step) {
  return round_down(n + step - 1, step);
}

// A set of devices is a word with a bit for each.
enum { MAX_DEVICES = 64 };

static inline uint64_t set_below(int count) {
  return UINT64_MAX >> (MAX_DEVICES - count);
}

static inline uint64_t set_of(int device) {
  return UINT64_C(1) << device;
}
static inline int lowest_of(uint64_t set) {
  return __builtin_ctzll(set);
}
static inline int size_of(uint64_t set) {
  return __builtin_popcountll(set);
}
static inline bool has_several(uint64_t set) {
  return set & (set - 1);
}

#define EACH_DEVICE(device, set)                                                                   \
  for (int(device) = next_of(set, -1); (device) >= 0; (device) = next_of(set, device))

// The lowest that is above `device`, or -1.
static inline int next_of(uint64_t set, int device) {
  set = device + 1 < MAX_DEVICES ? set & ~(set_of(device + 1) - 1) : 0;
  return set ? lowest_of(set) : -1;
}
