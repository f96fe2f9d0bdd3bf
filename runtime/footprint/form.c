#include "runtime/footprint/form.h"

void form_append(form *a, symbol_id symbol, int64_t factor) {
  if (!factor) return;
  a->symbols[a->count] = symbol;
  a->factors[a->count++] = factor;
}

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

bool form_combine(form *out, const form *a, int64_t a_times, const form *b, int64_t b_times,
                  int bits) {
  form sum = form_constant(0);
  if (!combine_constants(&sum.constant, a->constant, a_times, b->constant, b_times, bits))
    return false;
  for (int i = 0, j = 0; i < a->count || j < b->count;) {
    bool from_a = j == b->count || (i < a->count && a->symbols[i] <= b->symbols[j]);
    symbol_id symbol = from_a ? a->symbols[i] : b->symbols[j];
    wide factor = from_a ? (wide)a->factors[i++] * a_times : 0;
    if (j < b->count && b->symbols[j] == symbol) factor += (wide)b->factors[j++] * b_times;
    if (bits != FORM_EXACT) factor = wrapped(factor, bits);
    if (!factor) continue;
    if (sum.count == FORM_MAX_TERMS || wide_abs(factor) > two_to(FORM_FACTOR_BITS)) return false;
    form_append(&sum, symbol, (int64_t)factor);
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

int64_t form_factor(const form *a, symbol_id symbol) {
  for (int i = 0; i < a->count; i++)
    if (a->symbols[i] == symbol) return a->factors[i];
  return 0;
}

int64_t form_gcd(const form *a) {
  int64_t common = 0;
  for (int i = a->count - 1; i >= 0 && common != 1; i--) common = gcd(a->factors[i], common);
  return common;
}

bool form_same_terms(const form *a, const form *b) {
  if (a->count != b->count) return false;
  for (int i = 0; i < a->count; i++)
    if (a->symbols[i] != b->symbols[i] || a->factors[i] != b->factors[i]) return false;
  return true;
}

bool form_equal(const form *a, const form *b) {
  return a->constant == b->constant && form_same_terms(a, b);
}

int64_t form_multiple(const form *whole, const form *part) {
  if (!part->count || part->count > whole->count) return 0;
  int64_t times = form_factor(whole, form_newest(part)) / part->factors[part->count - 1];
  for (int i = 0; times && i < part->count; i++)
    if (form_factor(whole, part->symbols[i]) != (wide)times * part->factors[i]) return 0;
  return times;
}
