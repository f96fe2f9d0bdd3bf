// What meanings.def is written with. This text also begins each native kernel, so it includes
// nothing. Its reader supplies `step`, with the fields that are used here, and widen and KEEPS_NAN.
#pragma once

// A comparison is the set of outcomes for which it holds.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

// Every NaN that a GPU's single-precision arithmetic gives.
#define SINGLE_NAN 0x7fffffffU

#define REINTERPRET(from, value, to)                                                               \
  ((union {                                                                                        \
    from given;                                                                                    \
    to taken;                                                                                      \
  }){value})                                                                                       \
      .taken

static inline float single_of(uint64_t bits) {
  return REINTERPRET(uint32_t, (uint32_t)bits, float);
}

static inline double double_of(uint64_t bits) {
  return REINTERPRET(uint64_t, bits, double);
}

static inline uint32_t raw_bits(float value) {
  return REINTERPRET(float, value, uint32_t);
}

static inline uint32_t bits_of_single(float value) {
  return value != value ? SINGLE_NAN : raw_bits(value);
}

static inline uint64_t bits_of_double(double value) {
  return REINTERPRET(double, value, uint64_t);
}

static inline uint32_t single_result(const step *s, float value) {
  return KEEPS_NAN(s) ? raw_bits(value) : bits_of_single(value);
}

static inline float zero_like(float value) {
  return single_of(raw_bits(value) & 0x80000000);
}

// With ftz, a subnormal value is a zero of its sign.
static inline float single_in(const step *s, uint64_t bits) {
  float value = single_of(bits);
  return (s->flush & (__builtin_fabsf(value) < 0x1p-126F)) ? zero_like(value) : value;
}

// A result is flushed if it would be too small even when rounded to full precision, as `twice` is.
static inline uint32_t flushed_result(const step *s, float value, float twice) {
  bool is_tiny = (__builtin_fabsf(value) < 0x1p-126F) |
                 ((__builtin_fabsf(value) == 0x1p-126F) & (__builtin_fabsf(twice) < 0x1p-125F));
  return single_result(s, is_tiny ? zero_like(value) : value);
}

static inline uint32_t flushed_fma(const step *s, float a, float b, float c) {
  return flushed_result(s, __builtin_fmaf(a, b, c), __builtin_fmaf(2 * a, b, 2 * c));
}

// The sum in double, and what that lacks, say on which side of the nearest value the truth lies.
static inline uint32_t fma_rounded_down(const step *s, float a, float b, float c) {
  float nearest = -__builtin_fmaf(-a, b, -c); // an exact zero takes this sign
  double product = (double)a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  bool is_above = (sum < nearest) | ((sum == nearest) & (error < 0));
  uint32_t bits = raw_bits(nearest), below = bits >> 31 ? bits + 1 : bits - 1;
  return single_result(s, is_above ? single_of(below) : nearest);
}

// A NaN loses, and -0 is less than 0.
#define IS_EXTREME(a, b, a_is_negative, greatest)                                                  \
  (((b) != (b)) | (((a) == (a)) & ((((a) < (b)) | (((a) == (b)) & (a_is_negative))) != (greatest))))

static inline uint32_t extreme_single(const step *s, float a, float b, bool greatest) {
  return single_result(s, IS_EXTREME(a, b, (int32_t)raw_bits(a) < 0, greatest) ? a : b);
}

static inline uint64_t extreme_double(uint64_t a, uint64_t b, bool greatest) {
  double x = double_of(a), y = double_of(b);
  return IS_EXTREME(x, y, (int64_t)a < 0, greatest) & ((x == x) | (y == y)) ? a : b;
}

// By `shift`, from 1: to the nearest, towards zero, down or up.
#define WHOLE(s, value, suffix)                                                                    \
  ((s)->shift == 1   ? __builtin_rint##suffix(value)                                               \
   : (s)->shift == 2 ? __builtin_trunc##suffix(value)                                              \
   : (s)->shift == 3 ? __builtin_floor##suffix(value)                                              \
   : (s)->shift == 4 ? __builtin_ceil##suffix(value)                                               \
                     : (value))

static inline uint32_t rounded_single(const step *s, float value) {
  value = WHOLE(s, value, f);
  return single_result(s, !s->saturate ? value : value > 1 ? 1 : value > 0 ? value : 0);
}

static inline uint64_t word_from_real(const step *s, double value, uint32_t for_nan) {
  double least = s->sign ? -0x1p31 : 0, most = s->sign ? 0x1p31 - 1 : 0x1p32 - 1;
  double clamped = value > most ? most : value >= least ? value : least;
  uint32_t word = s->sign ? (uint32_t)(int32_t)clamped : (uint32_t)clamped;
  return widen(s, value == value ? word : for_nan);
}

// The same in single precision, of which a vector holds twice as much.
static inline uint64_t word_from_float(const step *s, float value) {
  if (!s->sign) return word_from_real(s, value, 0);
  int32_t word = (int32_t)(__builtin_fabsf(value) < 0x1p31F ? value : 0);
  return widen(s, value >= 0x1p31F ? 0x7fffffff : value <= -0x1p31F ? 0x80000000 : (uint32_t)word);
}

#define IS_KNOWN_AS(s, set) (__builtin_constant_p((s)->outcomes) && ((s)->outcomes & 7) == (set))
#define COMPARE(s, a, b)                                                                           \
  (IS_KNOWN_AS(s, LESS | EQUAL) ? (a) <= (b)                                                       \
   : IS_KNOWN_AS(s, GREATER | EQUAL)                                                               \
       ? (a) >= (b)                                                                                \
       : ((s)->outcomes & LESS && (a) < (b)) | ((s)->outcomes & EQUAL && (a) == (b)) |             \
             ((s)->outcomes & GREATER && (a) > (b)))

