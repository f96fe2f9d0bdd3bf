#include "runtime/device/cpu/interpreter/machine/real.h"
#include <fenv.h>
#include <math.h>

typedef struct {
  int exponent_bits, fraction_bits;
} format;

static format format_of(ptx_type type) {
  return type == PTX_F16 ? (format){5, 10} : type == PTX_BF16 ? (format){8, 7} : (format){8, 10};
}

static int least_exponent(format f) {
  return 2 - (1 << (f.exponent_bits - 1));
}

ptx_type real_element(ptx_type type) {
  return type == PTX_F16X2 ? PTX_F16 : type == PTX_BF16X2 ? PTX_BF16 : type;
}

bool is_real(ptx_type type) {
  return ptx_type_family(real_element(type)) == PTX_FLOATING;
}

static double half_value(uint64_t bits) {
  int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
  double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                : exponent == 0 ? fraction * 0x1p-24
                                : (1024 + fraction) * 0x1p-25 * (1 << exponent);
  return bits & 0x8000 ? -size : size;
}

static double flushed(ptx_type type, double value) {
  double least = type == PTX_F64 ? 0x1p-1022 : type == PTX_F16 ? 0x1p-14 : 0x1p-126;
  return fabs(value) < least ? copysign(0, value) : value;
}

double real_read(ptx_type type, uint64_t bits, bool flush) {
  double value = type == PTX_F64    ? double_of(bits)
                 : type == PTX_F16  ? half_value(bits)
                 : type == PTX_BF16 ? single_of(bits << 16)
                                    : single_of(bits);
  return flush ? flushed(type, value) : value;
}

static bool rounds_up(ptx_modifier rounding, bool negative, double rest, bool odd) {
  switch (rounding) {
  case PTX_MOD_RZ: return false;
  case PTX_MOD_RM: return negative && rest > 0;
  case PTX_MOD_RP: return !negative && rest > 0;
  case PTX_MOD_RNA: return rest >= 0.5;
  default: return rest > 0.5 || (rest == 0.5 && odd);
  }
}

// For the formats that the host lacks. A carry out of the fraction lands in the exponent.
static uint64_t narrowed(format f, double value, ptx_modifier rounding, bool stays_finite) {
  uint64_t sign = UINT64_C(1) << (f.exponent_bits + f.fraction_bits);
  uint64_t infinity = sign - (UINT64_C(1) << f.fraction_bits), size = infinity;
  if (isnan(value)) return sign - 1;
  bool negative = signbit(value);
  if (!isinf(value)) {
    int exponent =
        value != 0 && ilogb(value) > least_exponent(f) ? ilogb(value) : least_exponent(f);
    double units = ldexp(fabs(value), f.fraction_bits - exponent), whole = floor(units);
    size = ((uint64_t)(exponent - least_exponent(f)) << f.fraction_bits) + (uint64_t)whole;
    size += rounds_up(rounding, negative, units - whole, size & 1);
    stays_finite |= !rounds_up(rounding, negative, 0.75, false);
  }
  if (size >= infinity) size = infinity - stays_finite;
  return size | (negative ? sign : 0);
}

static uint64_t rounded(const step *s, ptx_type type, double value) {
  if (type == PTX_F32) return bits_of_single((float)value);
  uint64_t bits =
      narrowed(format_of(type), value, s->rounding, ptx_has(s->origin, PTX_MOD_SATFINITE));
  return type == PTX_TF32 ? bits << 13 : bits;
}

uint64_t real_write(const step *s, double value) {
  ptx_type type = real_element(s->type);
  if (s->saturate) value = value > 1 ? 1 : value > 0 ? value : 0;
  if (s->relu && value <= 0) value = 0;
  if (type == PTX_F64) return bits_of_double(value);
  // A result is flushed if it would be too small even when rounded to the type's full precision.
  if (s->flush && flushed(type, value) == 0 &&
      flushed(type, real_read(type, rounded(s, type, 2 * value), false) / 2) == 0)
    value = copysign(0, value);
  return rounded(s, type, value);
}

uint64_t real_write_nan(ptx_type type, double nan) {
  format f = type == PTX_F32 ? (format){8, 23} : format_of(type);
  uint64_t bits = bits_of_double(nan), sign = UINT64_C(1) << (f.exponent_bits + f.fraction_bits);
  uint64_t quiet_nan = sign - (UINT64_C(1) << (f.fraction_bits - 1));
  bits = (bits >> 63) * sign | quiet_nan | (bits >> (52 - f.fraction_bits) & (sign - 1));
  return type == PTX_TF32 ? bits << 13 : bits;
}

static int host_rounding(ptx_modifier rounding) {
  return rounding == PTX_MOD_RZ   ? FE_TOWARDZERO
         : rounding == PTX_MOD_RM ? FE_DOWNWARD
         : rounding == PTX_MOD_RP ? FE_UPWARD
                                  : FE_TONEAREST;
}

// The arithmetic is behind a pointer, so the compiler cannot move it across a change of mode.
void real_each(warp *w, const step *s) {
  const uint64_t *a = row_at(w, s->in[0]), *b = row_at(w, s->in[1]), *c = row_at(w, s->in[2]);
  uint64_t *results = row_at(w, s->out[0]);
  int mode = host_rounding(s->rounding);
  if (mode != FE_TONEAREST) fesetround(mode);
  EACH_THREAD (t, w->mask) {
    uint64_t result = s->scalar(s, a[t], b[t], c[t]);
    if (s->count == 2) result |= s->scalar(s, a[t] >> 16, b[t] >> 16, c[t] >> 16) << 16;
    results[t] = result;
  }
  if (mode != FE_TONEAREST) fesetround(FE_TONEAREST);
}
