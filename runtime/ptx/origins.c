#include "runtime/ptx/origins.h"

typedef struct {
  kernel_origins *found;
  arena *memory;
  const ptx_program *program;
  const ptx_function *kernel, *function;
  function_origins *own; // the function's
  origins private_memory;
  bool changed, is_settled;
} tracing;

bool ptx_is_virtual_table(const ptx_variable *variable) {
  return !strncmp(variable->name, "_ZT", 3);
}

static origins joined(origins a, origins b) {
  return (origins){a.direct | b.direct, a.loaded | b.loaded};
}

static void widen(tracing *t, origins *known, origins more) {
  t->changed |= more.direct & ~known->direct || more.loaded & ~known->loaded;
  *known = joined(*known, more);
}

static function_origins *reach(tracing *t, const ptx_function *f) {
  function_origins *own = &t->found->functions[f->index];
  if (own->is_reached) return own;
  *own = (function_origins){true,
                            false,
                            ARENA_NEW(t->memory, origins, f->register_count),
                            ARENA_NEW(t->memory, origins, f->parameter_count),
                            ARENA_NEW(t->memory, origins, f->result_count),
                            ARENA_NEW(t->memory, origins, f->variable_count),
                            ARENA_NEW(t->memory, source_set, f->register_count)};
  ARENA_ADD(t->memory, t->found->reached, f);
  t->found->is_lost |= f->unknown != NULL;
  t->changed = true;
  return own;
}

// What a variable in the parameter space holds, unless it is the kernel's own. NULL for any other.
static origins *cell_of(const tracing *t, const ptx_operand *named) {
  const ptx_variable *v = named->kind == PTX_VARIABLE ? named->variable : NULL;
  if (!v || v->space != PTX_PARAM) return NULL;
  if (v->role == PTX_PARAMETER)
    return t->function->is_kernel ? NULL : &t->own->parameters[v->index];
  return v->role == PTX_RESULT ? &t->own->results[v->index] : &t->own->variables[v->index];
}

static source_set source_of(const ptx_variable *v) {
  if (v->space == PTX_GLOBAL || v->space == PTX_CONST)
    return ptx_is_virtual_table(v) ? FROM_CODE : FROM_VARIABLES;
  return FROM_PRIVATE;
}

static origins value_of(tracing *t, const ptx_operand *operand) {
  origins all = {0}, *cell = cell_of(t, operand);
  if (cell) { // its address is taken
    widen(t, &t->private_memory, *cell);
    widen(t, cell, t->private_memory);
  }
  if (operand->kind == PTX_REGISTER) return t->own->registers[operand->index];
  if (operand->kind == PTX_FUNCTION) return (origins){FROM_CODE, 0};
  if (operand->kind == PTX_VARIABLE)
    all.direct = operand->variable->space == PTX_PARAM && !cell ? FROM_PARAMETERS
                                                                : source_of(operand->variable);
  if (operand->kind == PTX_SPECIAL) {
    t->found->varies |= operand->index >= PTX_SPECIAL_SMID || operand->index == PTX_SPECIAL_WARPID;
    // Cooperative groups find their workspace so, and it is none of the program's memory.
    if (operand->index == PTX_SPECIAL_ENVREG1 || operand->index == PTX_SPECIAL_ENVREG2)
      all.direct = FROM_PRIVATE;
  }
  for (uint32_t i = 0; operand->kind >= PTX_VECTOR && i < operand->count; i++)
    all = joined(all, value_of(t, &operand->elements[i]));
  return all;
}

static void assign(tracing *t, const ptx_operand *to, origins value, source_set pieces) {
  for (uint32_t i = 0; to->kind >= PTX_VECTOR && i < to->count; i++)
    assign(t, &to->elements[i], value, pieces);
  if (to->kind != PTX_REGISTER || to->bracketed) return;
  ptx_type type = t->function->registers[to->index].type;
  if (type == PTX_PRED || ptx_type_family(type) == PTX_FLOATING) return;
  widen(t, &t->own->registers[to->index], value);
  t->own->pieces[to->index] |= pieces;
}

static source_set pieces_in(const tracing *t, const ptx_operand *data) {
  source_set all = data->kind == PTX_REGISTER ? t->own->pieces[data->index] : 0;
  for (uint32_t i = 0; data->kind >= PTX_VECTOR && i < data->count; i++)
    all |= pieces_in(t, &data->elements[i]);
  return all;
}