// Values of the step's type, in their order as signed numbers.
static inline int32_t short_rank(const step *s, uint64_t value) {
  return (int32_t)((uint32_t)widen(s, value) ^ (s->sign ? 0 : 0x80000000));
}

static inline int64_t long_rank(const step *s, uint64_t value) {
  return (int64_t)(value ^ (s->sign ? 0 : (uint64_t)1 << 63));
}

static inline bool is_less(const step *s, uint64_t a, uint64_t b) {
  return s->bytes < 8 ? short_rank(s, a) < short_rank(s, b) : long_rank(s, a) < long_rank(s, b);
}

static inline uint64_t singles_compare(const step *s, float a, float b) {
  return COMPARE(s, a, b) | (s->outcomes & UNORDERED && __builtin_isunordered(a, b));
}

static inline uint64_t doubles_compare(const step *s, double a, double b) {
  return COMPARE(s, a, b) | (s->outcomes & UNORDERED && __builtin_isunordered(a, b));
}

// A shuffle's lane, or -1 if it is out of range. `kind` counts up, down, bfly and idx from 0.
static inline int shuffle_source(int kind, int self, uint32_t selector, uint32_t bounds) {
  int by = (int)(selector & 31), segment = (int)(bounds >> 8 & 31);
  int first = self & segment, last = first | ((int)(bounds & 31) & ~segment);
  int from = kind == 0   ? self - by
             : kind == 1 ? self + by
             : kind == 2 ? self ^ by
                         : first | (by & ~segment);
  return (kind == 0 ? from >= last : from <= last) ? from : -1;
}

typedef unsigned __int128 uint128;

static inline uint64_t high_half(const step *s, uint64_t a, uint64_t b) {
  if (s->bytes < 8) return widen(s, a) * widen(s, b) >> 8 * s->bytes;
  uint128 product = s->sign ? (uint128)((__int128)(int64_t)a * (int64_t)b) : (uint128)a * b;
  return (uint64_t)(product >> 64);
}

// PTX leaves division by zero to the machine, and a GPU gives all ones.
static inline uint64_t quotient_of(const step *s, uint64_t a, uint64_t b) {
  if (!b) return UINT64_MAX;
  if (s->bytes < 8) return (uint64_t)(int64_t)((double)(int64_t)a / (double)(int64_t)b); // exactly
  if (!s->sign) return a / b;
  return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static inline uint64_t remainder_of(const step *s, uint64_t a, uint64_t b) {
  return b ? a - quotient_of(s, a, b) * b : UINT64_MAX;
}

static inline uint64_t saturated(uint64_t value) {
  int64_t whole = (int64_t)value;
  return (uint64_t)(whole < INT32_MIN ? INT32_MIN : whole > INT32_MAX ? INT32_MAX : whole);
}

static inline uint64_t low_bits(uint64_t value, uint32_t count, bool is_signed) {
  uint64_t sign = (uint64_t)is_signed << (count - 1);
  return ((value & ((UINT64_C(1) << count) - 1)) ^ sign) - sign;
}

static inline uint32_t width_of(const step *s) {
  return 8u * s->bytes;
}

static inline uint64_t ones(uint64_t count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline uint64_t shifted_right(const step *s, uint64_t value, uint32_t count) {
  if (s->sign) return (uint64_t)((int64_t)widen(s, value) >> (count < 63 ? count : 63));
  return count < 64 ? (value & s->mask) >> count : 0;
}

// A count or a position is clamped to 32 if `saturate` is set, and else wraps.
static inline uint32_t limited(const step *s, uint64_t count) {
  return s->saturate ? ((uint32_t)count < 32 ? (uint32_t)count : 32) : count & 31;
}

static inline uint64_t joined(uint64_t low, uint64_t high) {
  return high << 32 | (uint32_t)low;
}

static inline uint64_t field_of(const step *s, uint64_t value, uint32_t place, uint32_t length) {
  uint64_t field = shifted_right(s, value, place) & ones(length);
  return s->sign && length && length < 64 && field >> (length - 1) ? field | ~ones(length) : field;
}

static inline uint64_t with_field(uint64_t field, uint64_t into, uint32_t place, uint32_t length) {
  if (place >= 64) return into;
  uint64_t mask = ones(length) << place;
  return (into & ~mask) | (field << place & mask);
}

static inline uint32_t bit_length(uint64_t value) {
  return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

static inline uint32_t leading_bit(const step *s, uint64_t value) {
  uint32_t length = bit_length((value & s->sign ? ~value : value) & s->mask);
  return length && s->gives_shift ? width_of(s) - length : length - 1;
}

static inline uint64_t reversed(uint64_t value) {
  value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
  value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
  value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(value);
}

static inline uint64_t permuted(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    uint64_t byte = bytes >> 8 * (selectors & 7) & 0xff;
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

static inline uint64_t looked_up(uint64_t a, uint64_t b, uint64_t c, uint64_t truth_table) {
  uint64_t result = 0;
  for (int i = 0; i < 8; i++)
    if (truth_table >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  return result;
}

static inline uint32_t nth_set_bit(uint32_t mask, uint32_t base, int64_t n) {
  if (!n) return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
  int direction = n > 0 ? 1 : -1;
  for (uint32_t at = base; at < 32; at += (uint32_t)direction)
    if (mask >> at & 1 && !(n -= direction)) return at;
  return UINT32_MAX;
}
