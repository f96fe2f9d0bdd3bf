// Comparisons and selections.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/cpu/interpreter/machine/real.h"

static const uint8_t outcomes[PTX_MOD_UNORDERED + 1] = {
    [PTX_MOD_EQ] = EQUAL,
    [PTX_MOD_NE] = LESS | GREATER,
    [PTX_MOD_LT] = LESS,
    [PTX_MOD_LE] = LESS | EQUAL,
    [PTX_MOD_GT] = GREATER,
    [PTX_MOD_GE] = GREATER | EQUAL,
    [PTX_MOD_EQU] = UNORDERED | EQUAL,
    [PTX_MOD_NEU] = UNORDERED | LESS | GREATER,
    [PTX_MOD_LTU] = UNORDERED | LESS,
    [PTX_MOD_LEU] = UNORDERED | LESS | EQUAL,
    [PTX_MOD_GTU] = UNORDERED | GREATER,
    [PTX_MOD_GEU] = UNORDERED | GREATER | EQUAL,
    [PTX_MOD_ORDERED] = LESS | EQUAL | GREATER,
    [PTX_MOD_UNORDERED] = UNORDERED,
};

bool comparison_holds(ptx_modifier comparison, int64_t a, int64_t b) {
  return outcomes[comparison] & (a < b ? LESS : a == b ? EQUAL : GREATER);
}

ROW_ACTION(compare_reals, doubles_compare(s, real_read(s->type, a >> s->shift, s->flush),
                                          real_read(s->type, b >> s->shift, s->flush)))

void emit_select(decoder *d, row_id out, row_id a, row_id b, row_id predicate) {
  emit(d, do_choose, PTX_B64, out, a, b)->in[2] = predicate;
}

static step *emit_comparison(decoder *d, ptx_modifier comparison, ptx_type type, row_id out,
                             row_id a, row_id b) {
  bool flush = take(d, PTX_MOD_FTZ);
  require(d, comparison && type);
  step_action *action = ptx_type_bytes(type) < 8 ? do_compare_short_integers : do_compare_integers;
  if (is_real(type)) action = compare_reals;
  if (type == PTX_F32) action = do_compare_singles;
  if (type == PTX_F64) action = do_compare_doubles;
  step *s = emit(d, action, real_element(type), out, a, b);
  s->outcomes = outcomes[comparison];
  s->flush = flush;
  return s;
}

// The first result is the comparison's. The second is its opposite, or for a pair of halves the
// comparison of the upper ones. Each is then combined with the last operand, if there is one.
static void emit_predicates(decoder *d, ptx_type type, const row_id results[2]) {
  ptx_modifier comparison = d->instruction->comparison, operation = d->instruction->operation;
  take(d, comparison);
  take(d, operation);
  expect_operands(d, operation ? 4 : 3);
  row_id a = input(d, 1, type), b = input(d, 2, type);
  if (!operation && results[1] == SINK_ROW) {
    emit_comparison(d, comparison, type, results[0], a, b);
    return;
  }
  row_id first = temporary_row(d), second = temporary_row(d), other = temporary_row(d);
  emit_comparison(d, comparison, type, first, a, b);
  if (type == real_element(type))
    emit_xor(d, second, first, constant_row(d, 1));
  else
    emit_comparison(d, comparison, type, second, a, b)->shift = 16;
  emit_move(d, other, operation ? input(d, 3, PTX_PRED) : constant_row(d, 0));
  emit_logic(d, operation ? operation : PTX_MOD_OR, results[0], first, other);
  emit_logic(d, operation ? operation : PTX_MOD_OR, results[1], second, other);
}

static uint64_t true_value(ptx_type type) {
  switch (real_element(type)) {
  case PTX_F16: return 0x3c00;
  case PTX_BF16: return 0x3f80;
  case PTX_F32: return bits_of_single(1);
  default: return UINT64_MAX;
  }
}

static void decode_set(decoder *d) {
  ptx_type type = d->instruction->types[1];
  bool paired = type != real_element(type);
  row_id holds[2] = {temporary_row(d), paired ? temporary_row(d) : SINK_ROW};
  emit_predicates(d, type, holds);
  uint64_t truth = true_value(d->type) & (paired ? 0xffff : UINT64_MAX);
  emit_select(d, output(d), constant_row(d, truth), constant_row(d, 0), holds[0]);
  if (!paired) return;
  emit_select(d, holds[1], constant_row(d, truth << 16), constant_row(d, 0), holds[1]);
  emit_xor(d, output(d), output(d), holds[1]);
}

void decode_compare(decoder *d) {
  if (d->instruction->opcode == PTX_OP_SET) {
    decode_set(d);
    return;
  }
  row_id results[2];
  output_pair(d, results);
  emit_predicates(d, d->type, results);
}

void decode_select(decoder *d) {
  expect_operands(d, 4);
  bool by_sign = d->instruction->opcode == PTX_OP_SLCT;
  ptx_type type = by_sign ? d->instruction->types[1] : PTX_PRED;
  row_id a = input(d, 1, d->type), b = input(d, 2, d->type), c = input(d, 3, type);
  row_id predicate = by_sign ? temporary_row(d) : c;
  if (by_sign) emit_comparison(d, PTX_MOD_GE, type, predicate, c, constant_row(d, 0));
  emit_select(d, output(d), a, b, predicate);
}
