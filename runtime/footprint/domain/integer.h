// Machine arithmetic on forms. Operands and results are what registers hold, which is to say forms
// modulo 2^bits, unless they are called exact. What a form cannot express becomes a new symbol
// whose range contains every possible result.
#pragma once
#include "runtime/footprint/domain/facts.h"

typedef struct {
  int bits; // from 1 to 64
  bool is_signed;
} integer_type;

// Any multiple of `step` in a range; any 64-bit value at all if the range is wider than that.
form integer_between(facts *known, interval range, int64_t step, bool loose);
form integer_unknown(facts *known, int bits);

// Like range_of, but never empty.
interval integer_range(const facts *known, const form *exact);

// The exact value of a register. integer_fits gives it only where no symbol need be made.
form integer_read(facts *known, const form *a, integer_type type);
bool integer_fits(const facts *known, const form *a, integer_type type, form *exact);

// Exact, and rounded down. The divisor is positive, and the dividend within 2^64 of zero.
form integer_quotient(facts *known, const form *exact, wide divisor);

// a + b * times
form integer_add(facts *known, const form *a, const form *b, int64_t times, int bits);
form integer_times(facts *known, const form *a, int64_t times, int bits);

typedef form integer_operation(facts *known, const form *a, const form *b, integer_type type);

// Shift counts are unsigned 32-bit numbers, and clamp as in PTX.
integer_operation integer_multiply, integer_multiply_high, integer_divide, integer_remainder;
integer_operation integer_shift_left, integer_shift_right, integer_and, integer_or, integer_xor;

// A form that covers `a` on one path and `b` on another.
form integer_join(facts *a_known, const form *a, facts *b_known, const form *b, int bits);
