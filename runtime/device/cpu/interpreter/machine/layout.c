// Where variables lie in a block's shared memory and in a thread's stack.
#include "runtime/device/cpu/interpreter/machine/machine.h"

// Even a function without variables takes this much, so that endless recursion overflows.
enum { FRAME_OVERHEAD_BYTES = 64, LEAST_ALIGNMENT = 16 };

// Past any limit that a launch is checked against, sizes stop growing.
static uint64_t place(uint64_t *end, const ptx_variable *variable) {
  uint64_t offset = round_up(*end, variable->alignment);
  *end = lesser(offset + variable->size, GIB);
  return offset;
}

static bool place_shared(kernel_image *image, const ptx_operand *operand, uint64_t *alignment) {
  if (operand->kind >= PTX_VECTOR) {
    for (uint32_t i = 0; i < operand->count; i++)
      if (!place_shared(image, &operand->elements[i], alignment)) return false;
    return true;
  }
  const ptx_variable *variable = operand->variable;
  if (operand->kind != PTX_VARIABLE || variable->space != PTX_SHARED) return true;
  if (variable->dynamic) *alignment = greater(*alignment, variable->alignment);
  if (variable->dynamic || table_get(&image->shared_offsets, (uintptr_t)variable)) return true;
  uintptr_t offset = place(&image->static_shared_end, variable);
  return table_put(&image->shared_offsets, (uintptr_t)variable, (void *)offset);
}

bool layout_shared(kernel_image *image, const ptx_function *kernel) {
  uint64_t alignment = LEAST_ALIGNMENT;
  bool placed = true;
  image->static_shared_end = RESERVED_SHARED_BYTES;
  for (size_t i = 0; i < kernel->reachable_count; i++) {
    const ptx_function *function = kernel->reachable[i];
    for (size_t j = 0; j < function->instruction_count; j++) {
      const ptx_instruction *instruction = &function->instructions[j];
      for (uint32_t k = 0; k < instruction->operand_count; k++)
        placed &= place_shared(image, &instruction->operands[k], &alignment);
    }
  }
  image->dynamic_shared_offset = round_up(image->static_shared_end, alignment);
  return placed;
}

uint64_t shared_offset(const kernel_image *image, const ptx_variable *variable) {
  return variable->dynamic ? image->dynamic_shared_offset
                           : (uintptr_t)table_get(&image->shared_offsets, (uintptr_t)variable);
}

static size_t stack_index(const ptx_function *function, const ptx_variable *variable) {
  size_t before = variable->role == PTX_PARAMETER ? 0 : function->parameter_count;
  return before + (variable->role == PTX_OF_BODY ? function->result_count : 0) + variable->index;
}

static void place_on_stack(routine *code, const ptx_variable *const *variables, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (variables[i]->space == PTX_SHARED) continue;
    code->offsets[stack_index(code->function, variables[i])] =
        (uint32_t)place(&code->stack_bytes, variables[i]);
    code->stack_alignment = greater(code->stack_alignment, variables[i]->alignment);
  }
}

bool layout_stack(routine *code) {
  const ptx_function *function = code->function;
  size_t count = function->parameter_count + function->result_count + function->variable_count;
  code->offsets = calloc(count + 1, sizeof *code->offsets);
  if (!code->offsets) return false;
  code->stack_alignment = LEAST_ALIGNMENT;
  if (!function->is_kernel) {
    code->stack_bytes = FRAME_OVERHEAD_BYTES;
    place_on_stack(code, function->parameters, function->parameter_count);
  }
  place_on_stack(code, function->results, function->result_count);
  place_on_stack(code, function->variables, function->variable_count);
  return true;
}

uint32_t stack_offset(const routine *code, const ptx_variable *variable) {
  return code->offsets[stack_index(code->function, variable)];
}

interpreter_needs interpreter_kernel_needs(const ptx_function *kernel) {
  kernel_image image = {0};
  layout_shared(&image, kernel); // without memory, a variable may be counted twice
  table_clear(&image.shared_offsets, NULL);
  uint64_t local_bytes = 0;
  for (size_t i = 0; i < kernel->variable_count; i++)
    if (kernel->variables[i]->space == PTX_LOCAL) place(&local_bytes, kernel->variables[i]);
  return (interpreter_needs){
      (uint32_t)(image.static_shared_end - RESERVED_SHARED_BYTES), (uint32_t)local_bytes,
      kernel->max_threads ? (uint32_t)lesser(kernel->max_threads, MAX_BLOCK_THREADS)
                          : MAX_BLOCK_THREADS};
}
