// Edges, loops, and which registers each instruction reads and writes.
#include "runtime/trips/code.h"

#include <string.h>

enum { MAX_NODES = 8192 };

static void list_registers(trip_code *code, const ptx_operand *operand, index_list *list) {
  for (uint32_t i = 0; operand->kind >= PTX_VECTOR && i < operand->count; i++)
    list_registers(code, &operand->elements[i], list);
  if (operand->kind == PTX_REGISTER) ARENA_ADD(&code->memory, *list, operand->index);
}

// What a guarded instruction may leave as it was, it also reads.
static void find_registers(trip_code *code, node *n) {
  const ptx_instruction *at = n->at;
  if (ptx_has_result(at)) list_registers(code, at->operands, &n->writes);
  for (uint32_t i = ptx_has_result(at) && !at->guard; i < at->operand_count; i++)
    list_registers(code, &at->operands[i], &n->reads);
  if (at->guard) list_registers(code, at->guard, &n->reads);
  LIST_EACH (written, n->writes)
    ARENA_ADD(&code->memory, code->registers[*written].writers, index_of(code, n));
  bool copies = at->opcode == PTX_OP_MOV && !at->guard && at->operand_count == 2 &&
                at->operands->kind == PTX_REGISTER && !at->operands[1].value &&
                !at->operands[1].negated;
  n->copied = copies ? register_in(&at->operands[1]) : NO_REGISTER;
  n->slot = NO_REGISTER;
}

static void find_edges(trip_code *code, node *n) {
  ptx_opcode opcode = n->at->opcode;
  if (opcode == PTX_OP_CALL || opcode == PTX_OP_BRX || n->at->space == PTX_LOCAL) code_refuse(code);
  if (n->at->guard || ptx_effect_of(opcode) != PTX_JUMPS || opcode == PTX_OP_BRKPT)
    n->next[n->next_count++] = index_of(code, n) + 1;
  if (opcode == PTX_OP_BRA) n->next[n->next_count++] = n->at->operands->index;
}

static void rank_nodes(trip_code *code) {
  uint32_t *path = ARENA_NEW(&code->memory, uint32_t, code->node_count), depth = 1;
  uint32_t *finished = ARENA_NEW(&code->memory, uint32_t, code->node_count), count = 0;
  int *tried = ARENA_NEW(&code->memory, int, code->node_count);
  code->nodes->rank = 1;
  while (depth) {
    uint32_t at = path[depth - 1];
    const node *n = &code->nodes[at];
    if (tried[at] == n->next_count) {
      finished[count++] = path[--depth];
      continue;
    }
    node *next = &code->nodes[n->next[n->next_count - ++tried[at]]];
    ARENA_ADD(&code->memory, next->before, at);
    if (!next->rank) path[depth++] = index_of(code, next);
    next->rank = 1;
  }
  while (count--) {
    ARENA_ADD(&code->memory, code->order, finished[count]);
    code->nodes[finished[count]].rank = (uint32_t)code->order.count;
  }
}

bool *code_mark_loop(trip_code *code, const node *header) {
  bool *marked = ARENA_NEW(&code->memory, bool, code->node_count);
  index_list pending = {0};
  marked[index_of(code, header)] = true;
  EACH_NODE (latch, code, header->before)
    if (latch->rank >= header->rank) ARENA_ADD(&code->memory, pending, index_of(code, latch));
  while (pending.count) {
    uint32_t at = pending.items[--pending.count];
    if (marked[at]) continue;
    if (code->nodes[at].rank < header->rank) code_refuse(code); // a jump into the loop
    marked[at] = true;
    LIST_EACH (earlier, code->nodes[at].before) ARENA_ADD(&code->memory, pending, *earlier);
  }
  return marked;
}

static void find_loops(trip_code *code) {
  EACH_NODE (n, code, code->order) {
    EACH_NODE (earlier, code, n->before) n->is_header |= earlier->rank >= n->rank;
    const bool *inside = n->is_header ? code_mark_loop(code, n) : NULL;
    for (uint32_t i = 0; inside && i < code->node_count; i++) code->nodes[i].depth += inside[i];
  }
}

void code_build_graph(trip_code *code) {
  const ptx_function *kernel = code->kernel;
  if (kernel->instruction_count > MAX_NODES || kernel->register_count > MAX_NODES)
    code_refuse(code);
  for (size_t i = 0; i < kernel->variable_count; i++)
    if (kernel->variables[i]->space != PTX_SHARED) code_refuse(code);
  code->node_count = (uint32_t)kernel->instruction_count;
  code->nodes = ARENA_NEW(&code->memory, node, code->node_count);
  code->register_count = (uint32_t)kernel->register_count;
  code->registers = ARENA_NEW(&code->memory, trip_register, code->register_count + MAX_SLOTS);
  for (uint32_t i = 0; i < code->register_count + MAX_SLOTS; i++) {
    ptx_type type = i < code->register_count ? kernel->registers[i].type : PTX_PRED;
    code->registers[i] =
        (trip_register){type == PTX_PRED ? 0 : ptx_type_bytes(type), .is_plain = true, .like = i};
  }
  for (uint32_t i = 0; i < code->node_count; i++) {
    code->nodes[i].at = &kernel->instructions[i];
    find_registers(code, &code->nodes[i]);
    find_edges(code, &code->nodes[i]);
  }
  rank_nodes(code);
  find_loops(code);
}

const node *code_only_writer(const trip_code *code, uint32_t named) {
  const index_list *writers = named == NO_REGISTER ? NULL : &code->registers[named].writers;
  return writers && writers->count == 1 ? &code->nodes[writers->items[0]] : NULL;
}

static bool pass_liveness_back(trip_code *code, node *n, uint64_t *live, size_t words) {
  memset(live, 0, words * sizeof *live);
  for (int i = 0; i < n->next_count; i++)
    for (size_t word = 0; word < words; word++) live[word] |= code->nodes[n->next[i]].live[word];
  LIST_EACH (written, n->writes) live[*written / 64] &= ~(UINT64_C(1) << *written % 64);
  LIST_EACH (read, n->reads) live[*read / 64] |= UINT64_C(1) << *read % 64;
  bool changed = memcmp(live, n->live, words * sizeof *live) != 0;
  memcpy(n->live, live, words * sizeof *live);
  return changed;
}

void code_find_liveness(trip_code *code) {
  size_t words = code->register_count / 64 + 1;
  uint64_t *live = ARENA_NEW(&code->memory, uint64_t, words);
  EACH_NODE (n, code, code->order) n->live = ARENA_NEW(&code->memory, uint64_t, words);
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = code->order.count; i--;)
      changed |= pass_liveness_back(code, &code->nodes[code->order.items[i]], live, words);
  }
}
