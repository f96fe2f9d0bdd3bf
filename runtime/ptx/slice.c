#include "runtime/ptx/slice.h"

// What instructions share besides registers.
enum { SHARED_MEMORY = 1, LOCAL_MEMORY = 2, CALL_ARGUMENTS = 4, CARRY = 8 };

typedef struct {
  ptx_slice *slice;
  const ptx_graph *graph;
  const ptx_instruction *instructions;
  bool *is_needed;   // by register
  unsigned needed;   // of the state above
  unsigned exposed;  // the memory that a generic address may name
  bool calls_purely; // every function that it can reach computes from its arguments and tables
  bool has_grown;
} slicer;

static unsigned state_in(const slicer *s, ptx_space space) {
  if (space == PTX_GENERIC) return s->exposed;
  if (space == PTX_SHARED) return SHARED_MEMORY;
  return space == PTX_LOCAL ? LOCAL_MEMORY : space == PTX_PARAM ? CALL_ARGUMENTS : 0;
}

static bool is_plain_load(const ptx_instruction *at) {
  return at->opcode == PTX_OP_LD || at->opcode == PTX_OP_LDU || at->opcode == PTX_OP_TEX ||
         at->opcode == PTX_OP_TLD4;
}

static bool is_barrier(const ptx_instruction *at) {
  return at->opcode == PTX_OP_BAR || at->opcode == PTX_OP_BARRIER;
}

static bool loads_an_argument(const ptx_instruction *at) {
  return at->opcode == PTX_OP_LD && at->operands[1].kind == PTX_VARIABLE &&
         at->operands[1].variable->role == PTX_PARAMETER;
}

static unsigned state_read_by(const slicer *s, const ptx_instruction *at) {
  if (at->opcode == PTX_OP_CALL) return CALL_ARGUMENTS | LOCAL_MEMORY;
  if (at->opcode == PTX_OP_ADDC || at->opcode == PTX_OP_SUBC || at->opcode == PTX_OP_MADC)
    return CARRY;
  return at->opcode == PTX_OP_LD && !loads_an_argument(at) ? state_in(s, at->space) : 0;
}

static unsigned state_written_by(const slicer *s, const ptx_instruction *at) {
  ptx_effect effect = ptx_effect_of(at->opcode);
  if (ptx_ends_thread(at) || is_plain_load(at)) return 0;
  if (at->opcode == PTX_OP_CALL)
    return CALL_ARGUMENTS | LOCAL_MEMORY | (s->calls_purely ? 0 : SHARED_MEMORY);
  if (is_barrier(at) || effect == PTX_ORDERS) return SHARED_MEMORY;
  if (effect == PTX_ACCESSES) return state_in(s, at->space);
  return ptx_has(at, PTX_MOD_CC) ? CARRY : 0;
}

static void need(slicer *s, const ptx_operand *operand) {
  if (!operand || operand->kind != PTX_REGISTER || s->is_needed[operand->index]) return;
  s->has_grown = s->is_needed[operand->index] = true;
}

static void keep(slicer *s, uint32_t index) {
  s->has_grown = s->slice->fates[index].is_kept = true;
  LIST_EACH (read, s->graph->nodes[index].reads) s->is_needed[*read] = true;
  s->needed |= state_read_by(s, &s->instructions[index]);
}

static bool has_needed_result(const slicer *s, uint32_t index) {
  LIST_EACH (written, s->graph->nodes[index].writes) {
    if (s->is_needed[*written]) return true;
  }
  return false;
}

static bool decides_something(const slicer *s, const ptx_node *branch) {
  LIST_EACH (next, branch->next) {
    if (s->graph->nodes[*next].distance == UINT32_MAX) return true;
    for (uint32_t at = *next; at != branch->rejoins; at = s->graph->nodes[at].rejoins)
      if (s->slice->fates[at].is_kept || s->slice->fates[at].site) return true;
  }
  return false;
}

static bool is_due(const slicer *s, uint32_t index) {
  const ptx_instruction *at = &s->instructions[index];
  const ptx_node *n = &s->graph->nodes[index];
  return at->opcode == PTX_OP_BRX || has_needed_result(s, index) ||
         state_written_by(s, at) & s->needed || (n->next.count > 1 && decides_something(s, n));
}

static bool reads_a_changing_register(const ptx_instruction *at) {
  for (const ptx_operand *o = at->operands; o < at->operands + at->operand_count; o++)
    if (o->kind == PTX_SPECIAL &&
        (o->index == PTX_SPECIAL_WARPID || o->index >= PTX_SPECIAL_DYNAMIC_SMEM_SIZE))
      return true;
  return false;
}

static bool computes_alike(const ptx_instruction *at) {
  return ptx_effect_of(at->opcode) == PTX_COMPUTES && at->opcode != PTX_OP_ACTIVEMASK &&
         at->opcode != PTX_OP_ELECT && at->opcode != PTX_OP_ALLOCA &&
         !reads_a_changing_register(at);
}

static bool is_approximate(const ptx_instruction *at) {
  return ptx_has(at, PTX_MOD_APPROX) || ptx_has(at, PTX_MOD_FULL);
}

static bool is_pure(const ptx_instruction *at) {
  if (at->opcode == PTX_OP_ST) return at->space == PTX_PARAM || at->space == PTX_LOCAL;
  if (at->opcode == PTX_OP_LD) return at->space != PTX_SHARED && at->space != PTX_GENERIC;
  if (at->opcode == PTX_OP_CALL)
    return at->operands[1].kind == PTX_FUNCTION && at->operands[1].function->defined;
  return at->opcode == PTX_OP_BRA || at->opcode == PTX_OP_RET ||
         (computes_alike(at) && !ptx_could_be_fused(at) && !is_approximate(at));
}