static bool assembles(const tracing *t, const ptx_instruction *at, origins inputs) {
  if (ptx_type_bytes(at->types[0]) != 8 || at->operand_count < 2 || inputs.direct & FROM_PRIVATE)
    return false;
  if (at->opcode == PTX_OP_CVTA) return t->is_settled && !inputs.direct && !inputs.loaded;
  return at->operands[1].kind == PTX_VECTOR || at->opcode == PTX_OP_BFI ||
         (at->opcode == PTX_OP_OR && at->operands[at->operand_count - 1].kind == PTX_REGISTER);
}

static void compute(tracing *t, const ptx_instruction *at) {
  origins all = {0};
  int with_origins = 0, loaded = 0;
  for (uint32_t i = 1; i < at->operand_count; i++) {
    origins each = value_of(t, &at->operands[i]);
    with_origins += each.direct || each.loaded;
    loaded += each.loaded != 0;
    all = joined(all, each);
  }
  bool compares = at->opcode == PTX_OP_SETP || at->opcode == PTX_OP_SET;
  if (with_origins > 1 && all.loaded && at->opcode != PTX_OP_SELP) {
    t->found->related = joined(t->found->related, all);
    if (!compares) t->found->offset = joined(t->found->offset, all);
    t->found->adds_loaded_values |= !compares && loaded > 1;
  }
  if (at->opcode == PTX_OP_ALLOCA || at->opcode == PTX_OP_STACKSAVE ||
      (at->opcode == PTX_OP_CVTA && (at->space == PTX_SHARED || at->space == PTX_LOCAL)))
    all = (origins){FROM_PRIVATE, 0};
  if (assembles(t, at, all)) all.direct |= FROM_PIECES;
  t->found->varies |= at->opcode == PTX_OP_ACTIVEMASK;
  if (at->operand_count && !compares) assign(t, at->operands, all, 0);
}

static origins arguments_between(const tracing *t, uint64_t begin, uint64_t end) {
  origins all = {0};
  for (uint64_t word = begin / 8; word < t->found->word_count && 8 * word < end; word++)
    all.direct |= t->found->words[word];
  return all;
}

static origins contents_at(const tracing *t, origins address) {
  const source_set unseen = FROM_PRIVATE | FROM_CODE | FROM_PARAMETERS;
  origins held = {address.direct & FROM_CODE, address.loaded | (address.direct & ~unseen)};
  if (address.direct & FROM_PRIVATE) held = joined(held, t->private_memory);
  return address.direct & FROM_PARAMETERS ? joined(held, arguments_between(t, 0, UINT64_MAX))
                                          : held;
}

static origins address_of(tracing *t, const ptx_instruction *at, const ptx_operand *address) {
  bool is_plain = at->opcode != PTX_OP_CP && at->opcode != PTX_OP_CP_BULK;
  ptx_space space = is_plain || address == at->operands ? at->space : at->source_space;
  if (space == PTX_SHARED || space == PTX_LOCAL) return (origins){FROM_PRIVATE, 0};
  origins all = value_of(t, address);
  if (all.direct & FROM_PIECES || (t->is_settled && !all.direct && !all.loaded))
    t->found->is_lost = true;
  return all;
}

static void load(tracing *t, const ptx_instruction *at, const ptx_operand *from) {
  uint64_t width = ptx_type_bytes(at->types[0]);
  origins *cell = cell_of(t, from);
  if (cell) {
    assign(t, at->operands, *cell, 0);
  } else if (from->kind == PTX_VARIABLE && from->variable->space == PTX_PARAM) {
    uint64_t first = ptx_parameter_offset(t->kernel, from->variable->index) + (uint64_t)from->value;
    assign(t, at->operands, arguments_between(t, first, first + width * at->vector), 0);
  } else {
    origins address = address_of(t, at, from), held = contents_at(t, address);
    bool may_be_piece = (width == 1 || at->vector > 1) && !(address.direct & FROM_PRIVATE);
    t->found->read = joined(t->found->read, address);
    if (t->own->is_summarised || origins_is_object_read(t->found, t->function, at))
      t->found->read_unseen |= address.direct;
    t->found->is_deep |= width >= 8 && address.loaded;
    assign(t, at->operands, width >= 8 ? held : (origins){0}, may_be_piece ? held.loaded : 0);
  }
}

