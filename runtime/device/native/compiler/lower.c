// From the interpreter's steps to one list of operations on values.
#include "runtime/device/cpu/interpreter/instructions/decode.h"
#include "runtime/device/native/compiler/kernel.h"

// The C compiler takes about a second for each thousand.
enum { MOST_OPS = 30000 };

// One inlined call.
typedef struct expansion {
  native_kernel *k;
  const interpreter_module *module;
  const struct expansion *caller;
  routine *routine;
  uint64_t stack_base;
  const step *call;
  uint32_t labels; // that of its first step; the one after its last is where it returns to
  value_id *rows;  // by row_id
} expansion;

static value_id add_value(native_kernel *k, value added) {
  ARENA_ADD(&k->memory, k->values, added);
  return (value_id)k->values.count - 1;
}

static value_id add_constant(native_kernel *k, uint64_t bits) {
  return add_value(k, (value){.bytes = 8, .is_constant = true, .constant = bits});
}

static op *add_op(native_kernel *k, op added) {
  if (k->ops.count == MOST_OPS) kernel_refuse(k, "it is too large to compile");
  ARENA_ADD(&k->memory, k->ops, added);
  return &k->ops.items[k->ops.count - 1];
}

static op computation(meaning which, value_id out, value_id a, value_id b) {
  return (op){.meaning = which, .function = meaning_name(which), .in = {a, b}, .out = {out}};
}

static void add_label(native_kernel *k, uint32_t label) {
  add_op(k, computation(MEANS_copy, 0, 0, 0))->label = label;
}

static void add_jump(native_kernel *k, uint32_t label, value_id predicate, bool is_negated) {
  add_op(k, (op){.kind = OP_JUMP,
                 .in = {predicate},
                 .target = label,
                 .is_conditional = predicate,
                 .is_negated = is_negated});
}

static value_id constant_of(const expansion *e, row_id id) {
  native_kernel *k = e->k;
  value_id made = add_constant(k, e->routine->constants.items[(size_t)id / 2 * WARP_SIZE]);
  LIST_EACH (address, e->routine->addresses) {
    if (*address != id) continue;
    value *v = value_at(k, made);
    if (!LIST_ADD(k->code->addresses, v->constant)) kernel_refuse(k, k->refusal);
    v->is_address = true;
    v->constant = k->code->addresses.count - 1;
    break;
  }
  return made;
}

static const ptx_register *register_of(const expansion *e, row_id id) {
  const ptx_function *function = e->routine->function;
  size_t index = (id - register_row(0)) / 2;
  return id >= register_row(0) && index < function->register_count ? &function->registers[index]
                                                                   : NULL;
}