static bool calls_purely(const ptx_function *kernel) {
  for (size_t i = 1; i < kernel->reachable_count; i++)
    for (size_t j = 0; j < kernel->reachable[i]->instruction_count; j++)
      if (!is_pure(&kernel->reachable[i]->instructions[j])) return false;
  return true;
}

// Whether ptxas fuses two instructions depends on what else uses the first, which slicing changes.
static bool may_fuse(const slicer *s, uint32_t index, const ptx_instruction *user, int depth) {
  LIST_EACH (read, s->graph->nodes[index].reads) {
    LIST_EACH (writer, s->graph->writers[*read]) {
      const ptx_instruction *at = &s->instructions[*writer];
      bool is_product = at->opcode == PTX_OP_MUL && ptx_could_be_fused(at);
      if (is_approximate(at) || (is_product && user->opcode != PTX_OP_MUL)) return true;
      if ((at->opcode == PTX_OP_MOV || at->opcode == PTX_OP_NEG) && depth &&
          may_fuse(s, *writer, user, depth - 1))
        return true;
    }
  }
  return false;
}

static bool is_safe_to_keep(const slicer *s, uint32_t index) {
  enum { MOVES_FOLLOWED = 3 };
  const ptx_instruction *at = &s->instructions[index];
  if (ptx_ends_thread(at) || is_plain_load(at) || is_barrier(at)) return true;
  switch (at->opcode) {
  case PTX_OP_BRA:
  case PTX_OP_BRX:
  case PTX_OP_FENCE:
  case PTX_OP_MEMBAR: return true;
  case PTX_OP_CALL: return s->calls_purely && is_pure(at);
  case PTX_OP_ST: return at->space > PTX_CONST;
  case PTX_OP_ATOM:
  case PTX_OP_RED:
    return at->space == PTX_SHARED && at->operation <= PTX_MOD_XOR &&
           ptx_type_family(at->types[0]) <= PTX_SIGNED && !has_needed_result(s, index);
  default:
    return computes_alike(at) && !((ptx_could_be_fused(at) || is_approximate(at)) &&
                                   may_fuse(s, index, at, MOVES_FOLLOWED));
  }
}

static bool need_site(slicer *s, const ptx_instruction *at) {
  bool is_access = at->opcode == PTX_OP_LD || at->opcode == PTX_OP_ST ||
                   at->opcode == PTX_OP_ATOM || at->opcode == PTX_OP_RED;
  if (!is_access || at->space > PTX_GLOBAL || ptx_address_of(at)->kind != PTX_REGISTER ||
      ptx_type_bytes(at->types[0]) * at->vector > PTX_WIDEST_SITE)
    return false;
  need(s, ptx_address_of(at));
  need(s, at->guard);
  if (s->slice->counts) need(s, ptx_address_of(at) + 1);
  return true;
}

static void note_arguments(const slicer *s, const ptx_instruction *at) {
  for (const ptx_operand *o = at->operands; o < at->operands + at->operand_count; o++) {
    if (o->kind != PTX_VARIABLE || o->variable->role != PTX_PARAMETER) continue;
    uint64_t size = o->variable->size, width = (uint64_t)ptx_type_bytes(at->types[0]) * at->vector;
    bool is_part = loads_an_argument(at) && o->value >= 0 && (uint64_t)o->value + width <= size;
    bool *start = s->slice->relevant + ptx_parameter_offset(s->slice->kernel, o->variable->index);
    memset(start + (is_part ? o->value : 0), true, is_part ? width : size);
  }
}

// A branch that decides nothing takes the shortest way, which passes no loop.
static bool finish(const slicer *s, uint32_t index) {
  const ptx_node *n = &s->graph->nodes[index], *nodes = s->graph->nodes;
  ptx_fate *fate = &s->slice->fates[index];
  if (fate->is_kept) {
    note_arguments(s, &s->instructions[index]);
    return is_safe_to_keep(s, index);
  }
  if (s->instructions[index].opcode == PTX_OP_BRA || ptx_ends_thread(&s->instructions[index]))
    fate->is_taken =
        n->next.count == 1 || nodes[n->next.items[1]].distance < nodes[n->next.items[0]].distance;
  return true;
}

bool ptx_slice_complete(ptx_slice *slice, const ptx_graph *kernel, arena *memory) {
  const ptx_function *function = slice->kernel = kernel->function;
  uint32_t count = kernel->count - 1;
  slicer s = {slice, kernel, function->instructions,
              ARENA_NEW(memory, bool, function->register_count),
              .calls_purely = calls_purely(function)};
  slice->relevant =
      ARENA_NEW(memory, bool, ptx_parameter_bytes(function, function->parameter_count));
  for (uint32_t i = 0; i < count; i++) {
    const ptx_instruction *at = &s.instructions[i];
    slice->fates[i] = (ptx_fate){.site = slice->fates[i].site};
    if (at->opcode == PTX_OP_CVTA) s.exposed |= state_in(&s, at->space) & ~CALL_ARGUMENTS;
    if (slice->fates[i].site && !need_site(&s, at)) return false;
  }
  do {
    s.has_grown = false;
    for (uint32_t i = count; i--;)
      if (!slice->fates[i].is_kept && is_due(&s, i)) keep(&s, i);
  } while (s.has_grown);
  for (uint32_t i = 0; i < count; i++)
    if (!finish(&s, i)) return false;
  return true;
}
