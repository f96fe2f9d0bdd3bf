// Floating-point formats. A double holds any value of any of them exactly.
#pragma once
#include "runtime/device/cpu/interpreter/machine/meanings.h"

// The type of each half of f16x2 and bf16x2; any other type is its own.
ptx_type real_element(ptx_type type);
bool is_real(ptx_type type);

// With `flush`, a subnormal value is read as a zero of its sign.
double real_read(ptx_type type, uint64_t bits, bool flush);

// Rounds to the step's type, and applies its ftz, sat and relu. The host's rounding mode must be
// the step's, as it is under real_each.
uint64_t real_write(const step *s, double value);

// A NaN of a type narrower than double, with the sign and the leading payload of the one given.
uint64_t real_write_nan(ptx_type type, double nan);

// An action that applies the step's scalar action for each thread, and to each half of a pair.
void real_each(warp *w, const step *s);
