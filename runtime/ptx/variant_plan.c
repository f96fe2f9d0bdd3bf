#include "runtime/ptx/variant_plan.h"

typedef struct {
  variant_plan *plan;
  const ptx_function *function;
  const ptx_instruction *instruction;
  ptx_error *error;
} site;

typedef bool operand_visitor(const site *at, const ptx_operand *operand);

static bool visit(const site *at, const ptx_operand *operands, uint32_t count,
                  operand_visitor *visitor) {
  for (const ptx_operand *operand = operands; count--; operand++)
    if (!(operand->kind >= PTX_VECTOR ? visit(at, operand->elements, operand->count, visitor)
                                      : visitor(at, operand)))
      return false;
  return true;
}

static bool each_operand(variant_plan *plan, operand_visitor *visitor, ptx_error *error) {
  for (size_t i = 0; i < plan->kernel->reachable_count; i++) {
    const ptx_function *function = plan->kernel->reachable[i];
    for (size_t j = 0; j < function->instruction_count; j++) {
      const ptx_instruction *instruction = &function->instructions[j];
      site at = {plan, function, instruction, error};
      if (!visit(&at, instruction->operands, instruction->operand_count, visitor)) return false;
    }
  }
  return true;
}

size_t variable_place(const variable_list *list, const ptx_variable *variable) {
  size_t place = 0;
  while (place < list->count && list->items[place] != variable) place++;
  return place;
}

long variant_word(const variant_plan *plan, const ptx_function *function,
                  const ptx_instruction *instruction, const ptx_operand *operand) {
  if (operand->kind == PTX_VARIABLE && operand->variable->role == PTX_OF_MODULE &&
      operand->variable->space != PTX_SHARED)
    return WORD_VARIABLES + (long)variable_place(&plan->variables, operand->variable);
  if (operand->kind != PTX_SPECIAL || ptx_is_marked_read(function, instruction)) return -1;
  if (operand->index == PTX_SPECIAL_CTAID) return WORD_FIRST + operand->value;
  return operand->index == PTX_SPECIAL_NCTAID ? WORD_ELSEWHERE + operand->value : -1;
}

bool variant_rebases(const variant_plan *plan, const ptx_instruction *instruction,
                     const ptx_operand *operand) {
  bool is_source = instruction->source_space && operand == instruction->operands + 1;
  ptx_space space = is_source ? instruction->source_space : instruction->space;
  return plan->changes.rebase && operand->bracketed && space <= PTX_GLOBAL &&
         (operand->kind == PTX_REGISTER || operand->kind == PTX_INTEGER) &&
         instruction->opcode != PTX_OP_TEX && instruction->opcode != PTX_OP_TLD4;
}

bool variant_notes(const variant_plan *plan, const ptx_instruction *instruction) {
  const ptx_fate *fate = plan->changes.slice ? ptx_fate_of(plan->changes.slice, instruction) : NULL;
  return fate ? fate->site
              : plan->changes.marks && instruction->opcode == PTX_OP_ST &&
                    instruction->space <= PTX_GLOBAL && instruction->operands->kind != PTX_VARIABLE;
}

static bool stores_a_tile(const ptx_instruction *instruction) {
  return instruction->space <= PTX_GLOBAL &&
         (instruction->opcode == PTX_OP_CP_BULK || ptx_has(instruction, PTX_MOD_STORE));
}

static bool check_instruction(const site *at) {
  const ptx_instruction *instruction = at->instruction;
  if (at->plan->changes.marks && stores_a_tile(instruction))
    return ptx_refuse(at->error, "it stores whole tiles");
  if (instruction->unknown)
    return ptx_refuse(at->error, "it uses %.80s, which is unknown", instruction->unknown);
  if (ptx_is_marked_read(at->function, instruction) && !at->plan->kernel->has_part)
    return ptx_refuse(at->error, "it adds an offset of its own to blockIdx");
  if (instruction->space == PTX_CONST && instruction->opcode != PTX_OP_LD &&
      (instruction->opcode != PTX_OP_CVTA || instruction->types[0] != PTX_U64))
    return ptx_refuse(at->error, "it depends on where constant memory lies");
  return true;
}

static bool check_function(variant_plan *plan, const ptx_function *function, ptx_error *error) {
  const ptx_module *module = function->module, *kernels = plan->kernel->module;
  size_t length = ptx_span_length(module->target);
  if (function->unknown)
    return ptx_refuse(error, "it uses %.80s, which is unknown", function->unknown);
  if (function->calls_indirectly) return ptx_refuse(error, "it calls a function through a pointer");
  if (length != ptx_span_length(kernels->target) ||
      memcmp(module->target.begin, kernels->target.begin, length) != 0)
    return ptx_refuse(error, "it calls code that was compiled for another architecture");
  if (memmem(function->heading.begin, (size_t)(function->body.end - function->heading.begin),
             VARIANT_PREFIX, strlen(VARIANT_PREFIX)))
    return ptx_refuse(error, "it has a name that begins with " VARIANT_PREFIX);
  for (size_t i = 0; i < function->instruction_count; i++)
    if (!check_instruction(&(site){plan, function, &function->instructions[i], error}))
      return false;
  return true;
}