static void store(tracing *t, const ptx_instruction *at, const ptx_operand *to, origins value) {
  origins *cell = cell_of(t, to), address = {0};
  if (cell)
    widen(t, cell, value);
  else
    address = address_of(t, at, to);
  if (address.direct & FROM_PRIVATE) widen(t, &t->private_memory, value);
  address.direct &= ~(source_set)FROM_PRIVATE;
  if (!address.direct && !address.loaded) return;
  t->found->written = joined(t->found->written, address);
  t->found->stored = joined(t->found->stored, value);
  t->found->summaries_only_read &= !t->own->is_summarised;
}

// Any but a plain load or store may both read and write at each of its addresses.
static void access(tracing *t, const ptx_instruction *at) {
  bool loads = at->opcode == PTX_OP_LD || at->opcode == PTX_OP_LDU,
       stores = at->opcode == PTX_OP_ST;
  bool is_plain = (loads || stores) && !ptx_has_any(at, PTX_MOD_VOLATILE, PTX_MOD_SYS);
  origins data = {0};
  t->found->varies |= !is_plain;
  t->found->summaries_only_read &= is_plain || !t->own->is_summarised;
  for (uint32_t i = 1; !loads && i < at->operand_count; i++) {
    const ptx_operand *each = &at->operands[i];
    if (!each->bracketed)
      data = joined(joined(data, value_of(t, each)), (origins){0, pieces_in(t, each)});
    else if (at->opcode == PTX_OP_CP || at->opcode == PTX_OP_CP_BULK)
      data = joined(data, contents_at(t, address_of(t, at, each)));
  }
  for (const ptx_operand *each = at->operands; each < at->operands + at->operand_count; each++) {
    if (each->bracketed && !stores) load(t, at, each);
    if (each->bracketed && !loads) store(t, at, each, data);
  }
}

static bool fits(const ptx_operand *list, const ptx_variable *const *formal, size_t count) {
  for (size_t i = 0; i < count && list->count == count; i++)
    if (list->elements[i].kind == PTX_VARIABLE &&
        list->elements[i].variable->size != formal[i]->size)
      return false;
  return list->count == count;
}

static void give_results(tracing *t, const ptx_operand *list, const origins *results) {
  for (uint32_t i = 0; i < list->count; i++) {
    origins *cell = cell_of(t, &list->elements[i]);
    if (cell) widen(t, cell, results[i]);
    assign(t, &list->elements[i], results[i], 0);
  }
}

static void call_driver(tracing *t, const ptx_instruction *at, const char *name) {
  kernel_origins *found = t->found;
  if (!strcmp(name, "__assertfail")) return;
  found->summaries_only_read &= !t->own->is_summarised;
  if (!strcmp(name, "vprintf")) {
    found->varies = true;
    found->read = joined(found->read, t->private_memory); // as strings
    for (uint32_t i = 0; i < at->operands[2].count; i++)
      found->read = joined(found->read, value_of(t, &at->operands[2].elements[i]));
  } else if ((!strcmp(name, "malloc") || !strcmp(name, "free")) && at->operands->count <= 1) {
    const origins *given = at->operands[2].count ? cell_of(t, at->operands[2].elements) : NULL;
    found->uses_heap = true;
    if (given && !strcmp(name, "free")) found->freed = joined(found->freed, *given);
    give_results(t, at->operands, &(origins){FROM_HEAP, 0});
  } else {
    found->is_lost = true;
  }
}

static bool calls(const ptx_function *f, const ptx_function *sought, bool *seen) {
  for (size_t i = 0; i < f->instruction_count; i++) {
    const ptx_instruction *at = &f->instructions[i];
    if (at->opcode != PTX_OP_CALL || at->operands[1].kind != PTX_FUNCTION) continue;
    const ptx_function *callee = at->operands[1].function;
    if (callee == sought) return true;
    if (seen[callee->index]) continue;
    seen[callee->index] = true;
    if (calls(callee, sought, seen)) return true;
  }
  return false;
}

static void call(tracing *t, const ptx_instruction *at, const ptx_function *callee) {
  bool is_new = !t->found->functions[callee->index].is_reached;
  function_origins *theirs = reach(t, callee);
  bool is_summarised =
      t->own->is_summarised || at->operands[1].kind != PTX_FUNCTION ||
      (is_new && calls(callee, callee, ARENA_NEW(t->memory, bool, ptx_function_count(t->program))));
  t->changed |= is_summarised && !theirs->is_summarised;
  theirs->is_summarised |= is_summarised;
  for (size_t i = 0; i < callee->parameter_count; i++) {
    const ptx_operand *argument = &at->operands[2].elements[i];
    const origins *cell = cell_of(t, argument);
    widen(t, &theirs->parameters[i], cell ? *cell : value_of(t, argument));
  }
  if (at->operands->count == callee->result_count) give_results(t, at->operands, theirs->results);
}

