// Integer arithmetic. One meaning serves every width and sign, by widening its inputs.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

// dp4a has four products of bytes; dp2a has two of a half and a byte, from bit `shift` on.
static inline uint64_t dot_product(const step *s, uint64_t a, uint64_t b) {
  uint32_t width = 32 / s->count;
  uint64_t sum = 0;
  for (uint32_t i = 0; i < s->count; i++)
    sum += low_bits(a >> i * width, width, s->sign) *
           low_bits(b >> (8 * i + s->shift), 8, s->source_type == PTX_S32);
  return sum;
}

ROW_ACTION(add_dot_product, c + dot_product(s, a, b))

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
  emit(d, do_add, PTX_U64, out, a, b);
}

void emit_widen(decoder *d, ptx_type type, row_id out, row_id a) {
  emit(d, do_extend, type, out, a, 0);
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
    emit(d, subtracts ? do_subtract_saturating : do_add_saturating, d->type, output(d), a, b);
  } else {
    emit(d, subtracts ? do_subtract : do_add, d->type, output(d), a, b);
  }
}

static step_action *take_multiplier(decoder *d, bool of_24_bits) {
  if (take(d, PTX_MOD_HI)) return of_24_bits ? do_multiply_add_24 : do_multiply_add_high;
  if (!of_24_bits && take(d, PTX_MOD_WIDE)) return do_multiply_add_wide;
  require(d, take(d, PTX_MOD_LO));
  if (of_24_bits) return do_multiply_add_24;
  return ptx_type_bytes(d->type) < 8 ? do_multiply_add_short : do_multiply_add;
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
  if (take(d, PTX_MOD_RELU)) emit(d, do_maximum, d->type, output(d), output(d), constant_row(d, 0));
}

void decode_integer(decoder *d) {
  ptx_opcode opcode = d->instruction->opcode;
  require(d, d->type && ptx_type_family(d->type) <= PTX_SIGNED);
  switch (opcode) {
  case PTX_OP_NEG: emit_plain(d, do_negate, d->type, 1); break;
  case PTX_OP_ABS: emit_plain(d, do_absolute, d->type, 1); break;
  case PTX_OP_DIV: emit_plain(d, do_divide, d->type, 2); break;
  case PTX_OP_REM: emit_plain(d, do_divide_for_remainder, d->type, 2); break;
  case PTX_OP_SAD: emit_plain(d, do_add_distance, d->type, 3); break;
  case PTX_OP_MIN: decode_extreme(d, do_minimum); break;
  case PTX_OP_MAX: decode_extreme(d, do_maximum); break;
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
