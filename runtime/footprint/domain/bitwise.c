// And, or and exclusive or on forms. With a constant operand they are sums of quotients.
#include "runtime/footprint/domain/integer.h"

enum { MAX_MASK_RUNS = 3 };

// An operand, read as signed.
typedef struct {
  form exact;
  interval range;
  uint64_t possible; // the bits that may be set
} bit_pattern;

static int bits_needed(wide nonnegative) {
  return nonnegative ? 64 - __builtin_clzll((uint64_t)nonnegative) : 0;
}

static bit_pattern pattern_of(facts *known, const form *a, int bits) {
  bit_pattern made = {.exact = integer_read(known, a, (integer_type){bits, true})};
  made.range = interval_meet(integer_range(known, &made.exact), type_range(bits, true));
  if (is_empty(made.range)) made.range = exactly(0);
  if (is_point(made.range)) made.exact = form_constant(made.range.low);
  uint64_t common = (uint64_t)form_gcd(&made.exact), fixed = (common & -common) - 1;
  made.possible = ~fixed | (uint64_t)made.exact.constant;
  if (made.range.low >= 0) made.possible &= (uint64_t)(two_to(bits_needed(made.range.high)) - 1);
  return made;
}

// The bits of `a` from `low` up to but excluding `high`, in place. 64 means all the rest.
static bool bit_field(facts *known, const form *a, int low, int high, form *field) {
  if (low > FORM_FACTOR_BITS || (high < 64 && high - low > FORM_FACTOR_BITS)) return false;
  *field = integer_quotient(known, a, two_to(low));
  if (high < 64) {
    form above = integer_quotient(known, field, two_to(high - low));
    if (!form_combine(field, field, 1, &above, -(INT64_C(1) << (high - low)), FORM_EXACT))
      return false;
  }
  return form_scale(field, field, INT64_C(1) << low, FORM_EXACT);
}

static bool mask_exactly(facts *known, const bit_pattern *a, uint64_t mask, form *sum) {
  *sum = a->exact;
  if (!(a->possible & ~mask)) return true;
  if (a->range.low >= 0) mask &= (uint64_t)(two_to(bits_needed(a->range.high)) - 1);
  if (__builtin_popcountll(mask & ~(mask << 1)) > MAX_MASK_RUNS) return false;
  *sum = form_constant(0);
  while (mask & a->possible) {
    int low = __builtin_ctzll(mask);
    mask += mask & -mask; // clears the lowest run, and sets the bit above it
    int high = mask ? __builtin_ctzll(mask) : 64;
    mask &= mask - 1;
    form field;
    if (!bit_field(known, &a->exact, low, high, &field) ||
        !form_combine(sum, sum, 1, &field, 1, FORM_EXACT))
      return false;
  }
  return true;
}

// a & b, as a signed number. At most one of them is a constant, and that is b.
static form common_bits(facts *known, const bit_pattern *a, const bit_pattern *b, int bits) {
  uint64_t possible = a->possible & b->possible;
  form masked;
  if (!possible) return form_constant(0);
  if (!a->exact.count) return form_constant((int64_t)possible);
  if (!b->exact.count && mask_exactly(known, a, b->possible, &masked)) return masked;
  interval range = type_range(bits, true);
  if ((int64_t)possible >= 0) range = (interval){0, possible};
  if (a->range.low >= 0) range.high = wide_min(range.high, a->range.high);
  if (b->range.low >= 0) range.high = wide_min(range.high, b->range.high);
  return integer_between(known, range, (int64_t)(possible & -possible),
                         is_loose(known, &a->exact) || is_loose(known, &b->exact));
}

// Puts a constant second; otherwise, the one that has only low bits.
static void read_operands(facts *known, const form *a, const form *b, int bits,
                          bit_pattern out[2]) {
  bit_pattern left = pattern_of(known, a, bits), right = pattern_of(known, b, bits);
  bool swap = right.exact.count && (!left.exact.count || left.possible < right.possible);
  out[swap] = left;
  out[!swap] = right;
}

form integer_and(facts *known, const form *a, const form *b, integer_type type) {
  bit_pattern operands[2];
  read_operands(known, a, b, type.bits, operands);
  return common_bits(known, &operands[0], &operands[1], type.bits);
}

// a + b - times * (a & b), which is `or` for 1 and `xor` for 2.
static form merge_bits(facts *known, const form *a, const form *b, int bits, int times) {
  bit_pattern operands[2];
  read_operands(known, a, b, bits, operands);
  const bit_pattern *large = &operands[0], *small = &operands[1];
  if (times == 2 && !small->exact.count && small->exact.constant == -1)
    return integer_add(known, &small->exact, &large->exact, -1, bits);
  if (!small->exact.count || !(large->possible & small->possible)) {
    form sum = integer_add(known, &large->exact, &small->exact, 1, bits);
    form both = common_bits(known, large, small, bits);
    return integer_add(known, &sum, &both, -times, bits);
  }
  if (small->range.low < 0) return integer_unknown(known, bits);
  wide period = two_to(bits_needed(small->range.high));
  form above = integer_quotient(known, &large->exact, period);
  form below = integer_between(known, (interval){0, period - 1}, 1,
                               is_loose(known, a) || is_loose(known, b));
  return integer_add(known, &below, &above, wrapped(period, bits), bits);
}

form integer_or(facts *known, const form *a, const form *b, integer_type type) {
  return merge_bits(known, a, b, type.bits, 1);
}

form integer_xor(facts *known, const form *a, const form *b, integer_type type) {
  return merge_bits(known, a, b, type.bits, 2);
}
