// Floating-point arithmetic. What IEEE 754 defines is exact in every bit. The .approx and .full
// instructions give the correctly rounded result, from which a GPU's may differ in its last bits.
//
// Narrow types are computed in double and rounded again, which changes no sum, product, quotient
// or square root.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/cpu/interpreter/machine/real.h"
#include <math.h>

// Rounds to odd, so that the rounding to a half type that follows is as if the only one.
static double half_fma(double a, double b, double c) {
  double product = a * b, sum = product + c, part = sum - product;
  double error = (product - (sum - part)) + (c - part);
  if (!isfinite(sum) || error == 0 || bits_of_double(sum) & 1) return sum;
  return nextafter(sum, error > 0 ? INFINITY : -INFINITY);
}

static double fused(const step *s, double a, double b, double c) {
  if (s->type == PTX_F64) return fma(a, b, c);
  if (s->type != PTX_F32) return half_fma(a, b, c);
  float result = fmaf((float)a, (float)b, (float)c);
  // Whether the least normal number is flushed depends on what was rounded to it.
  return s->flush && fabsf(result) == 0x1p-126f ? fma(a, b, c) : result;
}

static double extreme(const step *s, double a, double b, bool greatest) {
  if (isnan(a) || isnan(b)) return ptx_has(s->origin, PTX_MOD_KEEP_NAN) ? NAN : isnan(a) ? b : a;
  bool a_is_less = a < b || (a == b && signbit(a));
  return a_is_less != greatest ? a : b;
}

static double evaluate(const step *s, double a, double b, double c) {
  switch (s->opcode) {
  case PTX_OP_ADD: return a + b;
  case PTX_OP_SUB: return a - b;
  case PTX_OP_MUL: return a * b;
  case PTX_OP_DIV: return a / b;
  case PTX_OP_MIN: return extreme(s, a, b, false);
  case PTX_OP_MAX: return extreme(s, a, b, true);
  case PTX_OP_ABS: return fabs(a);
  case PTX_OP_NEG: return -a;
  case PTX_OP_RCP: return 1 / a;
  case PTX_OP_SQRT: return sqrt(a);
  case PTX_OP_RSQRT: return 1 / sqrt(a);
  case PTX_OP_SIN: return sin(a);
  case PTX_OP_COS: return cos(a);
  case PTX_OP_LG2: return log2(a);
  case PTX_OP_EX2: return exp2(a);
  case PTX_OP_TANH: return tanh(a);
  default: return fused(s, a, b, c);
  }
}

static uint64_t compute(const step *s, uint64_t a, uint64_t b, uint64_t c) {
  ptx_type type = real_element(s->type);
  return real_write(s, evaluate(s, real_read(type, a, s->flush), real_read(type, b, s->flush),
                                real_read(type, c, s->flush)));
}

// rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 read and write only the upper word.
static uint64_t compute_upper_word(const step *s, uint64_t a, uint64_t b, uint64_t c) {
  uint64_t upper = ~(uint64_t)UINT32_MAX;
  double result = real_read(PTX_F64, compute(s, a & upper, b, c), true);
  return (isnan(result) ? INT64_MAX : bits_of_double(result)) & upper;
}

static uint64_t classify(const step *s, uint64_t a, uint64_t b, uint64_t c) {
  (void)b, (void)c;
  double value = real_read(s->type, a, false);
  bool subnormal = value != 0 && real_read(s->type, a, true) == 0;
  switch (s->mode) {
  case PTX_MOD_FINITE: return isfinite(value) != 0;
  case PTX_MOD_INFINITE: return isinf(value) != 0;
  case PTX_MOD_NUMBER: return !isnan(value);
  case PTX_MOD_NOTANUMBER: return isnan(value) != 0;
  case PTX_MOD_NORMAL: return isfinite(value) && !subnormal;
  default: return subnormal;
  }
}

#ifdef __x86_64__
// Without these, each thread's fma is a call into the C library.
__attribute__((target("avx2,fma"))) static step_action quickly_fuse_singles, quickly_fuse_doubles;
ROW_ACTION(quickly_fuse_singles, bits_of_single(fmaf(single_of(a), single_of(b), single_of(c))))
ROW_ACTION(quickly_fuse_doubles, bits_of_double(fma(double_of(a), double_of(b), double_of(c))))

void use_host_fma(routine *code) {
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return;
  LIST_EACH (s, code->steps) {
    if (s->run == do_fuse_singles) s->run = quickly_fuse_singles;
    if (s->run == do_fuse_doubles) s->run = quickly_fuse_doubles;
  }
}
#else
void use_host_fma(routine *code) {
  (void)code;
}
#endif

