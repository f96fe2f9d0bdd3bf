// Intervals of 128-bit integers, which hold any 64-bit value of either sign with room to spare.
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef __int128 wide;

// Both ends are included. It is empty if low > high.
typedef struct {
  wide low, high;
} interval;

static inline wide two_to(int power) {
  return (wide)1 << power;
}
static inline wide wide_min(wide a, wide b) {
  return a < b ? a : b;
}
static inline wide wide_max(wide a, wide b) {
  return a > b ? a : b;
}
static inline wide wide_abs(wide a) {
  return a < 0 ? -a : a;
}

// The divisor is positive.
static inline wide divide_down(wide a, wide divisor) {
  if (divisor == 1) return a;
  wide quotient = a == (int64_t)a && divisor <= INT64_MAX ? (int64_t)a / (int64_t)divisor
                                                          : a / divisor; // a slow library call
  return quotient - (quotient * divisor > a);
}
static inline wide divide_up(wide a, wide divisor) {
  return -divide_down(-a, divisor);
}

// Never negative, and gcd(0, b) is |b|.
static inline int64_t gcd(int64_t a, int64_t b) {
  while (b && a != 1) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

// The signed integer of that many bits which is congruent to `a`.
static inline int64_t wrapped(wide a, int bits) {
  return (int64_t)((uint64_t)a << (64 - bits)) >> (64 - bits);
}

// Beyond every value that is computed here, yet safe to add to one.
static inline wide infinity(void) {
  return two_to(125);
}
static inline interval nothing(void) {
  return (interval){1, 0};
}
static inline interval exactly(wide a) {
  return (interval){a, a};
}
static inline interval at_most(wide a) {
  return (interval){-infinity(), a};
}
static inline interval at_least(wide a) {
  return (interval){a, infinity()};
}
// From 1 to 64 bits.
static inline interval type_range(int bits, bool is_signed) {
  uint64_t all = UINT64_MAX >> (64 - bits);
  return is_signed ? (interval){-(wide)(all >> 1) - 1, all >> 1} : (interval){0, all};
}

static inline bool is_empty(interval a) {
  return a.low > a.high;
}
static inline bool is_point(interval a) {
  return a.low == a.high;
}
static inline bool is_within(interval a, interval outer) {
  return a.low >= outer.low && a.high <= outer.high;
}
static inline bool is_below_power(interval a, int power) {
  return a.low >= -two_to(power) && a.high <= two_to(power);
}

static inline interval interval_meet(interval a, interval b) {
  return (interval){wide_max(a.low, b.low), wide_min(a.high, b.high)};
}
static inline interval interval_hull(interval a, interval b) {
  if (is_empty(a) || is_empty(b)) return is_empty(a) ? b : a;
  return (interval){wide_min(a.low, b.low), wide_max(a.high, b.high)};
}

// These take intervals that are not empty, and the caller rules out overflow.
static inline interval interval_add(interval a, interval b) {
  return (interval){a.low + b.low, a.high + b.high};
}
static inline interval interval_shift(interval a, wide by) {
  return (interval){a.low + by, a.high + by};
}
static inline interval interval_scale(interval a, wide by) {
  return by < 0 ? (interval){a.high * by, a.low * by} : (interval){a.low * by, a.high * by};
}

// a + b * times. This is the inner step of every range query, and most factors are 1.
static inline interval interval_add_multiple(interval a, const interval *b, int64_t times) {
  if (times == 1) return interval_add(a, *b);
  if (times < 0) return interval_add(a, interval_scale(*b, times));
  return (interval){a.low + b->low * (uint64_t)times, a.high + b->high * (uint64_t)times};
}

// Whether interval_scale stays within 2^120.
static inline bool can_scale(interval a, wide by) {
  wide largest;
  if (is_below_power(a, 64) && wide_abs(by) <= two_to(56)) return true;
  return !__builtin_mul_overflow(wide_max(-a.low, a.high), wide_abs(by), &largest) &&
         largest <= two_to(120);
}

// The integers whose multiples by `divisor`, which is not zero, lie in the interval.
static inline interval interval_divide(interval a, wide divisor) {
  if (divisor == 1) return a;
  if (divisor < 0) a = interval_scale(a, -1);
  return (interval){divide_up(a.low, wide_abs(divisor)), divide_down(a.high, wide_abs(divisor))};
}

// Moves both ends inward, to numbers that are congruent to `phase` modulo a positive step.
static inline interval interval_round(interval a, wide step, wide phase) {
  return (interval){divide_up(a.low - phase, step) * step + phase,
                    divide_down(a.high - phase, step) * step + phase};
}
