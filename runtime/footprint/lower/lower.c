// Operands, control flow and calls.
#include "runtime/footprint/lower/lower.h"

#include <stdio.h>

enum { MAX_STEPS = 400000, MAX_CALL_DEPTH = 64 };

void lower_refuse(const lowering *at) {
  ptx_span mnemonic = at->instruction->mnemonic;
  char name[100];
  snprintf(name, sizeof name, "%.*s", (int)(mnemonic.end - mnemonic.begin), mnemonic.begin);
  flow_refuse(at->code, reason_with(&at->code->refusal, WHY(UNKNOWN_USE), name));
}

const ptx_operand *lower_operand(const lowering *at, uint32_t index) {
  if (index >= at->instruction->operand_count) lower_refuse(at);
  return &at->instruction->operands[index];
}

static uint32_t new_object(flow *code, object_kind kind, const ptx_variable *variable) {
  ARENA_ADD(&code->memory, code->objects,
            (flow_object){.kind = kind, .size = variable->size, .alignment = variable->alignment});
  return (uint32_t)code->objects.count - 1;
}

static uint32_t variable_number(flow *code, const ptx_variable *variable) {
  for (uint32_t i = 0; i < code->variables.count; i++)
    if (code->variables.items[i] == variable) return i;
  ARENA_ADD(&code->memory, code->variables, variable);
  return (uint32_t)code->variables.count - 1;
}

static uint32_t object_of(const lowering *at, const ptx_variable *variable) {
  if (variable->role == PTX_PARAMETER) return at->parameters[variable->index];
  if (variable->role == PTX_RESULT) return at->results[variable->index];
  if (variable->role == PTX_OF_BODY) return at->variables[variable->index];
  if (variable->space != PTX_SHARED) lower_refuse(at);
  return new_object(at->code, OBJECT_SHARED, variable);
}

static register_id address_of(const lowering *at, const ptx_variable *variable, int64_t offset) {
  bool of_module = variable->space == PTX_GLOBAL || variable->space == PTX_CONST;
  if (of_module && variable->role != PTX_OF_MODULE) lower_refuse(at);
  if (at->code->objects_from && ptx_is_virtual_table(variable))
    return flow_compute(at->code, STEP_UNKNOWN, 64, 0, 0);
  step made = {.kind = of_module ? STEP_VARIABLE : STEP_OBJECT, .bits = 64, .number = offset};
  made.index = of_module ? variable_number(at->code, variable) : object_of(at, variable);
  made.result = flow_new_register(at->code, 64);
  return flow_emit(at->code, made)->result;
}

static register_id read_special(const lowering *at, const ptx_operand *operand) {
  step made = {.kind = STEP_SPECIAL, .bits = 64, .index = operand->index, .number = operand->value};
  made.result = flow_new_register(at->code, 64);
  return flow_emit(at->code, made)->result;
}

static register_id read_register(const lowering *at, const ptx_operand *operand) {
  flow *code = at->code;
  register_id named = at->first_register + operand->index;
  if (operand->negated) return flow_compute(code, STEP_XOR, 1, named, flow_constant(code, 1));
  if (!operand->value) return named;
  return flow_compute(code, STEP_ADD, code->registers.items[named].bits, named,
                      flow_constant(code, operand->value));
}

register_id lower_source(const lowering *at, const ptx_operand *operand) {
  if (operand->bracketed) lower_refuse(at);
  switch (operand->kind) {
  case PTX_REGISTER: return read_register(at, operand);
  case PTX_INTEGER: return flow_constant(at->code, operand->value);
  case PTX_FLOAT32:
  case PTX_FLOAT64:
  case PTX_FUNCTION: return flow_compute(at->code, STEP_UNKNOWN, 64, 0, 0);
  case PTX_SPECIAL: return read_special(at, operand);
  case PTX_VARIABLE: return address_of(at, operand->variable, operand->value);
  default: lower_refuse(at);
  }
}

