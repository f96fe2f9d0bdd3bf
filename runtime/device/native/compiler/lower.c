// From the interpreter's steps to operations on values.
#include "runtime/device/native/compiler/lower.h"

#include "runtime/device/cpu/interpreter/instructions/decode.h"

static value_id constant_of(const expansion *e, row_id id) {
  uint64_t bits = e->routine->constants.items[(size_t)id / 2 * WARP_SIZE];
  LIST_EACH (address, e->routine->addresses) {
    if (*address == id) return add_address(e->k, bits);
  }
  return add_constant(e->k, bits);
}

static const ptx_register *register_of(const expansion *e, row_id id) {
  const ptx_function *function = e->routine->function;
  size_t index = (id - register_row(0)) / 2;
  return id >= register_row(0) && index < function->register_count ? &function->registers[index]
                                                                   : NULL;
}

value_id read_row(const expansion *e, row_id id) {
  if (e->rows[id] || id == SINK_ROW) return e->rows[id];
  const ptx_register *declared = register_of(e, id);
  uint8_t bytes = declared && ptx_type_bytes(declared->type) >= 8 ? 8 : 4;
  return e->rows[id] = id & 1 ? constant_of(e, id) : add_value(e->k, (value){.bytes = bytes});
}

// Of a row that has no type.
static uint8_t bytes_made_by(const native_kernel *k, const op *o) {
  if (is_comparison(o)) return 4;
  bool keeps_width = o->meaning == MEANS_copy || o->meaning == MEANS_bitwise_xor;
  return keeps_width ? value_at(k, o->in[0])->bytes : 8;
}

// Each write of a temporary makes a new value.
static value_id write_row(const expansion *e, row_id id, const op *o) {
  if (id == STACK_BASE_ROW || id == SINK_ROW) return 0;
  if (id == CARRY_ROW || register_of(e, id)) return read_row(e, id);
  return e->rows[id] = add_value(e->k, (value){.bytes = bytes_made_by(e->k, o)});
}

op *add_step(const expansion *e, const step *s, op_kind kind) {
  op added = {.kind = kind,
              .meaning = meaning_of(s),
              .step = *s,
              .routine = e->routine,
              .stack_base = e->stack_base};
  added.function = meaning_name(added.meaning);
  for (int i = 0; i < STEP_INPUTS; i++)
    if (s->in[i] || (i < 3 && (e->stack_base || e->k->number))) added.in[i] = read_row(e, s->in[i]);
  for (int i = 0; i < STEP_OUTPUTS; i++) added.out[i] = write_row(e, s->out[i], &added);
  return add_op(e->k, added);
}

static void lower_switch(const expansion *e, const step *s) {
  native_kernel *k = e->k;
  const ptx_operand *labels = &s->origin->operands[1];
  for (uint32_t i = 0; i < labels->count; i++)
    add_jump_if_equal(k, e->labels + e->routine->starts[labels->elements[i].index],
                      read_row(e, s->in[0]), add_constant(k, i));
  add_op(k, (op){.kind = OP_EXIT});
}

// Only the low bits of a shared address count, so the offset can stand apart from its register.
static void lower_access(const expansion *e, const step *s, op_kind kind) {
  op *access = add_step(e, s, kind);
  if (kind == OP_UPDATE) {
    access->meaning = meaning_of_update(s, s->origin->operation);
    access->function = meaning_name(access->meaning);
    if (!access->meaning || s->count > 1) access->kind = OP_BORROWED;
  }
  const ptx_operand *address = ptx_address_of(s->origin);
  if (s->space != PTX_SHARED || address->kind != PTX_REGISTER || access->kind == OP_BORROWED)
    return;
  access->in[0] = read_row(e, register_row(address->index));
  access->step.offset = (uint64_t)address->value;
}

static void lower_barrier(const expansion *e, const step *s) {
  if (ptx_has(s->origin, PTX_MOD_WARP)) {
    add_step(e, s, OP_IN_STEP);
    return;
  }
  const op *added = add_step(e, s, OP_BARRIER);
  const value *threads = value_at(e->k, added->in[1]);
  if (ptx_has(s->origin, PTX_MOD_ARRIVE) || !threads->is_constant || threads->constant)
    kernel_refuse(e->k, "it has a barrier for part of a block");
}

static void lower_approximation(const expansion *e, const step *s, const char *function) {
  bool is_plain = s->type == PTX_F32 && !s->saturate;
  add_step(e, s, is_plain ? OP_COMPUTE : OP_BORROWED)->function = function;
}

