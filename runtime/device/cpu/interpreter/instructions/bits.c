// Logic, shifts, bit fields, and moves.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

static inline uint32_t width_of(const step *s) {
  return 8u * s->bytes;
}

static inline uint64_t ones(uint64_t count) {
  return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

static inline uint64_t shifted_right(const step *s, uint64_t value, uint32_t count) {
  if (s->sign) return (uint64_t)((int64_t)widen(s, value) >> (count < 63 ? count : 63));
  return count < 64 ? (value & s->mask) >> count : 0;
}

// A count or a position is clamped to 32 if `saturate` is set, and else wraps.
static inline uint32_t limited(const step *s, uint64_t count) {
  return s->saturate ? (uint32_t)lesser((uint32_t)count, 32) : count & 31;
}

static inline uint64_t joined(uint64_t low, uint64_t high) {
  return high << 32 | (uint32_t)low;
}

static inline uint64_t field_of(const step *s, uint64_t value, uint32_t place, uint32_t length) {
  uint64_t field = shifted_right(s, value, place) & ones(length);
  return s->sign && length && length < 64 && field >> (length - 1) ? field | ~ones(length) : field;
}

static inline uint64_t with_field(uint64_t field, uint64_t into, uint32_t place, uint32_t length) {
  if (place >= 64) return into;
  uint64_t mask = ones(length) << place;
  return (into & ~mask) | (field << place & mask);
}

static inline uint32_t bit_length(uint64_t value) {
  return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

static inline uint32_t leading_bit(const step *s, uint64_t value) {
  uint32_t length = bit_length((value & s->sign ? ~value : value) & s->mask);
  return length && s->gives_shift ? width_of(s) - length : length - 1;
}

static inline uint64_t reversed(uint64_t value) {
  value = (value & 0x5555555555555555) << 1 | (value >> 1 & 0x5555555555555555);
  value = (value & 0x3333333333333333) << 2 | (value >> 2 & 0x3333333333333333);
  value = (value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f);
  return __builtin_bswap64(value);
}

static inline uint64_t permuted(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    uint64_t byte = bytes >> 8 * (selectors & 7) & 0xff;
    result |= (selectors & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

static inline uint64_t looked_up(uint64_t a, uint64_t b, uint64_t c, uint64_t truth_table) {
  uint64_t result = 0;
  for (int i = 0; i < 8; i++)
    if (truth_table >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  return result;
}

static inline uint32_t nth_set_bit(uint32_t mask, uint32_t base, int64_t n) {
  if (!n) return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
  int direction = n > 0 ? 1 : -1;
  for (uint32_t at = base; at < 32; at += (uint32_t)direction)
    if (mask >> at & 1 && !(n -= direction)) return at;
  return UINT32_MAX;
}

ROW_ACTION(copy, a)
ROW_ACTION(bitwise_and, (a & b))
ROW_ACTION(bitwise_or, a | b)
ROW_ACTION(bitwise_xor, a ^ b)
ROW_ACTION(bitwise_not, ~a)
ROW_ACTION(logical_not, !(a & s->mask))
ROW_ACTION(look_up, looked_up(a, b, c, d))
ROW_ACTION(shift_left, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
ROW_ACTION(shift_left_by_constant, a << s->shift)
ROW_ACTION(shift_right, shifted_right(s, a, (uint32_t)b))
ROW_ACTION(funnel_left, joined(a, b) << limited(s, c) >> 32)
ROW_ACTION(funnel_right, joined(a, b) >> limited(s, c))
ROW_ACTION(count_ones, (uint64_t)__builtin_popcountll(a & s->mask))
ROW_ACTION(count_leading_zeros, width_of(s) - bit_length(a & s->mask))
ROW_ACTION(find_leading_bit, leading_bit(s, a))
ROW_ACTION(find_nth_bit, nth_set_bit((uint32_t)a, (uint32_t)b, (int32_t)c))
ROW_ACTION(reverse, reversed(a) >> (64 - width_of(s)))
ROW_ACTION(extract, field_of(s, a, b & 0xff, c & 0xff))
ROW_ACTION(insert, with_field(a, b, c & 0xff, d & 0xff))
ROW_ACTION(make_mask, ones(limited(s, b)) << limited(s, a))
ROW_ACTION(extend_field, field_of(s, a, 0, limited(s, b)))
ROW_ACTION(permute, permuted(joined(a, b), c))
ROW_ACTION(pack_two, (a & ones(s->shift)) | b << s->shift)
ROW_ACTION(unpack, a >> s->shift)

void emit_move(decoder *d, row_id out, row_id a) {
  emit(d, copy, PTX_B64, out, a, 0);
}

void emit_xor(decoder *d, row_id out, row_id a, row_id b) {
  emit(d, bitwise_xor, PTX_B64, out, a, b);
}

void emit_logic(decoder *d, ptx_modifier operation, row_id out, row_id a, row_id b) {
  require(d, operation >= PTX_MOD_AND && operation <= PTX_MOD_XOR);
  step_action *action = operation == PTX_MOD_AND  ? bitwise_and
                        : operation == PTX_MOD_OR ? bitwise_or
                                                  : bitwise_xor;
  emit(d, action, PTX_B64, out, a, b);
}

static void emit_limited(decoder *d, step_action *action, uint32_t inputs) {
  bool clamps = take(d, PTX_MOD_CLAMP);
  require(d, clamps != take(d, PTX_MOD_WRAP));
  emit_plain(d, action, d->type, inputs)->saturate = clamps;
}

static void decode_shift_left(decoder *d) {
  const ptx_operand *count = operand_at(d, 2);
  bool constant = count->kind == PTX_INTEGER && (uint64_t)count->value < 64;
  emit_plain(d, constant ? shift_left_by_constant : shift_left, d->type, 2)->shift =
      (uint32_t)count->value;
}

void decode_bits(decoder *d) {
  static const struct {
    step_action *action;
    uint32_t inputs;
  } plain[PTX_OPCODE_COUNT] = {
      [PTX_OP_AND] = {bitwise_and, 2},  [PTX_OP_OR] = {bitwise_or, 2},
      [PTX_OP_XOR] = {bitwise_xor, 2},  [PTX_OP_NOT] = {bitwise_not, 1},
      [PTX_OP_CNOT] = {logical_not, 1}, [PTX_OP_LOP3] = {look_up, 4},
      [PTX_OP_SHR] = {shift_right, 2},  [PTX_OP_POPC] = {count_ones, 1},
      [PTX_OP_FNS] = {find_nth_bit, 3}, [PTX_OP_CLZ] = {count_leading_zeros, 1},
      [PTX_OP_BREV] = {reverse, 1},     [PTX_OP_BFE] = {extract, 3},
      [PTX_OP_BFI] = {insert, 4},       [PTX_OP_PRMT] = {permute, 3},
  };
  ptx_opcode opcode = d->instruction->opcode;
  require(d, d->type != PTX_NO_TYPE);
  switch (opcode) {
  case PTX_OP_SHL: decode_shift_left(d); break;
  case PTX_OP_BMSK: emit_limited(d, make_mask, 2); break;
  case PTX_OP_SZEXT: emit_limited(d, extend_field, 2); break;
  case PTX_OP_SHF:
    require(d, take(d, PTX_MOD_L) != take(d, PTX_MOD_R));
    emit_limited(d, take(d, PTX_MOD_L) ? funnel_left : funnel_right, 3);
    break;
  case PTX_OP_BFIND:
    emit_plain(d, find_leading_bit, d->type, 1)->gives_shift = take(d, PTX_MOD_SHIFTAMT);
    break;
  default: emit_plain(d, plain[opcode].action, d->type, plain[opcode].inputs);
  }
}

static uint32_t element_bits(decoder *d, const ptx_operand *vector) {
  require(d, (vector->count == 2 || vector->count == 4) && ptx_type_bytes(d->type) <= 8);
  return d->unsupported ? 0 : 8 * ptx_type_bytes(d->type) / vector->count;
}

static void decode_pack(decoder *d, const ptx_operand *from) {
  uint32_t bits = element_bits(d, from);
  if (!bits) return;
  ptx_type type = bits == 32 ? PTX_B32 : PTX_B16;
  row_id packed = source_row(d, &from->elements[0], type);
  for (uint32_t i = 1; i < from->count; i++) {
    row_id element = source_row(d, &from->elements[i], type);
    row_id wider = i + 1 == from->count ? output(d) : temporary_row(d);
    emit(d, pack_two, PTX_B64, wider, packed, element)->shift = i * bits;
    packed = wider;
  }
}

static void decode_unpack(decoder *d, const ptx_operand *to) {
  uint32_t bits = element_bits(d, to);
  row_id whole = input(d, 1, d->type);
  for (uint32_t i = 0; bits && i < to->count; i++)
    emit(d, unpack, PTX_B64, target_row(d, &to->elements[i]), whole, 0)->shift = i * bits;
}

void decode_move(decoder *d) {
  const ptx_operand *to = operand_at(d, 0), *from = operand_at(d, 1);
  expect_operands(d, 2);
  require(d, d->type && d->instruction->vector == 1);
  if (from->kind == PTX_VECTOR)
    decode_pack(d, from);
  else if (to->kind == PTX_VECTOR)
    decode_unpack(d, to);
  else if (from->kind == PTX_SPECIAL)
    emit_special(d, output(d), from);
  else
    emit_plain(d, copy, d->type, 1);
}