register_id lower_destination(const lowering *at, const ptx_operand *operand) {
  if (operand->kind == PTX_SINK) return flow_new_register(at->code, 64);
  if (operand->kind != PTX_REGISTER || operand->bracketed || operand->negated || operand->value)
    lower_refuse(at);
  return at->first_register + operand->index;
}

register_id lower_address(const lowering *at, const ptx_operand *operand, int64_t *offset) {
  if (!operand->bracketed) lower_refuse(at);
  *offset = operand->value;
  if (operand->kind == PTX_REGISTER) return at->first_register + operand->index;
  if (operand->kind == PTX_VARIABLE) return address_of(at, operand->variable, 0);
  if (operand->kind != PTX_INTEGER) lower_refuse(at);
  return flow_constant(at->code, 0);
}

static bool is_group(const ptx_operand *operand) {
  return operand->kind == PTX_VECTOR || operand->kind == PTX_PAIR || operand->kind == PTX_LIST;
}

// Folds an operand's registers into one that depends on them all.
static register_id mix_in(const lowering *at, register_id mixed, const ptx_operand *operand) {
  if (is_group(operand)) {
    for (uint32_t i = 0; i < operand->count; i++) mixed = mix_in(at, mixed, &operand->elements[i]);
    return mixed;
  }
  if (operand->kind == PTX_INTEGER || operand->kind == PTX_FLOAT32 ||
      operand->kind == PTX_FLOAT64 || operand->kind == PTX_SINK)
    return mixed;
  int64_t offset;
  register_id input =
      operand->bracketed ? lower_address(at, operand, &offset) : lower_source(at, operand);
  return mixed ? flow_compute(at->code, STEP_UNKNOWN, 64, mixed, input) : input;
}

static register_id mix_operands(const lowering *at, uint32_t first) {
  register_id mixed = 0;
  for (uint32_t i = first; i < at->instruction->operand_count; i++)
    mixed = mix_in(at, mixed, &at->instruction->operands[i]);
  return mixed;
}

static void write_unknown(const lowering *at, const ptx_operand *operand, step made) {
  if (is_group(operand)) {
    for (uint32_t i = 0; i < operand->count; i++) write_unknown(at, &operand->elements[i], made);
    return;
  }
  made.result = lower_destination(at, operand);
  made.bits = at->code->registers.items[made.result].bits;
  flow_emit(at->code, made);
}

void lower_unknown(const lowering *at, uint32_t first_input, int64_t greatest) {
  write_unknown(at, lower_operand(at, 0),
                (step){.kind = STEP_UNKNOWN,
                       .in = {mix_operands(at, first_input)},
                       .number = greatest,
                       .blind = at->instruction->opcode == PTX_OP_ISSPACEP});
}

void lower_observe(const lowering *at, uint32_t first) {
  register_id mixed = mix_operands(at, first);
  if (mixed) flow_emit(at->code, (step){.kind = STEP_OBSERVE, .in = {mixed}});
}

static uint32_t argument_object(const lowering *at, const ptx_operand *list, uint32_t index) {
  if (index >= list->count || list->elements[index].kind != PTX_VARIABLE ||
      list->elements[index].variable->space != PTX_PARAM)
    lower_refuse(at);
  uint32_t object = object_of(at, list->elements[index].variable);
  if (at->code->objects.items[object].kind != OBJECT_STACK) lower_refuse(at);
  return object;
}

static uint32_t *argument_objects(const lowering *at, const ptx_operand *list, size_t count) {
  uint32_t *objects = ARENA_NEW(&at->code->memory, uint32_t, count);
  for (uint32_t i = 0; i < count; i++) objects[i] = argument_object(at, list, i);
  return objects;
}

// Passes the contents of a call's 8-byte argument to a step.
static void consume_argument(const lowering *at, uint32_t index, step_kind consumer) {
  flow *code = at->code;
  register_id address = flow_new_register(code, 64), value = flow_new_register(code, 64);
  uint32_t object = argument_object(at, lower_operand(at, 2), index);
  flow_emit(code, (step){.kind = STEP_OBJECT, .bits = 64, .index = object, .result = address});
  flow_emit(
      code,
      (step){.kind = STEP_LOAD, .bits = 64, .space = PTX_PARAM, .in = {address}, .result = value});
  flow_emit(code, (step){.kind = consumer, .in = {value}});
}

