#include "runtime/device/native/compiler/build.h"

// The C compiler takes several seconds for each thousand.
enum { MOST_OPS = 30000 };

value_id add_value(native_kernel *k, value added) {
  ARENA_ADD(&k->memory, k->values, added);
  return (value_id)k->values.count - 1;
}

value_id add_constant(native_kernel *k, uint64_t bits) {
  return add_value(k, (value){.bytes = 8, .is_constant = true, .constant = bits});
}

value_id add_address(native_kernel *k, uint64_t address) {
  if (!LIST_ADD(k->code->addresses, address)) kernel_refuse(k, k->refusal);
  value_id made = add_constant(k, k->code->addresses.count - 1);
  value_at(k, made)->is_address = true;
  return made;
}

op *add_op(native_kernel *k, op added) {
  if (k->code->op_count + k->ops.count == MOST_OPS) kernel_refuse(k, "it is too large to compile");
  ARENA_ADD(&k->memory, k->ops, added);
  return &k->ops.items[k->ops.count - 1];
}

op computation(meaning which, value_id out, value_id a, value_id b) {
  return (op){.meaning = which, .function = meaning_name(which), .in = {a, b}, .out = {out}};
}

void add_label(native_kernel *k, uint32_t label) {
  add_op(k, computation(MEANS_copy, 0, 0, 0))->label = label;
}

op *add_jump(native_kernel *k, uint32_t label, value_id predicate, bool is_negated) {
  return add_op(k, (op){.kind = OP_JUMP,
                        .in = {predicate},
                        .destination = label,
                        .is_conditional = predicate,
                        .is_negated = is_negated});
}

op *add_jump_if_equal(native_kernel *k, uint32_t label, value_id a, value_id b) {
  bool is_long = lesser(value_at(k, a)->bytes, value_at(k, b)->bytes) == 8;
  value_id holds = add_value(k, (value){.bytes = 4});
  op test =
      computation(is_long ? MEANS_compare_integers : MEANS_compare_short_integers, holds, a, b);
  test.step = (step){
      .mask = is_long ? UINT64_MAX : UINT32_MAX, .bytes = is_long ? 8 : 4, .outcomes = EQUAL};
  add_op(k, test);
  return add_jump(k, label, holds, false);
}

static void count_writers(native_kernel *k) {
  LIST_EACH (v, k->values) v->writers = 0;
  for (uint32_t index = 0; index < k->ops.count; index++)
    for (int i = 0; i < STEP_OUTPUTS; i++) {
      value *written = value_at(k, k->ops.items[index].out[i]);
      written->writers += !written->is_constant;
      written->writer = index;
    }
}

// Afterwards only copies compute from, or into, a value that has several writers. So a pattern can
// name its inputs, and they stay as they were.
static void separate_copies(native_kernel *k) {
  __typeof__(k->ops) given = k->ops;
  memset(&k->ops, 0, sizeof k->ops);
  LIST_EACH (each, given) {
    op o = *each;
    bool is_separated = (o.kind == OP_COMPUTE && o.meaning != MEANS_copy) || o.kind == OP_SPECIAL;
    for (int i = 0; is_separated && i < STEP_INPUTS; i++) {
      if (value_at(k, o.in[i])->writers < 2) continue;
      o.in[i] = add_value(k, (value){.bytes = value_at(k, o.in[i])->bytes});
      add_op(k, computation(MEANS_copy, o.in[i], each->in[i], 0));
    }
    is_separated &= value_at(k, o.out[0])->writers > 1;
    if (is_separated) o.out[0] = add_value(k, (value){.bytes = value_at(k, o.out[0])->bytes});
    add_op(k, o);
    if (is_separated) add_op(k, computation(MEANS_copy, each->out[0], o.out[0], 0));
  }
}

void finish_ops(native_kernel *k) {
  count_writers(k);
  separate_copies(k);
  count_writers(k);
}
