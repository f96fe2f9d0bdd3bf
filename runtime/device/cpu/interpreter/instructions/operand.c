// What every decoder needs: modifiers, operands as rows, and new steps.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

void require(decoder *d, bool condition) {
  if (!condition) d->unsupported = true;
}

bool take(decoder *d, ptx_modifier modifier) {
  d->modifiers_left[modifier / 64] &= ~(UINT64_C(1) << modifier % 64);
  return ptx_has(d->instruction, modifier);
}

void take_all(decoder *d, ptx_modifier first, ptx_modifier last) {
  for (ptx_modifier modifier = first; modifier <= last; modifier++) take(d, modifier);
}

void expect_operands(decoder *d, uint32_t count) {
  require(d, d->instruction->operand_count == count);
}

static const ptx_operand missing[8];

const ptx_operand *operand_at(decoder *d, uint32_t index) {
  require(d, index < d->instruction->operand_count);
  return index < d->instruction->operand_count ? &d->instruction->operands[index] : missing;
}

const ptx_operand *elements_of(decoder *d, const ptx_operand *operand, uint32_t count) {
  if (operand->kind == PTX_VECTOR && operand->count == count) return operand->elements;
  require(d, count == 1);
  return count == 1 ? operand : missing;
}

row_id constant_row(decoder *d, uint64_t value) {
  row_id id = (row_id)(uintptr_t)table_get(&d->constant_rows, value);
  if (id || d->out_of_memory) return id;
  id = (row_id)(d->routine->constants.count / WARP_SIZE * 2 + 1);
  for (int t = 0; t < WARP_SIZE; t++) d->out_of_memory |= !LIST_ADD(d->routine->constants, value);
  d->out_of_memory |= !table_put(&d->constant_rows, value, (void *)(uintptr_t)id);
  return id;
}

row_id register_row(uint32_t index) {
  return FIRST_TEMPORARY_ROW + 2 * (TEMPORARY_ROWS + index);
}

row_id temporary_row(decoder *d) {
  require(d, d->temporaries < TEMPORARY_ROWS);
  return FIRST_TEMPORARY_ROW + 2 * (d->temporaries++ % TEMPORARY_ROWS);
}

row_id factor_row(const decoder *d, uint32_t which) {
  return register_row((uint32_t)d->routine->function->register_count + 2 * d->contraction.product +
                      which);
}

static row_id sum_row(decoder *d, row_id base, uint64_t offset) {
  if (!offset) return base;
  row_id sum = temporary_row(d);
  emit_add(d, sum, base, constant_row(d, offset));
  return sum;
}

static row_id address_row(decoder *d, uint64_t address) {
  row_id id = constant_row(d, address);
  d->out_of_memory |= !LIST_ADD(d->routine->addresses, id);
  return id;
}

// The address of a variable, in its own space.
static row_id variable_row(decoder *d, const ptx_variable *variable, uint64_t offset) {
  const ptx_function *function = d->routine->function;
  if (variable->space == PTX_SHARED)
    return constant_row(d, shared_offset(d->image, variable) + offset);
  if (variable->role == PTX_OF_MODULE)
    return address_row(d, (uintptr_t)d->module->variables[variable->index] + offset);
  if (variable->role == PTX_PARAMETER && function->is_kernel)
    return constant_row(d, ARGUMENT_APERTURE + ptx_parameter_offset(function, variable->index) +
                               offset);
  return sum_row(d, STACK_BASE_ROW, stack_offset(d->routine, variable) + offset);
}

static row_id value_row(decoder *d, const ptx_operand *operand, ptx_type type) {
  uint64_t bits = 0;
  switch (operand->kind) {
  case PTX_REGISTER: return sum_row(d, register_row(operand->index), (uint64_t)operand->value);
  case PTX_VARIABLE: return variable_row(d, operand->variable, (uint64_t)operand->value);
  case PTX_FUNCTION: return address_row(d, d->module->code + operand->function->index);
  case PTX_SPECIAL: {
    row_id read = temporary_row(d);
    emit_special(d, read, operand);
    return read;
  }
  default:
    require(d, ptx_constant_bits(operand, type, &bits));
    return constant_row(d, type == PTX_PRED ? bits != 0 : bits);
  }
}

