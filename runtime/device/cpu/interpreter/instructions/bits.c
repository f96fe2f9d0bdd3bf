// Logic, shifts, bit fields, and moves.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

void emit_move(decoder *d, row_id out, row_id a) {
  emit(d, do_copy, PTX_B64, out, a, 0);
}

void emit_xor(decoder *d, row_id out, row_id a, row_id b) {
  emit(d, do_bitwise_xor, PTX_B64, out, a, b);
}

void emit_logic(decoder *d, ptx_modifier operation, row_id out, row_id a, row_id b) {
  require(d, operation >= PTX_MOD_AND && operation <= PTX_MOD_XOR);
  step_action *action = operation == PTX_MOD_AND  ? do_bitwise_and
                        : operation == PTX_MOD_OR ? do_bitwise_or
                                                  : do_bitwise_xor;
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
  emit_plain(d, constant ? do_shift_left_by_constant : do_shift_left, d->type, 2)->shift =
      (uint32_t)count->value;
}

void decode_bits(decoder *d) {
  static const struct {
    step_action *action;
    uint32_t inputs;
  } plain[PTX_OPCODE_COUNT] = {
      [PTX_OP_AND] = {do_bitwise_and, 2},  [PTX_OP_OR] = {do_bitwise_or, 2},
      [PTX_OP_XOR] = {do_bitwise_xor, 2},  [PTX_OP_NOT] = {do_bitwise_not, 1},
      [PTX_OP_CNOT] = {do_logical_not, 1}, [PTX_OP_LOP3] = {do_look_up, 4},
      [PTX_OP_SHR] = {do_shift_right, 2},  [PTX_OP_POPC] = {do_count_ones, 1},
      [PTX_OP_FNS] = {do_find_nth_bit, 3}, [PTX_OP_CLZ] = {do_count_leading_zeros, 1},
      [PTX_OP_BREV] = {do_reverse, 1},     [PTX_OP_BFE] = {do_extract, 3},
      [PTX_OP_BFI] = {do_insert, 4},       [PTX_OP_PRMT] = {do_permute, 3},
  };
  ptx_opcode opcode = d->instruction->opcode;
  require(d, d->type != PTX_NO_TYPE);
  switch (opcode) {
  case PTX_OP_SHL: decode_shift_left(d); break;
  case PTX_OP_BMSK: emit_limited(d, do_make_mask, 2); break;
  case PTX_OP_SZEXT: emit_limited(d, do_extend_field, 2); break;
  case PTX_OP_SHF:
    require(d, take(d, PTX_MOD_L) != take(d, PTX_MOD_R));
    emit_limited(d, take(d, PTX_MOD_L) ? do_funnel_left : do_funnel_right, 3);
    break;
  case PTX_OP_BFIND:
    emit_plain(d, do_find_leading_bit, d->type, 1)->gives_shift = take(d, PTX_MOD_SHIFTAMT);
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
    emit(d, do_pack_two, PTX_B64, wider, packed, element)->shift = i * bits;
    packed = wider;
  }
}

static void decode_unpack(decoder *d, const ptx_operand *to) {
  uint32_t bits = element_bits(d, to);
  row_id whole = input(d, 1, d->type);
  for (uint32_t i = 0; bits && i < to->count; i++)
    emit(d, do_unpack, PTX_B64, target_row(d, &to->elements[i]), whole, 0)->shift = i * bits;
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
    emit_plain(d, do_copy, d->type, 1);
}