static void lower_by_opcode(const expansion *e, const step *s) {
  native_kernel *k = e->k;
  switch (s->origin->opcode) {
  case PTX_OP_LD:
  case PTX_OP_LDU: lower_access(e, s, OP_LOAD); break;
  case PTX_OP_ST: lower_access(e, s, OP_STORE); break;
  case PTX_OP_ATOM:
  case PTX_OP_RED: lower_access(e, s, OP_UPDATE); break;
  case PTX_OP_BAR:
  case PTX_OP_BARRIER: lower_barrier(e, s); break;
  case PTX_OP_SHFL: add_step(e, s, OP_SHUFFLE); break;
  case PTX_OP_VOTE: add_step(e, s, OP_VOTE); break;
  case PTX_OP_CALL: lower_call(e, s); break;
  case PTX_OP_BRX: lower_switch(e, s); break;
  case PTX_OP_RET: lower_return(e); break;
  case PTX_OP_EXIT:
    if (k->number) kernel_refuse(k, "a function that is not inlined ends its thread");
    add_op(k, (op){.kind = OP_EXIT});
    break;
  case PTX_OP_TRAP:
  case PTX_OP_BRKPT:
    add_step(e, s, OP_BORROWED);
    add_op(k, (op){.kind = OP_EXIT});
    break;
  case PTX_OP_RSQRT: lower_approximation(e, s, "approximate_inverse_root"); break;
  case PTX_OP_EX2: lower_approximation(e, s, "approximate_power"); break;
  case PTX_OP_LG2: lower_approximation(e, s, "approximate_logarithm"); break;
  case PTX_OP_NANOSLEEP: add_op(k, (op){.kind = OP_FENCE, .step = *s}); break;
  case PTX_OP_ALLOCA:
  case PTX_OP_STACKSAVE:
  case PTX_OP_STACKRESTORE: kernel_refuse(k, "it uses alloca");
  case PTX_OP_WMMA: kernel_refuse(k, "it uses tensor cores");
  case PTX_OP_MBARRIER:
  case PTX_OP_CP_BULK: kernel_refuse(k, "it uses asynchronous barriers");
  default: add_step(e, s, OP_BORROWED);
  }
}

static void lower_step(const expansion *e, const step *s) {
  bool is_fence = ptx_effect_of(s->origin->opcode) == PTX_ORDERS;
  if (s->role == STEP_JUMP)
    add_jump(e->k, e->labels + e->routine->starts[s->target], 0, false);
  else if (s->role == STEP_REFUSAL)
    add_step(e, s, OP_BORROWED);
  else if (is_fence)
    add_op(e->k, (op){.kind = OP_FENCE, .step = *s});
  else if (s->role == STEP_ACTIVE)
    add_step(e, s, OP_ACTIVE);
  else if (s->role == STEP_SPECIAL)
    add_step(e, s, s->special <= PTX_SPECIAL_WARPID ? OP_SPECIAL : OP_BORROWED);
  else if (meaning_of(s))
    add_step(e, s, OP_COMPUTE);
  else if (s->role != STEP_IDLE)
    lower_by_opcode(e, s);
}

static void lower_guarded_computation(const expansion *e, const step *s, value_id guard) {
  op *guarded = add_step(e, s, OP_COMPUTE);
  value_id old = guarded->out[0],
           made = add_value(e->k, (value){.bytes = value_at(e->k, old)->bytes});
  guarded->out[0] = made;
  op choice =
      computation(MEANS_choose, old, s->guard_negated ? old : made, s->guard_negated ? made : old);
  choice.in[2] = guard;
  add_op(e->k, choice);
}

// A guard becomes a jump round its instruction, unless a choice of results will do.
void lower_instruction(const expansion *e, const step *first) {
  value_id guard = first->guard ? read_row(e, first->guard) : 0;
  if (first->role == STEP_JUMP) {
    add_jump(e->k, e->labels + e->routine->starts[first->target], guard, first->guard_negated);
    return;
  }
  if (guard && first->length == 1 && first->role == STEP_PLAIN && meaning_of(first)) {
    lower_guarded_computation(e, first, guard);
    return;
  }
  uint32_t past = guard ? ++e->k->labels : 0;
  if (guard) add_jump(e->k, past, guard, !first->guard_negated);
  for (uint16_t i = 0; i < first->length; i++) lower_step(e, first + i);
  if (guard) add_label(e->k, past);
}