row_id source_row(decoder *d, const ptx_operand *operand, ptx_type type) {
  require(d, !operand->bracketed);
  row_id value = value_row(d, operand, type);
  if (!operand->negated) return value;
  row_id opposite = temporary_row(d);
  emit_xor(d, opposite, value, constant_row(d, 1));
  return opposite;
}

row_id target_row(decoder *d, const ptx_operand *operand) {
  if (operand->kind == PTX_REGISTER && !operand->bracketed) return register_row(operand->index);
  require(d, operand->kind == PTX_SINK);
  return SINK_ROW;
}

row_id input(decoder *d, uint32_t index, ptx_type type) {
  return source_row(d, operand_at(d, index), type);
}

row_id output(decoder *d) {
  return target_row(d, operand_at(d, 0));
}

void output_pair(decoder *d, row_id rows[2]) {
  const ptx_operand *first = operand_at(d, 0);
  bool paired = first->kind == PTX_PAIR;
  rows[0] = target_row(d, paired ? &first->elements[0] : first);
  rows[1] = paired ? target_row(d, &first->elements[1]) : SINK_ROW;
}

static step typed_step(const decoder *d, ptx_type type) {
  uint32_t bytes = ptx_type_bytes(type);
  uint64_t mask = bytes >= 8 ? UINT64_MAX : (UINT64_C(1) << 8 * bytes) - 1;
  return (step){.type = type,
                .bytes = (uint8_t)bytes,
                .count = 1,
                .mask = mask,
                .sign = ptx_type_family(type) == PTX_SIGNED ? mask / 2 + 1 : 0,
                .origin = d->instruction};
}

void emit_step(decoder *d, const step *whole) {
  d->out_of_memory |= !LIST_ADD(d->routine->steps, *whole);
}

step *emit(decoder *d, step_action *action, ptx_type type, row_id out, row_id a, row_id b) {
  require(d, type != PTX_B128);
  step added = typed_step(d, type);
  added.run = action;
  added.out[0] = out;
  added.in[0] = a;
  added.in[1] = b;
  emit_step(d, &added);
  return d->out_of_memory ? &d->discarded : &d->routine->steps.items[d->routine->steps.count - 1];
}

step *emit_plain(decoder *d, step_action *action, ptx_type type, uint32_t inputs) {
  expect_operands(d, inputs + 1);
  row_id rows[STEP_INPUTS] = {0};
  for (uint32_t i = 0; i < inputs; i++) rows[i] = input(d, i + 1, type);
  step *added = emit(d, action, type, output(d), 0, 0);
  memcpy(added->in, rows, sizeof rows);
  return added;
}

step decode_address(decoder *d, uint32_t index, ptx_space space, ptx_type type, uint32_t count) {
  const ptx_function *function = d->routine->function;
  ptx_operand base = *operand_at(d, index);
  require(d, base.bracketed && type != PTX_NO_TYPE && count <= STEP_OUTPUTS);
  step access = typed_step(d, type);
  access.count = (uint8_t)lesser(count, STEP_OUTPUTS);
  access.offset = (uint64_t)base.value;
  base.value = 0;
  access.in[0] = value_row(d, &base, PTX_U64);
  if (base.kind == PTX_REGISTER && ptx_type_bytes(function->registers[base.index].type) < 8) {
    row_id whole = temporary_row(d);
    emit_widen(d, PTX_U32, whole, sum_row(d, access.in[0], access.offset));
    access.in[0] = whole;
    access.offset = 0;
  }
  if (base.kind == PTX_VARIABLE && space == PTX_GENERIC) space = base.variable->space;
  // A function's parameters, and the arguments of calls, are on the stack.
  bool on_stack =
      !function->is_kernel || (base.kind == PTX_VARIABLE && base.variable->role != PTX_PARAMETER);
  access.space = space == PTX_PARAM && on_stack ? PTX_LOCAL : space;
  access.cache_slot = (uint32_t)(d->routine->steps.count % RANGES_BY_STEP);
  return access;
}
