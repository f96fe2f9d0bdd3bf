// Calls are inlined. A function that recurs, or is called through a pointer, becomes one in the C.
#include "runtime/device/native/compiler/lower.h"

// Of the frames of those, whose places are known only as they run.
enum { FRAME_ALIGNMENT = 64 };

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

static void place_frame(expansion *e, const ptx_function *function, uint64_t alignment) {
  native_kernel *k = e->k;
  e->routine = routine_of(k->module, &k->code->image, function);
  if (!e->routine) kernel_refuse(k, k->refusal);
  if (e->caller)
    e->stack_base = round_up(e->caller->stack_base + e->caller->routine->stack_bytes,
                             greater(alignment, e->routine->stack_alignment));
  k->stack_bytes = greater(k->stack_bytes, round_up(e->stack_base + e->routine->stack_bytes, 16));
  if (k->stack_bytes > MAX_STACK_BYTES) kernel_refuse(k, "its stack is too large");
  if (k->number && e->routine->stack_alignment > FRAME_ALIGNMENT)
    kernel_refuse(k, "a function that is not inlined has a variable with a large alignment");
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

static value_id stack_base_of(const expansion *e) {
  native_kernel *k = e->k;
  if (!k->number) return add_constant(k, e->stack_base);
  value_id base = add_value(k, (value){.bytes = 8});
  add_op(k, (op){.kind = OP_STACK_BASE, .stack_base = e->stack_base, .out = {base}});
  return base;
}

static void expand(expansion e, const ptx_function *function) {
  native_kernel *k = e.k;
  place_frame(&e, function, 1);
  const routine *code = e.routine;
  e.rows = ARENA_NEW(&k->memory, value_id,
                     2 * greater(code->row_count, code->constants.count / WARP_SIZE) + 2);
  e.rows[STACK_BASE_ROW] = stack_base_of(&e);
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

static uint32_t number_of(native_kernel *k, const ptx_function *function) {
  __typeof__(k->code->functions) *all = &k->code->functions;
  size_t number = 0;
  while (number < all->count && all->items[number] != function) number++;
  if (number == all->count && !LIST_ADD(*all, function)) kernel_refuse(k, k->refusal);
  return (uint32_t)number;
}

static void add_call(const expansion *e, const step *s, const ptx_function *function) {
  expansion callee = {e->k, e, .call = s};
  place_frame(&callee, function, FRAME_ALIGNMENT);
  add_passes(&callee, false);
  add_op(e->k,
         (op){.kind = OP_CALL, .to = number_of(e->k, function), .stack_base = callee.stack_base});
  add_passes(&callee, true);
}

static bool can_be_called(const ptx_function *function, const step *s) {
  const ptx_operand *operands = s->origin->operands;
  return function->defined && !function->is_kernel && function->instructions &&
         !function->unknown && function->parameter_count == operands[2].count &&
         function->result_count == operands[0].count;
}

static bool have_the_sizes(const ptx_variable *const *declared, const ptx_operand *given) {
  for (uint32_t i = 0; i < given->count; i++)
    if (declared[i]->size != given->elements[i].variable->size) return false;
  return true;
}

// Each function of the right type is called by the threads that point at it.
static void lower_indirect_call(const expansion *e, const step *s) {
  native_kernel *k = e->k;
  const ptx_function *kernel = k->code->functions.items[0];
  uint32_t past = ++k->labels;
  for (size_t i = 0; i < kernel->reachable_count; i++) {
    const ptx_function *function = kernel->reachable[i];
    if (!can_be_called(function, s) ||
        !have_the_sizes(function->results, &s->origin->operands[0]) ||
        !have_the_sizes(function->parameters, &s->origin->operands[2]))
      continue;
    uint32_t next = ++k->labels;
    add_jump_if_equal(k, next, read_row(e, s->in[0]),
                      add_address(k, k->module->code + function->index))
        ->is_negated = true;
    add_call(e, s, function);
    add_jump(k, past, 0, false);
    add_label(k, next);
  }
  add_op(k, (op){.kind = OP_CALL});
  add_label(k, past);
}

static bool is_being_expanded(const expansion *e, const ptx_function *function) {
  return e && (e->routine->function == function || is_being_expanded(e->caller, function));
}

void lower_call(const expansion *e, const step *s) {
  const ptx_operand *called = &s->origin->operands[1];
  if (called->kind != PTX_FUNCTION)
    lower_indirect_call(e, s);
  else if (!can_be_called(called->function, s))
    add_step(e, s, OP_BORROWED); // printf and its like, or else a fault
  else if (is_being_expanded(e, called->function))
    add_call(e, s, called->function);
  else
    expand((expansion){e->k, e, .call = s}, called->function);
}

void lower_return(const expansion *e) {
  if (!e->caller) {
    add_op(e->k, (op){.kind = OP_EXIT});
    return;
  }
  add_passes(e, true);
  add_jump(e->k, e->labels + (uint32_t)e->routine->steps.count, 0, false);
}

void kernel_lower(native_kernel *k) {
  const ptx_function *function = k->code->functions.items[k->number];
  if (function->unknown) kernel_refuse(k, "it has a directive that is not understood");
  add_constant(k, 0);
  expand((expansion){.k = k}, function);
  finish_ops(k);
}
