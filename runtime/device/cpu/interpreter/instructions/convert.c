// cvt, between any two numeric types.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/cpu/interpreter/machine/real.h"
#include <math.h>

static double whole_number(ptx_modifier rounding, double value) {
  switch (rounding) {
  case PTX_MOD_RNI: return nearbyint(value);
  case PTX_MOD_RZI: return trunc(value);
  case PTX_MOD_RMI: return floor(value);
  case PTX_MOD_RPI: return ceil(value);
  default: return value;
  }
}

// ftz concerns only f32, on either side.
static double read_source(const step *s, uint64_t bits) {
  bool flush = s->source_type == PTX_F32 && ptx_has(s->origin, PTX_MOD_FTZ);
  return whole_number(s->rounding, real_read(s->source_type, bits, flush));
}

static uint64_t real_from_real(const step *s, uint64_t a, uint64_t b, uint64_t c) {
  (void)c;
  double value = read_source(s, a);
  // Most conversions give the one canonical NaN.
  bool keeps_payload =
      s->source_type == PTX_F64 || s->source_type == PTX_BF16 || s->type == PTX_TF32;
  if (isnan(value) && keeps_payload && s->type != PTX_F64 && !s->saturate)
    return real_write_nan(s->type, value);
  uint64_t first = real_write(s, value);
  return s->type == real_element(s->type) ? first : first << 16 | real_write(s, read_source(s, b));
}

static uint64_t integer_from_real(const step *s, uint64_t a, uint64_t b, uint64_t c) {
  (void)b, (void)c;
  double value = read_source(s, a);
  uint64_t top_bit = s->mask / 2 + 1;
  if (isnan(value)) return s->source_type == PTX_F64 || s->bytes == 8 ? widen(s, top_bit) : 0;
  if (value >= (double)top_bit * (s->sign ? 1 : 2)) return s->mask - s->sign;
  if (value <= -(double)s->sign) return -s->sign;
  return s->sign ? (uint64_t)(int64_t)value : (uint64_t)value;
}

// These two are given their source already widened.
static uint64_t real_from_integer(const step *s, uint64_t a, uint64_t b, uint64_t c) {
  (void)b, (void)c;
  bool negative = ptx_type_family(s->source_type) == PTX_SIGNED && (int64_t)a < 0;
  if (s->type == PTX_F64) return real_write(s, negative ? (double)(int64_t)a : (double)a);
  // Bits that a double would round away are folded into one, so that there is a single rounding.
  uint64_t size = negative ? -a : a;
  if (size >> 53 && size & 0x7ff) size = (size & ~UINT64_C(0x7ff)) | 0x800;
  double value = size ? (double)size : 0;
  return real_write(s, negative ? -value : value);
}

static uint64_t saturated_integer(const step *s, uint64_t a, uint64_t b, uint64_t c) {
  (void)b, (void)c;
  if (ptx_type_family(s->source_type) == PTX_SIGNED && (int64_t)a < 0)
    return -a > s->sign ? -s->sign : a;
  return lesser(a, s->mask - s->sign);
}

// The common conversions have loops of their own, which take their rounding from `shift`.
static step_action *common_action(step *s) {
  ptx_type to = s->type, from = s->source_type;
  bool is_whole = s->rounding >= PTX_MOD_RNI, is_single = from == PTX_F32;
  if (s->relu || (is_real(to) && to != PTX_F32 && to != PTX_F64)) return NULL;
  if (from != PTX_F32 && from != PTX_F64) {
    if (is_real(from) || !is_real(to) || s->saturate || s->rounding > PTX_MOD_RN) return NULL;
    s->shift = ptx_type_bytes(from) == 8;
    if (ptx_type_family(from) == PTX_SIGNED)
      return to == PTX_F32 ? do_single_from_signed : do_double_from_signed;
    return to == PTX_F32 ? do_single_from_unsigned : do_double_from_unsigned;
  }
  s->shift = is_whole ? 1 + s->rounding - PTX_MOD_RNI : 0;
  if (is_single) s->flush = ptx_has(s->origin, PTX_MOD_FTZ);
  if (!is_real(to))
    return s->bytes != 4 ? NULL : is_single ? do_word_from_single : do_word_from_double;
  if (to == PTX_F32 && is_single) return do_round_single;
  if (s->saturate) return NULL;
  if (to == PTX_F64) return is_single ? do_double_from_single : do_round_double;
  return s->flush || s->rounding != PTX_MOD_RN ? NULL : do_single_from_double;
}

static void emit_conversion(decoder *d, scalar_action *action, row_id a, row_id b) {
  step *s = emit(d, real_each, d->type, output(d), a, b);
  s->scalar = action;
  s->source_type = d->instruction->types[1];
  s->rounding = d->instruction->rounding;
  s->flush = take(d, PTX_MOD_FTZ) && d->type == PTX_F32;
  s->saturate = take(d, PTX_MOD_SAT);
  s->relu = take(d, PTX_MOD_RELU);
  take(d, PTX_MOD_SATFINITE);
  take(d, s->rounding);
  step common = *s;
  if ((common.run = common_action(&common))) *s = common;
}

void decode_convert(decoder *d) {
  ptx_type to = d->type, from = d->instruction->types[1];
  bool makes_pair = to != real_element(to);
  expect_operands(d, 2 + makes_pair);
  require(d, from && from != PTX_B128 && ptx_type_family(from) != PTX_PACKED);
  row_id a = input(d, 1, from);
  if (is_real(from)) {
    emit_conversion(d, is_real(to) ? real_from_real : integer_from_real, a,
                    makes_pair ? input(d, 2, from) : 0);
    return;
  }
  if (!is_real(to) && !ptx_has(d->instruction, PTX_MOD_SAT)) {
    // The register may be wider than the destination's type, and is then filled by that type's
    // sign.
    bool widens = ptx_type_bytes(to) > ptx_type_bytes(from);
    emit_widen(d, widens ? from : to, output(d), a);
    if (widens && ptx_type_bytes(to) < 8) emit_widen(d, to, output(d), output(d));
    return;
  }
  row_id whole = temporary_row(d);
  emit_widen(d, from, whole, a);
  emit_conversion(d, is_real(to) ? real_from_integer : saturated_integer, whole, 0);
}
