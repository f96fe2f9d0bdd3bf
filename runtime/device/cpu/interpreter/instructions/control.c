// Branches, calls and returns.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

static const step *start_of(const warp *w, uint32_t instruction) {
  const routine *code = w->frame->routine;
  return code->steps.items + code->starts[instruction];
}

static void branch(warp *w, const step *s) {
  warp_branch(w, w->mask, start_of(w, s->target));
}

// The running threads whose value in a row is that of the first of `threads`.
static uint32_t agreeing(const step *s, const uint64_t *values, uint32_t threads) {
  uint32_t same = 0;
  uint64_t first = values[__builtin_ctz(threads)];
  EACH_THREAD (t, threads) same |= (uint32_t)(((values[t] ^ first) & s->mask) == 0) << t;
  return same;
}

static void branch_by_index(warp *w, const step *s) {
  const ptx_operand *labels = &s->origin->operands[1];
  const uint64_t *indices = row_at(w, s->in[0]);
  for (uint32_t left = w->mask, same; left; left &= ~same) {
    uint32_t t = (uint32_t)__builtin_ctz(left), index = (uint32_t)indices[t];
    if (index >= labels->count)
      machine_fault(w, s, t, INTERPRETER_ILLEGAL_ADDRESS, "there is no branch target %u", index);
    same = agreeing(s, indices, left);
    warp_branch(w, same, start_of(w, labels->elements[index].index));
  }
}

static void copy_variable(const warp *w, const frame *to, const ptx_variable *target,
                          const frame *from, const ptx_variable *source) {
  uint64_t to_offset = to->stack_base + stack_offset(to->routine, target);
  uint64_t from_offset = from->stack_base + stack_offset(from->routine, source);
  uint64_t bytes = lesser(target->size, source->size);
  EACH_THREAD (t, w->mask) memcpy(stack_of(w, t) + to_offset, stack_of(w, t) + from_offset, bytes);
}

static void enter(warp *w, const step *s, const ptx_function *function) {
  const ptx_operand *results = &s->origin->operands[0], *arguments = &s->origin->operands[2];
  uint32_t t = (uint32_t)__builtin_ctz(w->mask);
  if (function->is_kernel || function->parameter_count != arguments->count ||
      function->result_count != results->count)
    machine_fault(w, s, t, INTERPRETER_ILLEGAL_ADDRESS, "the call does not match its function");
  if (!function->defined) {
    service_call(w, s, function);
    return;
  }
  if (!function->instructions || function->unknown)
    machine_fault(w, s, t, INTERPRETER_UNSUPPORTED, "CPU devices cannot run %.80s", function->name);
  routine *code = routine_of(w->run->module, w->run->image, function);
  if (!code) machine_out_of_memory(w->run);
  frame *callee = frame_enter(w, code, s);
  for (uint32_t i = 0; i < arguments->count; i++)
    copy_variable(w, callee, function->parameters[i], w->frame, arguments->elements[i].variable);
  warp_park(w, (strand){w->mask, RUNNABLE, callee, code->steps.items});
}

static void call(warp *w, const step *s) {
  enter(w, s, s->origin->operands[1].function);
}

static void call_indirectly(warp *w, const step *s) {
  const ptx_program *program = w->run->module->program;
  const uint64_t *addresses = row_at(w, s->in[0]);
  for (uint32_t left = w->mask; left; left &= ~w->mask) {
    uint32_t t = (uint32_t)__builtin_ctz(left);
    uint64_t index = addresses[t] - w->run->module->code;
    if (index >= ptx_function_count(program))
      machine_fault(w, s, t, INTERPRETER_ILLEGAL_ADDRESS, "there is no function at %#llx",
                    (unsigned long long)addresses[t]);
    w->mask = agreeing(s, addresses, left);
    enter(w, s, ptx_function_at(program, index));
  }
}

static void end_threads(warp *w, const step *s) {
  (void)s;
  for (frame *left = w->frame, *caller; left; left = caller) {
    caller = left->caller;
    frame_leave(left, w->mask);
  }
  w->alive &= ~w->mask;
  w->active &= ~w->mask;
  w->limit = 0;
}

static void return_to_caller(warp *w, const step *s) {
  (void)s;
  frame *left = w->frame;
  const ptx_operand *results = &left->call->origin->operands[0];
  for (uint32_t i = 0; i < results->count; i++)
    copy_variable(w, left->caller, results->elements[i].variable, left,
                  left->routine->function->results[i]);
  warp_park(w, (strand){w->mask, RUNNABLE, left->caller, left->call + 1});
  frame_leave(left, w->mask);
}

static void trap(warp *w, const step *s) {
  machine_fault(w, s, (uint32_t)__builtin_ctz(w->mask), INTERPRETER_TRAP, "trap");
}

static void doze(warp *w, const step *s) {
  warp_note_poll(w, s, 0);
}

void emit_jump(decoder *d, uint32_t instruction) {
  step *s = emit(d, branch, PTX_NO_TYPE, SINK_ROW, 0, 0);
  s->role = STEP_JUMP;
  s->target = instruction;
}

static void require_call_variables(decoder *d, const ptx_operand *list) {
  for (uint32_t i = 0; i < list->count; i++) {
    const ptx_operand *element = &list->elements[i];
    require(d, element->kind == PTX_VARIABLE && element->variable->space == PTX_PARAM &&
                   element->variable->role == PTX_OF_BODY);
  }
}

static void decode_call(decoder *d) {
  require_call_variables(d, operand_at(d, 0));
  require_call_variables(d, operand_at(d, 2));
  if (operand_at(d, 1)->kind == PTX_FUNCTION)
    emit(d, call, PTX_NO_TYPE, SINK_ROW, 0, 0);
  else
    emit(d, call_indirectly, PTX_U64, SINK_ROW, input(d, 1, PTX_U64), 0);
}

void decode_control(decoder *d) {
  take(d, PTX_MOD_UNI);
  step_action *action = trap;
  switch (d->instruction->opcode) {
  case PTX_OP_BRA: emit_jump(d, operand_at(d, 0)->index); return;
  case PTX_OP_CALL: decode_call(d); return;
  case PTX_OP_BRX:
    take(d, PTX_MOD_IDX);
    emit(d, branch_by_index, PTX_U32, SINK_ROW, input(d, 0, PTX_U32), 0);
    return;
  case PTX_OP_RET: action = d->routine->function->is_kernel ? end_threads : return_to_caller; break;
  case PTX_OP_EXIT: action = end_threads; break;
  case PTX_OP_NANOSLEEP: action = doze; break;
  default: break;
  }
  emit(d, action, PTX_NO_TYPE, SINK_ROW, 0, 0);
}