static bool survey_function(const site *at, const ptx_operand *operand) {
  const ptx_function *function = operand->function;
  if (at->instruction->opcode != PTX_OP_CALL || operand != &at->instruction->operands[1] ||
      function->is_kernel)
    return ptx_refuse(at->error, "it takes the address of %.120s", function->name);
  if (function->defined) return true;
  if (strcmp(function->name, "vprintf") != 0 && strcmp(function->name, "__assertfail") != 0)
    return ptx_refuse(at->error, "it calls %.120s, which has no PTX", function->name);
  for (size_t i = 0; i < at->plan->externals.count; i++)
    if (at->plan->externals.items[i] == function) return true;
  return LIST_ADD(at->plan->externals, function) || ptx_refuse(at->error, "out of memory");
}

static bool survey_variable(const site *at, const ptx_variable *variable) {
  if (variable->role != PTX_OF_MODULE) return true;
  variable_list *list = variable->space == PTX_SHARED ? &at->plan->shared : &at->plan->variables;
  return variable_place(list, variable) < list->count || LIST_ADD(*list, variable) ||
         ptx_refuse(at->error, "out of memory");
}

// A register takes the place of a special register or a variable, and must be of the same width.
static bool fits_register(const site *at, const ptx_operand *operand) {
  const ptx_instruction *instruction = at->instruction;
  long word = variant_word(at->plan, at->function, instruction, operand);
  if (word >= 0 && operand->bracketed) return word >= WORD_VARIABLES;
  ptx_type type = instruction->types[instruction->opcode == PTX_OP_CVT];
  if (word >= 0) return ptx_type_bytes(type) == (word < WORD_BASE ? 4 : 8);
  bool reads_globally =
      variant_rebases(at->plan, instruction, operand) || instruction->space == PTX_CONST;
  return !reads_globally || !operand->bracketed || operand->kind != PTX_REGISTER ||
         ptx_type_bytes(at->function->registers[operand->index].type) == 8;
}

static bool survey(const site *at, const ptx_operand *operand) {
  if (operand->kind == PTX_FUNCTION) return survey_function(at, operand);
  if (operand->kind == PTX_VARIABLE && !survey_variable(at, operand->variable)) return false;
  if (operand->kind == PTX_SPECIAL &&
      (operand->index == PTX_SPECIAL_ENVREG1 || operand->index == PTX_SPECIAL_ENVREG2))
    return ptx_refuse(at->error, "it synchronises the grid");
  return fits_register(at, operand) ||
         ptx_refuse(at->error, "it reads %.*s at an unusual width",
                    (int)ptx_span_length(operand->text), operand->text.begin);
}

static bool note_needs(const site *at, const ptx_operand *operand) {
  bool *needs = at->plan->needs[at->function->index];
  long word = variant_word(at->plan, at->function, at->instruction, operand);
  if (word >= 0) needs[word] = true;
  if (variant_rebases(at->plan, at->instruction, operand))
    needs[WORD_BASE] = needs[WORD_SIZE] = needs[WORD_SHIFT] = true;
  if (variant_notes(at->plan, at->instruction))
    memset(needs + WORD_NOTES, true, WORD_VARIABLES - WORD_NOTES);
  return true;
}

static bool pass_needs_up(const site *at, const ptx_operand *operand) {
  if (operand->kind != PTX_FUNCTION || !operand->function->defined) return true;
  bool *callers = at->plan->needs[at->function->index];
  for (size_t word = 0; word < at->plan->word_count; word++)
    if (at->plan->needs[operand->function->index][word] && !callers[word])
      callers[word] = at->plan->unsettled = true;
  return true;
}

static bool find_needs(variant_plan *plan, ptx_error *error) {
  plan->word_count = WORD_VARIABLES + plan->variables.count;
  plan->needs = calloc(plan->function_count, sizeof *plan->needs);
  if (!plan->needs) return ptx_refuse(error, "out of memory");
  for (size_t i = 0; i < plan->kernel->reachable_count; i++) {
    bool *needs = plan->needs[plan->kernel->reachable[i]->index] = calloc(plan->word_count, 1);
    if (!needs) return ptx_refuse(error, "out of memory");
  }
  each_operand(plan, note_needs, error);
  do {
    plan->unsettled = false;
    each_operand(plan, pass_needs_up, error);
  } while (plan->unsettled);
  return true;
}

// The driver follows the pointer of a %s by itself, and would not rebase it.
static bool may_print_strings(const variant_plan *plan) {
  for (size_t i = 0; i < plan->externals.count; i++) {
    if (strcmp(plan->externals.items[i]->name, "vprintf") != 0) continue;
    for (size_t j = 0; j < plan->variables.count; j++)
      if (ptx_formats_a_string(plan->variables.items[j])) return true;
  }
  return false;
}

bool variant_plan_make(variant_plan *plan, const ptx_program *program, const ptx_function *kernel,
                       ptx_changes changes, ptx_error *error) {
  *plan = (variant_plan){kernel, changes, .function_count = ptx_function_count(program)};
  for (size_t i = 0; i < kernel->reachable_count; i++)
    if (!check_function(plan, kernel->reachable[i], error)) return false;
  if (!each_operand(plan, survey, error)) return false;
  if (changes.rebase && may_print_strings(plan))
    return ptx_refuse(error, "it prints a string with %%s");
  return find_needs(plan, error);
}

void variant_plan_free(variant_plan *plan) {
  for (size_t i = 0; plan->needs && i < plan->function_count; i++) free(plan->needs[i]);
  free(plan->needs);
  LIST_FREE(plan->variables);
  LIST_FREE(plan->shared);
  LIST_FREE(plan->externals);
}