static void call_printf(const lowering *at) {
  consume_argument(at, 0, STEP_PRINT);
  consume_argument(at, 1, STEP_OBSERVE);
  const ptx_operand *results = lower_operand(at, 0);
  if (!results->count) return;
  register_id address = address_of(at, results->elements[0].variable, 0);
  register_id count = flow_compute(at->code, STEP_UNKNOWN, 32, 0, 0);
  flow_emit(at->code,
            (step){.kind = STEP_STORE, .bits = 32, .space = PTX_PARAM, .in = {address, count}});
}

static void call_driver(const lowering *at, const char *name) {
  if (!strcmp(name, "vprintf")) {
    call_printf(at);
  } else if (!strcmp(name, "__assertfail")) {
    flow_emit(at->code, (step){.kind = STEP_EXIT});
  } else if (!strcmp(name, "malloc") || !strcmp(name, "free")) {
    flow_refuse(at->code, WHY(HEAP));
  } else if (strstr(name, "cudaLaunchDevice") || strstr(name, "CDP2")) {
    flow_refuse(at->code, WHY(CHILD_KERNEL));
  } else {
    flow_refuse(at->code, reason_with(&at->code->refusal, WHY(UNKNOWN_CALLEE), name));
  }
}

static void lower_function(lowering *at);

static bool names_module_state(const ptx_operand *operand) {
  for (uint32_t i = 0; is_group(operand) && i < operand->count; i++)
    if (names_module_state(&operand->elements[i])) return true;
  return (operand->kind == PTX_SPECIAL && operand->index > PTX_SPECIAL_LANEID) ||
         (operand->kind == PTX_VARIABLE && operand->variable->role == PTX_OF_MODULE);
}

typedef LIST(const ptx_function *) function_list;

static bool only_computes(flow *code, const ptx_function *function, function_list *seen);

static bool is_computation(flow *code, const ptx_instruction *instruction, function_list *seen) {
  if (instruction->unknown) return false;
  for (uint32_t i = 0; i < instruction->operand_count; i++)
    if (names_module_state(&instruction->operands[i])) return false;
  if (instruction->opcode == PTX_OP_CALL)
    return instruction->operands[1].kind == PTX_FUNCTION &&
           only_computes(code, instruction->operands[1].function, seen);
  if (instruction->opcode == PTX_OP_LD || instruction->opcode == PTX_OP_ST)
    return instruction->space == PTX_PARAM || instruction->space == PTX_LOCAL;
  ptx_effect effect = ptx_effect_of(instruction->opcode);
  return effect == PTX_COMPUTES || effect == PTX_JUMPS;
}

// Whether a function and its callees touch nothing but the stack.
static bool only_computes(flow *code, const ptx_function *function, function_list *seen) {
  LIST_EACH (each, *seen)
    if (*each == function) return true;
  if (!function->defined || function->unknown || seen->count > MAX_CALL_DEPTH) return false;
  ARENA_ADD(&code->memory, *seen, function);
  for (size_t i = 0; i < function->instruction_count; i++)
    if (!is_computation(code, &function->instructions[i], seen)) return false;
  return true;
}

// It cannot be inlined, so its arguments and results are simply lost sight of.
static void call_unseen(const lowering *at) {
  const kernel_origins *o = at->code->objects_from;
  register_id passed = mix_in(at, mix_in(at, 0, lower_operand(at, 0)), lower_operand(at, 2));
  step *made = flow_emit(at->code, (step){.kind = STEP_OBSERVE, .in = {passed}});
  for (size_t i = 0; o && i < o->reached.count; i++)
    if (o->functions[o->reached.items[i]->index].is_summarised)
      made->cost += (uint32_t)o->reached.items[i]->instruction_count;
}

