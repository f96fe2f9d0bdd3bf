// Integer arithmetic. One action serves every width and sign, by widening its inputs.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

typedef unsigned __int128 uint128;

static inline bool is_less(const step *s, uint64_t a, uint64_t b) {
  return ((a ^ s->sign) & s->mask) < ((b ^ s->sign) & s->mask);
}

static inline uint64_t high_half(const step *s, uint64_t a, uint64_t b) {
  if (s->bytes < 8) return widen(s, a) * widen(s, b) >> 8 * s->bytes;
  uint128 product = s->sign ? (uint128)((__int128)(int64_t)a * (int64_t)b) : (uint128)a * b;
  return (uint64_t)(product >> 64);
}

// PTX leaves division by zero to the machine, and a GPU gives all ones.
static inline uint64_t quotient_of(const step *s, uint64_t a, uint64_t b) {
  if (!b) return UINT64_MAX;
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

// dp4a has four products of bytes; dp2a has two of a half and a byte, from bit `shift` on.
static inline uint64_t dot_product(const step *s, uint64_t a, uint64_t b) {
  uint32_t width = 32 / s->count;
  uint64_t sum = 0;
  for (uint32_t i = 0; i < s->count; i++)
    sum += low_bits(a >> i * width, width, s->sign) *
           low_bits(b >> (8 * i + s->shift), 8, s->source_type == PTX_S32);
  return sum;
}

ROW_ACTION(add, a + b)
ROW_ACTION(subtract, a - b)
ROW_ACTION(add_saturating, saturated(widen(s, a) + widen(s, b)))
ROW_ACTION(subtract_saturating, saturated(widen(s, a) - widen(s, b)))
ROW_ACTION(negate, -a)
ROW_ACTION(absolute, (a & s->sign) ? -a : a)
ROW_ACTION(minimum, is_less(s, a, b) ? a : b)
ROW_ACTION(maximum, is_less(s, a, b) ? b : a)
ROW_ACTION(multiply_add, (a * b) + c)
ROW_ACTION(multiply_add_short, (uint64_t)(uint32_t)a *(uint32_t)b + c)
ROW_ACTION(multiply_add_wide, widen(s, a) * widen(s, b) + c)
ROW_ACTION(multiply_add_high, high_half(s, a, b) + c)
ROW_ACTION(multiply_add_24, (low_bits(a, 24, s->sign) * low_bits(b, 24, s->sign) >> s->shift) + c)
ROW_ACTION(divide, quotient_of(s, widen(s, a), widen(s, b)))
ROW_ACTION(divide_for_remainder, remainder_of(s, widen(s, a), widen(s, b)))
ROW_ACTION(add_distance, c + (is_less(s, a, b) ? b - a : a - b))
ROW_ACTION(add_dot_product, c + dot_product(s, a, b))
ROW_ACTION(extend, widen(s, a))

// The third input is the carry or the borrow that comes in; the second output, the one going out.
static void add_with_carry(warp *w, const step *s) {
  EACH_THREAD (t, w->mask) {
    uint128 a = row_at(w, s->in[0])[t] & s->mask, b = row_at(w, s->in[1])[t] & s->mask;
    uint128 carry = row_at(w, s->in[2])[t] & 1,
            total = s->subtracts ? a - b - carry : a + b + carry;
    row_at(w, s->out[0])[t] = (uint64_t)total;
    row_at(w, s->out[1])[t] = total > s->mask;
  }
}

void emit_add(decoder *d, row_id out, row_id a, row_id b) {
  emit(d, add, PTX_U64, out, a, b);
}

void emit_widen(decoder *d, ptx_type type, row_id out, row_id a) {
  emit(d, extend, type, out, a, 0);
}

static void emit_sum(decoder *d, row_id a, row_id b, bool subtracts) {
  ptx_opcode opcode = d->instruction->opcode;
  bool carries_in = opcode == PTX_OP_ADDC || opcode == PTX_OP_SUBC || opcode == PTX_OP_MADC;
  bool carries_out = take(d, PTX_MOD_CC);
  if (carries_in || carries_out) {
    row_id carry = carries_in ? CARRY_ROW : constant_row(d, 0);
    step *s = emit(d, add_with_carry, d->type, output(d), a, b);
    s->in[2] = carry;
    s->out[1] = carries_out ? CARRY_ROW : SINK_ROW;
    s->subtracts = subtracts;
  } else if (take(d, PTX_MOD_SAT)) {
    emit(d, subtracts ? subtract_saturating : add_saturating, d->type, output(d), a, b);
  } else {
    emit(d, subtracts ? subtract : add, d->type, output(d), a, b);
  }
}

static step_action *take_multiplier(decoder *d, bool of_24_bits) {
  if (take(d, PTX_MOD_HI)) return of_24_bits ? multiply_add_24 : multiply_add_high;
  if (!of_24_bits && take(d, PTX_MOD_WIDE)) return multiply_add_wide;
  require(d, take(d, PTX_MOD_LO));
  if (of_24_bits) return multiply_add_24;
  return ptx_type_bytes(d->type) < 8 ? multiply_add_short : multiply_add;
}

static void decode_product(decoder *d, bool adds, bool of_24_bits) {
  const ptx_instruction *instruction = d->instruction;
  expect_operands(d, 3 + adds);
  row_id a = input(d, 1, d->type), b = input(d, 2, d->type), zero = constant_row(d, 0);
  row_id c = adds ? input(d, 3, d->type) : zero;
  bool sums_apart = adds && (instruction->opcode == PTX_OP_MADC ||
                             ptx_has(instruction, PTX_MOD_CC) || ptx_has(instruction, PTX_MOD_SAT));
  row_id product = sums_apart ? temporary_row(d) : output(d);
  step *s = emit(d, take_multiplier(d, of_24_bits), d->type, product, a, b);
  s->in[2] = sums_apart ? zero : c;
  s->shift = ptx_has(instruction, PTX_MOD_HI) ? 16 : 0;
  if (sums_apart) emit_sum(d, product, c, false);
}

static void decode_dot_product(decoder *d, uint8_t products) {
  step *s = emit_plain(d, add_dot_product, d->type, 3);
  s->count = products;
  s->source_type = d->instruction->types[1];
  s->shift = products == 2 && !take(d, PTX_MOD_LO) && take(d, PTX_MOD_HI) ? 16 : 0;
}

static void decode_extreme(decoder *d, step_action *action) {
  emit_plain(d, action, d->type, 2);
  if (take(d, PTX_MOD_RELU)) emit(d, maximum, d->type, output(d), output(d), constant_row(d, 0));
}

void decode_integer(decoder *d) {
  ptx_opcode opcode = d->instruction->opcode;
  require(d, d->type && ptx_type_family(d->type) <= PTX_SIGNED);
  switch (opcode) {
  case PTX_OP_NEG: emit_plain(d, negate, d->type, 1); break;
  case PTX_OP_ABS: emit_plain(d, absolute, d->type, 1); break;
  case PTX_OP_DIV: emit_plain(d, divide, d->type, 2); break;
  case PTX_OP_REM: emit_plain(d, divide_for_remainder, d->type, 2); break;
  case PTX_OP_SAD: emit_plain(d, add_distance, d->type, 3); break;
  case PTX_OP_MIN: decode_extreme(d, minimum); break;
  case PTX_OP_MAX: decode_extreme(d, maximum); break;
  case PTX_OP_MUL: decode_product(d, false, false); break;
  case PTX_OP_MUL24: decode_product(d, false, true); break;
  case PTX_OP_MAD:
  case PTX_OP_MADC: decode_product(d, true, false); break;
  case PTX_OP_MAD24: decode_product(d, true, true); break;
  case PTX_OP_DP2A: decode_dot_product(d, 2); break;
  case PTX_OP_DP4A: decode_dot_product(d, 4); break;
  default: {
    expect_operands(d, 3);
    row_id a = input(d, 1, d->type), b = input(d, 2, d->type);
    emit_sum(d, a, b, opcode == PTX_OP_SUB || opcode == PTX_OP_SUBC);
  }
  }
}
