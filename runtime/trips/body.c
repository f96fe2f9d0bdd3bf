// Gives each instruction its kind, and finds the body, its meetings and the lead pointer.
#include "runtime/trips/code.h"

// Whether its result may differ between groups, or depends on other threads or on a hidden flag.
static bool is_special(const ptx_instruction *at) {
  static const bool special[PTX_OPCODE_COUNT] = {
      [PTX_OP_ACTIVEMASK] = true, [PTX_OP_ADDC] = true,  [PTX_OP_ALLOCA] = true,
      [PTX_OP_ELECT] = true,      [PTX_OP_MADC] = true,  [PTX_OP_MATCH] = true,
      [PTX_OP_MMA] = true,        [PTX_OP_REDUX] = true, [PTX_OP_SHFL] = true,
      [PTX_OP_STACKSAVE] = true,  [PTX_OP_SUBC] = true,  [PTX_OP_VOTE] = true};
  for (uint32_t i = 0; i < at->operand_count; i++)
    if (at->operands[i].kind == PTX_SPECIAL && at->operands[i].index > PTX_SPECIAL_LANEID)
      return true;
  return special[at->opcode] || ptx_has(at, PTX_MOD_CC) ||
         (at->opcode == PTX_OP_CVTA && at->space > PTX_GLOBAL);
}

// A generic address is a global one, since the body makes no other.
static bool is_global_access(const trip_code *code, const ptx_instruction *at) {
  ptx_opcode opcode = at->opcode;
  if (opcode != PTX_OP_LD && opcode != PTX_OP_ST && opcode != PTX_OP_ATOM && opcode != PTX_OP_RED)
    return false;
  uint32_t base = register_in(ptx_address_of(at));
  return at->space <= PTX_GLOBAL && base != NO_REGISTER && code->registers[base].bytes == 8;
}

static bool loads_an_argument(const ptx_instruction *at) {
  return at->opcode == PTX_OP_LD && at->space == PTX_PARAM;
}

// The bit of the argument word that it loads, or 0.
static uint64_t word_loaded(const trip_code *code, const ptx_instruction *at) {
  const ptx_operand *address = ptx_address_of(at), *base = address;
  const node *writer = code_only_writer(code, register_in(address));
  if (writer && writer->at->opcode == PTX_OP_MOV) base = &writer->at->operands[1];
  if (base->kind != PTX_VARIABLE || at->vector != 1 || ptx_type_bytes(at->types[0]) != 8) return 0;
  uint64_t offset =
      ptx_parameter_offset(code->kernel, base->variable->index) + (uint64_t)address->value;
  return offset % 8 == 0 && offset / 8 < 64 && (base == address || !base->value)
             ? UINT64_C(1) << offset / 8
             : 0;
}

static uint64_t pointers_in_result(const trip_code *code, const node *n) {
  ptx_opcode opcode = n->at->opcode;
  if (loads_an_argument(n->at)) return word_loaded(code, n->at);
  if (opcode != PTX_OP_MOV && opcode != PTX_OP_CVTA && opcode != PTX_OP_ADD &&
      opcode != PTX_OP_SELP && opcode != PTX_OP_MAD)
    return 0;
  uint64_t pointers = 0;
  for (uint32_t i = opcode == PTX_OP_MAD ? 3 : 1; i < n->at->operand_count; i++)
    if (n->at->operands[i].kind == PTX_REGISTER)
      pointers |= code->registers[n->at->operands[i].index].pointers;
  return pointers;
}

// These only guide the choice of keys, and any choice is safe.
static void find_pointers(trip_code *code) {
  for (bool changed = true; changed;) {
    changed = false;
    EACH_NODE (n, code, code->order) {
      if (n->writes.count != 1) continue;
      uint64_t *known = &code->registers[n->writes.items[0]].pointers,
               more = pointers_in_result(code, n);
      changed |= (more & ~*known) != 0;
      *known |= more;
    }
  }
}

static const trip_register *base_of(const trip_code *code, const node *n) {
  return &code->registers[ptx_address_of(n->at)->index];
}

static bool moves_in_a_loop(const trip_code *code, const node *n) {
  EACH_NODE (writer, code, base_of(code, n)->writers)
    if (writer->depth) return n->depth > 0;
  return false;
}

static node_kind kind_of(trip_code *code, node *n) {
  const ptx_instruction *at = n->at;
  if (at->opcode == PTX_OP_BRA) return BRANCHES;
  if (is_global_access(code, at))
    return at->opcode != PTX_OP_LD || moves_in_a_loop(code, n) ? STREAMS : COMPUTES;
  bool computes = ptx_effect_of(at->opcode) == PTX_COMPUTES && !is_special(at);
  return computes || loads_an_argument(at) || code_take_slot(code, n) ? COMPUTES : STOPS;
}

static void mark_body(trip_code *code) {
  bool *is_early = ARENA_NEW(&code->memory, bool, code->node_count); // no stop comes before it
  is_early[0] = true;
  EACH_NODE (n, code, code->order) {
    is_early[index_of(code, n)] &= n->kind != STOPS;
    for (int i = 0; is_early[index_of(code, n)] && i < n->next_count; i++)
      is_early[n->next[i]] = code->nodes[n->next[i]].kind != STOPS;
  }
  index_list pending = {0};
  EACH_NODE (n, code, code->order)
    if (is_early[index_of(code, n)] && n->kind == STREAMS && moves_in_a_loop(code, n))
      ARENA_ADD(&code->memory, pending, index_of(code, n));
  while (pending.count) {
    node *n = &code->nodes[pending.items[--pending.count]];
    if (n->in_body) continue;
    if (n->kind == STOPS) code_refuse(code);
    n->in_body = true;
    LIST_EACH (earlier, n->before) ARENA_ADD(&code->memory, pending, *earlier);
  }
}

// A load before the loops is a trip that the compiler has peeled off, if it uses their pointers.
static void find_lead(trip_code *code) {
  uint64_t streamed = 0, lead = 0;
  EACH_NODE (n, code, code->order) {
    if (!n->in_body || n->kind != STREAMS || !moves_in_a_loop(code, n)) continue;
    if (!streamed) lead = base_of(code, n)->pointers;
    streamed |= base_of(code, n)->pointers;
  }
  if (!lead) code_refuse(code);
  code->made->lead_offset = 8 * (uint32_t)__builtin_ctzll(lead);
  EACH_NODE (n, code, code->order)
    if (n->in_body && !n->depth && is_global_access(code, n->at) &&
        base_of(code, n)->pointers & streamed)
      n->kind = STREAMS;
}

static bool has_effect(const ptx_instruction *at) {
  ptx_effect effect = ptx_effect_of(at->opcode);
  return at->opcode == PTX_OP_TRAP || (effect == PTX_ACCESSES && at->opcode != PTX_OP_LD);
}

void code_find_body(trip_code *code) {
  find_pointers(code);
  EACH_NODE (n, code, code->order) n->kind = kind_of(code, n);
  mark_body(code);
  find_lead(code);
  EACH_NODE (n, code, code->order) {
    for (int i = 0; n->in_body && i < n->next_count; i++)
      code->nodes[n->next[i]].is_meeting = !code->nodes[n->next[i]].in_body;
    code->made->has_finish |= !n->in_body && has_effect(n->at);
  }
  code_keep_slots(code);
  code_find_liveness(code);
}