static void lower_call(const lowering *at) {
  const ptx_operand *results = lower_operand(at, 0), *target = lower_operand(at, 1);
  if (target->kind != PTX_FUNCTION) {
    if (!at->code->objects_from) flow_refuse(at->code, WHY(INDIRECT_CALL));
    call_unseen(at);
    return;
  }
  const ptx_function *callee = target->function;
  if (results->count) argument_object(at, results, 0);
  if (!callee->defined) {
    call_driver(at, callee->name);
    return;
  }
  int depth = 0;
  for (const lowering *outer = at; outer; outer = outer->caller, depth++)
    if (outer->function == callee) {
      if (!at->code->objects_from && !only_computes(at->code, callee, &(function_list){0}))
        flow_refuse(at->code, WHY(RECURSION));
      call_unseen(at);
      return;
    }
  if (depth > MAX_CALL_DEPTH) flow_refuse(at->code, WHY(DEEP_CALLS));
  lowering inner = {.code = at->code, .caller = at, .function = callee};
  inner.parameters = argument_objects(at, lower_operand(at, 2), callee->parameter_count);
  inner.results = argument_objects(at, results, callee->result_count);
  lower_function(&inner);
  at->code->current = at->instruction;
}

static void jump(const lowering *at, step_kind kind, uint32_t instruction) {
  flow_emit(at->code, (step){.kind = kind, .index = at->first_label + instruction});
}

static void lower_switch(const lowering *at) {
  flow *code = at->code;
  const ptx_operand *labels = lower_operand(at, 1);
  register_id chosen = lower_source(at, lower_operand(at, 0));
  for (uint32_t i = 0; i < labels->count; i++) {
    register_id taken = flow_compare(code, STEP_EQUAL, 32, chosen, flow_constant(code, i));
    uint32_t label = at->first_label + labels->elements[i].index;
    flow_emit(code, (step){.kind = STEP_BRANCH, .in = {taken}, .index = label});
  }
  flow_emit(code, (step){.kind = STEP_EXIT});
}

static void lower_jump(const lowering *at) {
  switch (at->instruction->opcode) {
  case PTX_OP_BRA: jump(at, STEP_JUMP, lower_operand(at, 0)->index); break;
  case PTX_OP_BRX: lower_switch(at); break;
  case PTX_OP_CALL: lower_call(at); break;
  case PTX_OP_RET: jump(at, STEP_JUMP, (uint32_t)at->function->instruction_count); break;
  case PTX_OP_EXIT:
  case PTX_OP_TRAP: flow_emit(at->code, (step){.kind = STEP_EXIT}); break;
  case PTX_OP_BRKPT: break;
  default: lower_refuse(at);
  }
}

static void lower_wait(const lowering *at) {
  const ptx_instruction *instruction = at->instruction;
  if (ptx_has(instruction, PTX_MOD_CLUSTER)) flow_refuse(at->code, WHY(CLUSTERS));
  if (instruction->opcode == PTX_OP_PREFETCH || instruction->opcode == PTX_OP_PREFETCHU) return;
  bool is_barrier = instruction->opcode == PTX_OP_BAR || instruction->opcode == PTX_OP_BARRIER;
  if (is_barrier && !ptx_has(instruction, PTX_MOD_WARP))
    flow_emit(at->code, (step){.kind = STEP_BARRIER});
  bool reduces = ptx_has(instruction, PTX_MOD_RED);
  lower_observe(at, reduces);
  if (reduces) lower_unknown(at, 1, 0);
}

// A proxy fence with no scope orders only a thread's own ways of reaching memory.
static void lower_fence(const lowering *at) {
  const ptx_instruction *instruction = at->instruction;
  if (ptx_has_any(instruction, PTX_MOD_CLUSTER, PTX_MOD_SYS) ||
      !(ptx_has(instruction, PTX_MOD_CTA) || ptx_has(instruction, PTX_MOD_PROXY)))
    flow_keep_whole(at->code, WHY(FENCE));
}