static void call_any(tracing *t, const ptx_instruction *at) {
  const ptx_operand *target = &at->operands[1];
  if (target->kind == PTX_FUNCTION) {
    if (target->function->defined)
      call(t, at, target->function);
    else
      call_driver(t, at, target->function->name);
    return;
  }
  origins pointer = value_of(t, target);
  t->found->calls_indirectly = true;
  t->found->read = joined(t->found->read, pointer);
  t->found->summaries_only_read &= !(pointer.direct & ~(source_set)FROM_CODE);
  for (size_t i = 0; i < ptx_function_count(t->program); i++) {
    const ptx_function *f = ptx_function_at(t->program, i);
    if (f->is_kernel || !f->defined || !fits(at->operands, f->results, f->result_count) ||
        !fits(&at->operands[2], f->parameters, f->parameter_count))
      continue;
    if (f->instructions)
      call(t, at, f);
    else
      t->found->is_lost = true;
  }
}

static const ptx_operand *first_address(const ptx_instruction *at) {
  for (uint32_t i = 0; i < at->operand_count; i++)
    if (at->operands[i].bracketed) return &at->operands[i];
  return NULL;
}

static void trace(tracing *t, const ptx_instruction *at) {
  kernel_origins *found = t->found;
  ptx_effect effect = ptx_effect_of(at->opcode);
  const ptx_operand *address = first_address(at);
  const char *word = at->mnemonic.begin;
  bool is_surface = address && !at->opcode && !strncmp(word, "su", 2);
  bool samples = address && !is_surface && address->kind == PTX_LIST && word[0] == 't';
  if (at->unknown || samples || effect > PTX_JUMPS) {
    found->varies |= at->unknown || samples;
    found->summaries_only_read &= !t->own->is_summarised;
  }
  if (is_surface || samples) {
    found->uses_surfaces |= is_surface;
    found->samples |= samples;
  } else if (at->unknown && (address || effect == PTX_JUMPS)) {
    found->is_lost = true;
  } else if (at->opcode == PTX_OP_CALL) {
    call_any(t, at);
  } else if (effect == PTX_ACCESSES) {
    access(t, at);
  } else if (effect <= PTX_COMPUTES) {
    compute(t, at);
  }
}

static void number_words(tracing *t) {
  kernel_origins *found = t->found;
  size_t count = t->kernel->parameter_count - t->kernel->has_part;
  source_set next = FROM_FIRST_WORD;
  found->word_count = ptx_parameter_bytes(t->kernel, count) / 8;
  found->words = ARENA_NEW(t->memory, source_set, found->word_count);
  for (size_t i = 0; i < count; i++) {
    const ptx_variable *parameter = t->kernel->parameters[i];
    for (uint64_t word = 0; parameter->alignment >= 8 && word < parameter->size / 8; word++) {
      found->words[ptx_parameter_offset(t->kernel, i) / 8 + word] = next;
      if (next << 1) next <<= 1;
    }
  }
}

static void settle(tracing *t) {
  do {
    t->changed = false;
    for (size_t i = 0; i < t->found->reached.count; i++) {
      t->function = t->found->reached.items[i];
      t->own = &t->found->functions[t->function->index];
      for (size_t j = 0; j < t->function->instruction_count; j++)
        trace(t, &t->function->instructions[j]);
    }
  } while (t->changed);
}

void origins_find(kernel_origins *out, arena *memory, const ptx_program *program,
                  const ptx_function *kernel) {
  *out = (kernel_origins){.summaries_only_read = true,
                          .functions =
                              ARENA_NEW(memory, function_origins, ptx_function_count(program))};
  tracing t = {out, memory, program, .kernel = kernel};
  number_words(&t);
  reach(&t, kernel);
  settle(&t);
  t.is_settled = true; // an address that has no origin by now will get none
  settle(&t);
}

bool origins_is_object_read(const kernel_origins *o, const ptx_function *function,
                            const ptx_instruction *load) {
  const ptx_operand *from = load->operand_count > 1 ? &load->operands[1] : NULL;
  if (!from || load->space > PTX_CONST) return false;
  origins address = {0};
  if (from->kind == PTX_REGISTER) address = o->functions[function->index].registers[from->index];
  if (from->kind == PTX_VARIABLE) address.direct = source_of(from->variable);
  return address.loaded || address.direct & (FROM_CODE | origins_followed(o));
}
