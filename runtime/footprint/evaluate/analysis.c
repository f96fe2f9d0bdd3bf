// What is worked out once for each kernel.
#include "runtime/footprint/evaluate/evaluation.h"

typedef struct {
  flow *code;
  bool *is_named;
  LIST(size_t) variables;
} scan;

static void scan_operand(scan *all, const ptx_function *function,
                         const ptx_instruction *instruction, const ptx_operand *operand) {
  kernel_traits *traits = &all->code->traits;
  if (operand->kind == PTX_VECTOR || operand->kind == PTX_PAIR || operand->kind == PTX_LIST) {
    for (uint32_t i = 0; i < operand->count; i++)
      scan_operand(all, function, instruction, &operand->elements[i]);
  } else if (operand->kind == PTX_SPECIAL) {
    traits->lingers |= flow_is_clock(operand->index);
    bool names_block = operand->index == PTX_SPECIAL_CTAID || operand->index == PTX_SPECIAL_NCTAID;
    if (names_block && !traits->raw_block_index_at && !ptx_is_marked_read(function, instruction))
      traits->raw_block_index_at = instruction;
  } else if (operand->kind == PTX_FUNCTION) {
    const char *name = operand->function->name;
    if (!traits->prints_at && !strcmp(name, "vprintf")) traits->prints_at = instruction;
    traits->may_make_objects |= !strcmp(name, "malloc") || !strcmp(name, "free");
    bool is_called = instruction->opcode == PTX_OP_CALL && operand == &instruction->operands[1];
    traits->may_make_objects |= !is_called;
    if (!traits->first_at && !is_called && !traits->reads_objects) traits->first_at = instruction;
  } else if (operand->kind == PTX_VARIABLE) {
    const ptx_variable *variable = operand->variable;
    if (variable->role != PTX_OF_MODULE || variable->space == PTX_SHARED ||
        all->is_named[variable->index])
      return;
    all->is_named[variable->index] = true;
    traits->may_make_objects |= ptx_is_virtual_table(variable);
    if (traits->reads_objects && ptx_is_virtual_table(variable)) return;
    ARENA_ADD(&all->code->memory, all->variables, variable->index);
  }
}

// The traits that even an opaque kernel has. Knowing its loops narrows `may_wait` and `lingers`.
static void scan_functions(flow *code, const ptx_program *program) {
  scan all = {code, ARENA_NEW(&code->memory, bool, ptx_variable_count(program)), {0}};
  for (size_t i = 0; i < code->kernel->reachable_count; i++) {
    const ptx_function *function = code->kernel->reachable[i];
    if (code->objects_from && !code->objects_from->functions[function->index].is_reached) continue;
    for (size_t j = 0; j < function->instruction_count; j++) {
      const ptx_instruction *instruction = &function->instructions[j];
      code->traits.may_wait |= flow_sees_changes(instruction);
      for (uint32_t k = 0; k < instruction->operand_count; k++)
        scan_operand(&all, function, instruction, &instruction->operands[k]);
    }
  }
  code->traits.prints = code->traits.prints_at != NULL;
  code->traits.raw_block_index = code->traits.raw_block_index_at != NULL;
  code->traits.variables = all.variables.items;
  code->traits.variable_count = all.variables.count;
}

static void find_why_first(flow *code, const ptx_program *program) {
  kernel_traits *traits = &code->traits;
  if (traits->prints) traits->first_at = traits->prints_at;
  if (traits->first_at) traits->why_first = traits->prints ? WHY(PRINTF) : WHY(FUNCTION_ADDRESS);
  for (size_t i = 0; i < traits->variable_count && !traits->why_first; i++) {
    ptx_variable_info variable = ptx_variable_at(program, traits->variables[i]);
    if (variable.holds_address)
      traits->why_first = reason_with(ARENA_NEW(&code->memory, detailed_reason, 1),
                                      WHY(ADDRESS_IN_VARIABLE), variable.name);
  }
}

const reason *traits_why_not(const kernel_traits *traits, const ptx_instruction **at) {
  *at = traits->why_opaque  ? traits->opaque_at
        : traits->why_whole ? traits->whole_at
                            : traits->first_at;
  return traits->why_opaque  ? traits->why_opaque
         : traits->why_whole ? traits->why_whole
                             : traits->why_first;
}

static void measure_arguments(flow *code) {
  size_t count = code->kernel->parameter_count;
  code->argument_bytes = ptx_parameter_bytes(code->kernel, count);
  code->traits.relevant = code->relevant = ARENA_NEW(&code->memory, bool, code->argument_bytes);
}