static void lower_unguarded(const lowering *at) {
  switch (ptx_effect_of(at->instruction->opcode)) {
  case PTX_COMPUTES: lower_arithmetic(at); break;
  case PTX_ACCESSES: lower_access(at); break;
  case PTX_JUMPS: lower_jump(at); break;
  case PTX_WAITS: lower_wait(at); break;
  case PTX_ORDERS: lower_fence(at); break;
  default: lower_refuse(at);
  }
}

static void lower_instruction(const lowering *at) {
  const ptx_instruction *instruction = at->instruction;
  if (instruction->unknown)
    flow_refuse(at->code,
                reason_with(&at->code->refusal, WHY(UNKNOWN_INSTRUCTION), instruction->unknown));
  if (!instruction->guard) {
    lower_unguarded(at);
    return;
  }
  step branch = {.kind = STEP_BRANCH, .in = {at->first_register + instruction->guard->index}};
  bool jumps = instruction->opcode == PTX_OP_BRA;
  branch.number = jumps == instruction->guard->negated;
  branch.index = jumps ? at->first_label + lower_operand(at, 0)->index : at->code->label_count++;
  flow_emit(at->code, branch);
  if (jumps) return;
  lower_unguarded(at);
  flow_emit(at->code, (step){.kind = STEP_LABEL, .index = branch.index});
}

static bool *find_jump_targets(flow *code, const ptx_function *function) {
  bool *targets = ARENA_NEW(&code->memory, bool, function->instruction_count);
  for (size_t i = 0; i < function->instruction_count; i++) {
    const ptx_instruction *instruction = &function->instructions[i];
    if (instruction->unknown) continue;
    if (instruction->opcode == PTX_OP_BRA) targets[instruction->operands[0].index] = true;
    for (uint32_t j = 0; instruction->opcode == PTX_OP_BRX && j < instruction->operands[1].count;
         j++)
      targets[instruction->operands[1].elements[j].index] = true;
  }
  return targets;
}

static void declare_function(lowering *at) {
  flow *code = at->code;
  const ptx_function *function = at->function;
  at->first_register = (register_id)code->registers.count;
  for (size_t i = 0; i < function->register_count; i++) {
    int bits = type_bits(function->registers[i].type);
    flow_new_register(code, bits && bits < 64 ? bits : 64);
  }
  at->first_label = code->label_count;
  code->label_count += function->instruction_count + 1;
  at->variables = ARENA_NEW(&code->memory, uint32_t, function->variable_count);
  for (size_t i = 0; i < function->variable_count; i++) {
    const ptx_variable *variable = function->variables[i];
    at->variables[i] =
        new_object(code, variable->space == PTX_SHARED ? OBJECT_SHARED : OBJECT_STACK, variable);
  }
}

static void lower_function(lowering *at) {
  flow *code = at->code;
  const ptx_function *function = at->function;
  if (function->unknown)
    flow_refuse(code, reason_with(&code->refusal, WHY(UNKNOWN_INSTRUCTION), function->unknown));
  declare_function(at);
  const bool *targets = find_jump_targets(code, function);
  for (uint32_t i = 0; i < function->instruction_count; i++) {
    if (targets[i]) jump(at, STEP_LABEL, i);
    size_t first = code->steps.count;
    code->current = at->instruction = &function->instructions[i];
    lower_instruction(at);
    if (first < code->steps.count) code->steps.items[first].cost++;
    if (code->steps.count > MAX_STEPS) flow_refuse(code, WHY(TOO_LARGE));
  }
  jump(at, STEP_LABEL, (uint32_t)function->instruction_count);
}

void flow_lower(flow *code) {
  const ptx_function *kernel = code->kernel;
  lowering at = {.code = code, .function = kernel};
  flow_new_register(code, 64); // so that 0 names none
  at.parameters = ARENA_NEW(&code->memory, uint32_t, kernel->parameter_count);
  for (size_t i = 0; i < kernel->parameter_count; i++) {
    at.parameters[i] = new_object(code, OBJECT_ARGUMENT, kernel->parameters[i]);
    code->objects.items[at.parameters[i]].offset = ptx_parameter_offset(kernel, i);
  }
  lower_function(&at);
  flow_emit(code, (step){.kind = STEP_EXIT});
}