// The common cases have loops of their own.
static step_action *common_action(const step *s) {
  static step_action *const actions[PTX_OPCODE_COUNT][3] = {
      [PTX_OP_ADD] = {do_add_singles, do_add_flushing, do_add_doubles},
      [PTX_OP_SUB] = {do_subtract_singles, do_subtract_flushing, do_subtract_doubles},
      [PTX_OP_MUL] = {do_multiply_singles, do_multiply_flushing, do_multiply_doubles},
      [PTX_OP_DIV] = {do_divide_singles, do_divide_flushing, do_divide_doubles},
      [PTX_OP_FMA] = {do_fuse_singles, do_fuse_flushing, do_fuse_doubles},
      [PTX_OP_RCP] = {do_invert_single, do_invert_flushing, do_invert_double},
      [PTX_OP_SQRT] = {do_root_of_single, do_root_of_single, do_root_of_double},
      [PTX_OP_NEG] = {do_negate_single, do_negate_single, do_negate_double},
      [PTX_OP_ABS] = {do_absolute_single, do_absolute_single, do_absolute_double},
      [PTX_OP_MIN] = {do_least_single, do_least_single, do_least_double},
      [PTX_OP_MAX] = {do_greatest_single, do_greatest_single, do_greatest_double},
  };
  if (s->saturate || s->relu || ptx_has(s->origin, PTX_MOD_KEEP_NAN)) return NULL;
  if (s->type == PTX_F64)
    return s->flush || s->rounding > PTX_MOD_RN ? NULL : actions[s->opcode][2];
  if (s->type != PTX_F32) return NULL;
  if (s->rounding == PTX_MOD_RM && s->opcode == PTX_OP_FMA && !s->flush)
    return do_fuse_singles_down;
  return s->rounding > PTX_MOD_RN ? NULL : actions[s->opcode][s->flush];
}

// Completes a step whose rows are set.
static void set_operation(decoder *d, step *s, ptx_opcode opcode) {
  s->opcode = opcode;
  s->count = d->type == real_element(d->type) ? 1 : 2;
  s->rounding = d->instruction->rounding;
  s->flush = take(d, PTX_MOD_FTZ);
  s->saturate = take(d, PTX_MOD_SAT);
  s->relu = take(d, PTX_MOD_RELU);
  s->scalar = d->type == PTX_F64 && s->flush ? compute_upper_word : compute;
  take_all(d, PTX_MOD_RN, PTX_MOD_RP);
  take_all(d, PTX_MOD_APPROX, PTX_MOD_KEEP_NAN);
  step_action *common = common_action(s);
  if (common) s->run = common;
}

static uint64_t sign_bits(ptx_type type) {
  return type == PTX_F64 ? UINT64_C(1) << 63 : type == PTX_F32 ? 0x80000000 : 0x80008000;
}

static row_id negated_if(decoder *d, bool negate, row_id value) {
  if (!negate) return value;
  row_id opposite = temporary_row(d);
  emit_xor(d, opposite, value, constant_row(d, sign_bits(d->type)));
  return opposite;
}

static void decode_fused_sum(decoder *d) {
  bool subtracts = d->instruction->opcode == PTX_OP_SUB, on_left = d->contraction.operand == 1;
  row_id factor =
      negated_if(d, d->contraction.negated != (subtracts && !on_left), factor_row(d, 0));
  row_id addend = negated_if(d, subtracts && on_left, input(d, on_left ? 2 : 1, d->type));
  step *s = emit(d, real_each, d->type, output(d), factor, factor_row(d, 1));
  s->in[2] = addend;
  set_operation(d, s, PTX_OP_FMA);
}

static void decode_test(decoder *d) {
  step *s = emit_plain(d, real_each, d->type, 1);
  s->scalar = classify;
  s->mode = PTX_MOD_FINITE;
  while (s->mode < PTX_MOD_SUBNORMAL && !ptx_has(d->instruction, s->mode)) s->mode++;
  require(d, take(d, s->mode));
}

static uint32_t input_count(ptx_opcode opcode) {
  switch (opcode) {
  case PTX_OP_FMA: return 3;
  case PTX_OP_ADD:
  case PTX_OP_SUB:
  case PTX_OP_MUL:
  case PTX_OP_DIV:
  case PTX_OP_MIN:
  case PTX_OP_MAX: return 2;
  default: return 1;
  }
}

void decode_floating(decoder *d) {
  ptx_opcode opcode = d->instruction->opcode == PTX_OP_MAD ? PTX_OP_FMA : d->instruction->opcode;
  require(d, is_real(d->type) && !d->instruction->types[1]);
  if (d->contraction.keeps_factors)
    for (uint32_t i = 0; i < 2; i++) emit_move(d, factor_row(d, i), input(d, i + 1, d->type));
  if (d->contraction.is_fused)
    decode_fused_sum(d);
  else if (opcode == PTX_OP_TESTP)
    decode_test(d);
  else if (opcode == PTX_OP_COPYSIGN)
    emit_plain(d, do_copy_sign, d->type, 2);
  else
    set_operation(d, emit_plain(d, real_each, d->type, input_count(opcode)), opcode);
}