static void make_constants(kernel_analysis *analysis) {
  flow *code = &analysis->code;
  analysis->constants = ARENA_NEW(&code->memory, const value *, code->registers.count);
  LIST_EACH (at, code->steps)
    for (int i = 0; at->in_slice && i < 3; i++) {
      const flow_register *input = &code->registers.items[at->in[i]];
      if (!input->is_constant) continue;
      value *made = ARENA_NEW(&code->memory, value, 1);
      made->number = form_constant(input->constant);
      made->origins = origins_of_number(input->constant);
      if (at->bits == 1 || i == 2) made->test = condition_constant(input->constant != 0);
      analysis->constants[at->in[i]] = made;
    }
}

const kernel_origins *analysis_origins(kernel_analysis *analysis) {
  if (!analysis->origins.functions) {
    if (setjmp(analysis->origins_memory.escape))
      analysis->origins.is_lost = true;
    else
      origins_find(&analysis->origins, &analysis->origins_memory, analysis->program,
                   analysis->code.kernel);
  }
  return analysis->origins.is_lost ? NULL : &analysis->origins;
}

static bool calls_indirectly(const ptx_function *kernel) {
  for (size_t i = 0; i < kernel->reachable_count; i++)
    if (kernel->reachable[i]->calls_indirectly) return true;
  return false;
}

// The host can read a function's address there, and put it anywhere.
static bool shows_functions(const ptx_program *program) {
  for (size_t i = 0; i < ptx_variable_count(program); i++) {
    const ptx_variable *v = ptx_module_variable(program, i);
    for (size_t j = 0; j < v->relocation_count; j++)
      if (v->relocations[j].function && !ptx_is_virtual_table(v)) return true;
  }
  return false;
}

// Each device has objects and code of its own, so none of their addresses may leave the kernel.
static void see_if_it_reads_objects(kernel_analysis *analysis) {
  flow *code = &analysis->code;
  if (!calls_indirectly(code->kernel) || shows_functions(analysis->program)) return;
  const kernel_origins *o = analysis_origins(analysis);
  if (!o || !o->summaries_only_read || o->uses_heap || o->written.loaded ||
      (o->written.direct | o->stored.loaded) & origins_followed(o) ||
      o->stored.direct & (FROM_CODE | FROM_VARIABLES) || origins_followed(o) & FROM_VARIABLES)
    return;
  code->objects_from = o;
  code->traits.reads_objects = true;
  for (size_t i = 0; i < o->word_count; i++)
    if (o->words[i] & (o->read.direct | o->written.direct | o->stored.direct | o->related.direct))
      memset(code->relevant + 8 * i, true, 8);
}

static void analyse(kernel_analysis *analysis, const ptx_program *program) {
  flow *code = &analysis->code;
  measure_arguments(code);
  see_if_it_reads_objects(analysis);
  scan_functions(code, program);
  find_why_first(code, program);
  flow_lower(code);
  flow_resolve_places(code);
  flow_build_graph(code);
  flow_find_swap_loops(code);
  flow_sort_atomics(code);
  flow_find_traits(code);
  flow_find_counters(code);
  flow_slice(code);
  flow_assign_slots(code);
  flow_find_short_cuts(code);
  shifts_prepare(code, &analysis->shifts);
  make_constants(analysis);
}

static bool try_to_analyse(kernel_analysis *analysis, const ptx_program *program) {
  switch (setjmp(analysis->code.memory.escape)) {
  case 0: analyse(analysis, program); return true;
  case FLOW_REFUSED: return true;
  default: return false;
  }
}

kernel_analysis *analysis_new(const ptx_program *program, const ptx_function *kernel) {
  kernel_analysis *analysis = calloc(1, sizeof *analysis);
  if (!analysis) return NULL;
  analysis->program = program;
  analysis->code.kernel = kernel;
  if (try_to_analyse(analysis, program)) return analysis;
  analysis_free(analysis);
  return NULL;
}

const kernel_traits *analysis_traits(const kernel_analysis *analysis) {
  return &analysis->code.traits;
}

void analysis_free(kernel_analysis *analysis) {
  if (!analysis) return;
  arena_free(&analysis->code.memory);
  arena_free(&analysis->scratch);
  arena_free(&analysis->origins_memory);
  arena_free(&analysis->scout_memory);
  free(analysis);
}