static value_id read_row(const expansion *e, row_id id) {
  if (e->rows[id] || id == SINK_ROW) return e->rows[id];
  const ptx_register *declared = register_of(e, id);
  uint8_t bytes = declared && ptx_type_bytes(declared->type) >= 8 ? 8 : 4;
  return e->rows[id] = id & 1                 ? constant_of(e, id)
                       : id == STACK_BASE_ROW ? add_constant(e->k, e->stack_base)
                                              : add_value(e->k, (value){.bytes = bytes});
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

static op *add_step(const expansion *e, const step *s, op_kind kind) {
  op added = {.kind = kind,
              .meaning = meaning_of(s),
              .step = *s,
              .routine = e->routine,
              .stack_base = e->stack_base};
  added.function = meaning_name(added.meaning);
  for (int i = 0; i < STEP_INPUTS; i++)
    if (s->in[i] || (i < 3 && e->stack_base)) added.in[i] = read_row(e, s->in[i]);
  for (int i = 0; i < STEP_OUTPUTS; i++) added.out[i] = write_row(e, s->out[i], &added);
  return add_op(e->k, added);
}

static void add_passes(const expansion *callee, bool of_results) {
  const expansion *caller = callee->caller;
  const ptx_function *function = callee->routine->function;
  const ptx_operand *list = &callee->call->origin->operands[of_results ? 0 : 2];
  for (uint32_t i = 0; i < list->count; i++) {
    const ptx_variable *outer = list->elements[i].variable;
    const ptx_variable *inner = of_results ? function->results[i] : function->parameters[i];
    uint32_t places[] = {(uint32_t)caller->stack_base + stack_offset(caller->routine, outer),
                         (uint32_t)callee->stack_base + stack_offset(callee->routine, inner)};
    add_op(callee->k, (op){.kind = OP_PASS,
                           .to = places[!of_results],
                           .from = places[of_results],
                           .size = (uint32_t)lesser(outer->size, inner->size)});
  }
}

static void expand(expansion e, const ptx_function *function);

static void lower_call(const expansion *e, const step *s) {
  const ptx_operand *operands = s->origin->operands;
  if (operands[1].kind != PTX_FUNCTION)
    kernel_refuse(e->k, "it calls a function through a pointer");
  const ptx_function *function = operands[1].function;
  if (!function->defined || function->is_kernel || !function->instructions || function->unknown ||
      function->parameter_count != operands[2].count ||
      function->result_count != operands[0].count) {
    add_step(e, s, OP_BORROWED); // printf and its like, or else a fault
    return;
  }
  expansion callee = {e->k, e->module, e, .call = s};
  for (const expansion *outer = e; outer; outer = outer->caller)
    if (outer->routine->function == function) kernel_refuse(callee.k, "it is recursive");
  expand(callee, function);
}

static void lower_return(const expansion *e) {
  add_passes(e, true);
  add_jump(e->k, e->labels + (uint32_t)e->routine->steps.count, 0, false);
}

static void lower_switch(const expansion *e, const step *s) {
  native_kernel *k = e->k;
  const ptx_operand *labels = &s->origin->operands[1];
  for (uint32_t i = 0; i < labels->count; i++) {
    value_id holds = add_value(k, (value){.bytes = 4});
    op test =
        computation(MEANS_compare_short_integers, holds, read_row(e, s->in[0]), add_constant(k, i));
    test.step = (step){.mask = UINT32_MAX, .bytes = 4, .outcomes = EQUAL};
    add_op(k, test);
    add_jump(k, e->labels + e->routine->starts[labels->elements[i].index], holds, false);
  }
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
    add_op(e->k, (op){.kind = OP_IN_STEP});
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
  case PTX_OP_RET:
  case PTX_OP_EXIT:
    if (e->caller && s->origin->opcode == PTX_OP_RET)
      lower_return(e);
    else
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
  case PTX_OP_NANOSLEEP: break;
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

// A guard becomes a jump round its instruction.
static void lower_instruction(const expansion *e, const step *first) {
  value_id guard = first->guard ? read_row(e, first->guard) : 0;
  if (first->role == STEP_JUMP) {
    add_jump(e->k, e->labels + e->routine->starts[first->target], guard, first->guard_negated);
    return;
  }
  uint32_t past = guard ? ++e->k->labels : 0;
  if (guard) add_jump(e->k, past, guard, !first->guard_negated);
  for (uint16_t i = 0; i < first->length; i++) lower_step(e, first + i);
  if (guard) add_label(e->k, past);
}

static bool *find_targets(native_kernel *k, const routine *code) {
  bool *is_target = ARENA_NEW(&k->memory, bool, code->steps.count);
  LIST_EACH (s, code->steps) {
    if (s->role == STEP_JUMP) is_target[code->starts[s->target]] = true;
    for (uint32_t i = 0; s->origin->opcode == PTX_OP_BRX && i < s->origin->operands[1].count; i++)
      is_target[code->starts[s->origin->operands[1].elements[i].index]] = true;
  }
  return is_target;
}

static void expand(expansion e, const ptx_function *function) {
  native_kernel *k = e.k;
  routine *code = e.routine = routine_of(e.module, &k->code->image, function);
  if (!code) kernel_refuse(k, k->refusal);
  if (e.caller)
    e.stack_base =
        round_up(e.caller->stack_base + e.caller->routine->stack_bytes, code->stack_alignment);
  k->code->stack_bytes =
      greater(k->code->stack_bytes, round_up(e.stack_base + code->stack_bytes, 16));
  if (k->code->stack_bytes > MAX_STACK_BYTES) kernel_refuse(k, "its stack is too large");
  e.rows = ARENA_NEW(&k->memory, value_id,
                     2 * greater(code->row_count, code->constants.count / WARP_SIZE) + 2);
  e.labels = k->labels + 1;
  k->labels += (uint32_t)code->steps.count + 1;
  if (e.caller) add_passes(&e, false);
  const bool *is_target = find_targets(k, code);
  for (uint32_t at = 0; at < code->steps.count; at += code->steps.items[at].length) {
    if (is_target[at]) add_label(k, e.labels + at);
    lower_instruction(&e, &code->steps.items[at]);
  }
  if (e.caller) add_label(k, e.labels + (uint32_t)code->steps.count);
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

void kernel_lower(native_kernel *k, const interpreter_module *module,
                  const ptx_function *function) {
  if (function->unknown) kernel_refuse(k, "it has a directive that is not understood");
  add_constant(k, 0);
  expand((expansion){k, .module = module}, function);
  count_writers(k);
  separate_copies(k);
  count_writers(k);
}
