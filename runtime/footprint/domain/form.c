#include "runtime/footprint/domain/form.h"

static bool combine_constants(wide *out, wide a, int64_t a_times, wide b, int64_t b_times,
                              int bits) {
  if (bits != FORM_EXACT) {
    *out = wrapped((uint64_t)a * (uint64_t)a_times + (uint64_t)b * (uint64_t)b_times, bits);
    return true;
  }
  if (a == (int64_t)a && b == (int64_t)b && a_times != INT64_MIN) {
    *out = (wide)(int64_t)a * a_times + (wide)(int64_t)b * b_times;
    return wide_abs(*out) <= two_to(100);
  }
  if (!can_scale(exactly(a), a_times) || !can_scale(exactly(b), b_times)) return false;
  *out = a * a_times + b * b_times;
  return wide_abs(*out) <= two_to(100);
}

static bool is_factor(int64_t a) {
  return (uint64_t)a + (UINT64_C(1) << FORM_FACTOR_BITS) <= UINT64_C(2) << FORM_FACTOR_BITS;
}

// a * a_times + b * b_times, modulo 2^bits unless that is FORM_EXACT.
static bool combine_factors(int64_t *out, int64_t a, int64_t a_times, int64_t b, int64_t b_times,
                            int bits) {
  if (bits != FORM_EXACT) {
    *out = wrapped((uint64_t)a * (uint64_t)a_times + (uint64_t)b * (uint64_t)b_times, bits);
    return is_factor(*out);
  }
  wide sum = (wide)a * a_times + (wide)b * b_times;
  *out = (int64_t)sum;
  return *out == sum && is_factor(*out);
}

bool form_combine(form *out, const form *a, int64_t a_times, const form *b, int64_t b_times,
                  int bits) {
  form sum = form_constant(0);
  if (!combine_constants(&sum.constant, a->constant, a_times, b->constant, b_times, bits))
    return false;
  for (int i = 0, j = 0; i < a->count || j < b->count;) {
    symbol_id in_a = i < a->count ? a->symbols[i] : UINT32_MAX;
    symbol_id in_b = j < b->count ? b->symbols[j] : UINT32_MAX;
    int64_t of_a = in_a <= in_b ? a->factors[i++] : 0, of_b = in_b <= in_a ? b->factors[j++] : 0;
    int64_t factor;
    if (!combine_factors(&factor, of_a, a_times, of_b, b_times, bits) ||
        (factor && sum.count == FORM_MAX_TERMS))
      return false;
    form_append(&sum, in_a < in_b ? in_a : in_b, factor);
  }
  *out = sum;
  return true;
}

bool form_scale(form *out, const form *a, int64_t times, int bits) {
  form zero = form_constant(0);
  return form_combine(out, a, times, &zero, 0, bits);
}

bool form_substitute(form *out, const form *a, symbol_id symbol, const form *by, int bits) {
  form rest = form_constant(a->constant);
  for (int i = 0; i < a->count; i++)
    if (a->symbols[i] != symbol) form_append(&rest, a->symbols[i], a->factors[i]);
  return form_combine(out, &rest, 1, by, form_factor(a, symbol), bits);
}

form form_wrapped(const form *a, int bits) {
  form result = form_constant(wrapped(a->constant, bits));
  for (int i = 0; i < a->count; i++)
    form_append(&result, a->symbols[i], wrapped(a->factors[i], bits));
  return result;
}

int64_t form_gcd(const form *a) {
  int64_t common = 0;
  for (int i = a->count - 1; i >= 0 && common != 1; i--) common = gcd(a->factors[i], common);
  return common;
}

bool form_equal(const form *a, const form *b) {
  return a->constant == b->constant && form_same_terms(a, b);
}

int64_t form_multiple(const form *whole, const form *part) {
  if (!part->count || part->count > whole->count) return 0;
  int64_t times = form_factor(whole, form_newest(part)), lead = part->factors[part->count - 1];
  if (lead != 1) times /= lead;
  for (int i = 0; times && i < part->count; i++)
    if (form_factor(whole, part->symbols[i]) != (wide)times * part->factors[i]) return 0;
  return times;
}
