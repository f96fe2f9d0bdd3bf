#include "runtime/ptx/graph.h"

static const uint32_t NO_NODE = UINT32_MAX;

bool ptx_ends_thread(const ptx_instruction *instruction) {
  ptx_opcode opcode = instruction->opcode;
  if (opcode == PTX_OP_CALL && instruction->operands[1].kind == PTX_FUNCTION)
    return strcmp(instruction->operands[1].function->name, "__assertfail") == 0;
  return opcode == PTX_OP_RET || opcode == PTX_OP_EXIT || opcode == PTX_OP_TRAP;
}

static void list_registers(arena *memory, const ptx_operand *operand, ptx_indices *list) {
  for (uint32_t i = 0; operand->kind >= PTX_VECTOR && i < operand->count; i++)
    list_registers(memory, &operand->elements[i], list);
  if (operand->kind == PTX_REGISTER) ARENA_ADD(memory, *list, operand->index);
}

static void find_registers(ptx_graph *g, arena *memory, uint32_t index) {
  const ptx_instruction *at = &g->function->instructions[index];
  ptx_node *n = &g->nodes[index];
  for (uint32_t i = 0; i < at->operand_count; i++)
    list_registers(memory, &at->operands[i], !i && ptx_has_result(at) ? &n->writes : &n->reads);
  if (at->guard) list_registers(memory, at->guard, &n->reads);
  LIST_EACH (written, n->writes) ARENA_ADD(memory, g->writers[*written], index);
}

static void add_edge(ptx_graph *g, arena *memory, uint32_t from, uint32_t to) {
  ARENA_ADD(memory, g->nodes[from].next, to);
  ARENA_ADD(memory, g->nodes[to].before, from);
}

// The one that it falls to comes first.
static void find_edges(ptx_graph *g, arena *memory, uint32_t index) {
  const ptx_instruction *at = &g->function->instructions[index];
  bool ends = ptx_ends_thread(at), jumps = at->opcode == PTX_OP_BRA || at->opcode == PTX_OP_BRX;
  if (at->guard || !(ends || jumps)) add_edge(g, memory, index, index + 1);
  if (ends) add_edge(g, memory, index, g->count - 1);
  if (at->opcode == PTX_OP_BRA) add_edge(g, memory, index, at->operands->index);
  for (uint32_t i = 0; at->opcode == PTX_OP_BRX && i < at->operands[1].count; i++)
    add_edge(g, memory, index, at->operands[1].elements[i].index);
}

// Returns the nodes that can reach the end, the nearest first.
static ptx_indices find_distances(ptx_graph *g, arena *memory) {
  ptx_indices order = {0};
  for (uint32_t i = 0; i + 1 < g->count; i++) g->nodes[i].distance = UINT32_MAX;
  ARENA_ADD(memory, order, g->count - 1);
  for (size_t done = 0; done < order.count; done++) {
    const ptx_node *n = &g->nodes[order.items[done]];
    LIST_EACH (earlier, n->before) {
      if (g->nodes[*earlier].distance != UINT32_MAX) continue;
      g->nodes[*earlier].distance = n->distance + 1;
      ARENA_ADD(memory, order, *earlier);
    }
  }
  return order;
}

// A node that all paths from another pass is nearer to the end.
static uint32_t first_in_common(const ptx_graph *g, uint32_t a, uint32_t b) {
  while (a != b)
    if (g->nodes[a].distance > g->nodes[b].distance)
      a = g->nodes[a].rejoins;
    else
      b = g->nodes[b].rejoins;
  return a;
}

static bool narrow_rejoins(ptx_graph *g, ptx_node *n) {
  uint32_t common = NO_NODE, before = n->rejoins;
  LIST_EACH (next, n->next) {
    if (g->nodes[*next].rejoins != NO_NODE)
      common = common == NO_NODE ? *next : first_in_common(g, common, *next);
  }
  n->rejoins = common;
  return common != before;
}

static void find_rejoins(ptx_graph *g, ptx_indices order) {
  for (uint32_t i = 0; i < g->count; i++) g->nodes[i].rejoins = i + 1 < g->count ? NO_NODE : i;
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = 1; i < order.count; i++)
      changed |= narrow_rejoins(g, &g->nodes[order.items[i]]);
  }
  for (uint32_t i = 0; i < g->count; i++)
    if (g->nodes[i].rejoins == NO_NODE) g->nodes[i].rejoins = g->count - 1;
}

bool ptx_graph_build(ptx_graph *out, arena *memory, const ptx_function *function) {
  if (function->instruction_count > PTX_GRAPH_MAX_NODES) return false;
  *out = (ptx_graph){function, ARENA_NEW(memory, ptx_node, function->instruction_count),
                     (uint32_t)function->instruction_count,
                     ARENA_NEW(memory, ptx_indices, function->register_count)};
  for (uint32_t i = 0; i + 1 < out->count; i++) {
    find_registers(out, memory, i);
    find_edges(out, memory, i);
  }
  find_rejoins(out, find_distances(out, memory));
  return true;
}
