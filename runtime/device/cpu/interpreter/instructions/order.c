// Orders a function's instructions so that, when the earliest strand always runs, threads that
// parted meet again as they do on a GPU. It is a topological order of the graph without its back
// edges that never leaves a loop before the loop is done.
#include "runtime/device/cpu/interpreter/instructions/decode.h"

typedef struct {
  enum { UNSEEN, ON_PATH, FINISHED } state;
  uint32_t next_successor;
  uint32_t waiting_for;   // forward edges from instructions that are not yet placed
  uint32_t loop_depth;    // a loop's header counts as outside it
  uint32_t visited_for;   // 1 + the header of the last loop found to hold it
  uint32_t entered, left; // times in the depth-first search
  uint32_t first_edge;    // 1 + the first edge that comes in
} node;

typedef struct {
  uint32_t from, next;
  bool backward;
} edge;

typedef struct {
  const ptx_function *function;
  node *nodes;
  uint32_t *pending; // a stack with room for every node
  LIST(edge) edges;
} graph;

enum { NO_SUCCESSOR = -1 };

bool falls_through(const ptx_instruction *instruction) {
  return instruction->guard || ptx_effect_of(instruction->opcode) != PTX_JUMPS ||
         instruction->opcode == PTX_OP_CALL;
}

static int64_t successor(const graph *g, uint32_t index, uint32_t which) {
  const ptx_instruction *instruction = &g->function->instructions[index];
  if (falls_through(instruction) && which-- == 0) return index + 1;
  if (instruction->opcode == PTX_OP_BRA && which == 0) return instruction->operands[0].index;
  if (instruction->opcode == PTX_OP_BRX && which < instruction->operands[1].count)
    return instruction->operands[1].elements[which].index;
  return NO_SUCCESSOR;
}

static bool find_edges(graph *g) {
  uint32_t depth = 0, time = 0;
  g->pending[depth++] = 0;
  g->nodes[0].state = ON_PATH;
  while (depth) {
    uint32_t from = g->pending[depth - 1];
    int64_t index = successor(g, from, g->nodes[from].next_successor++);
    if (index == NO_SUCCESSOR) {
      g->nodes[from].state = FINISHED;
      g->nodes[from].left = ++time;
      depth--;
      continue;
    }
    node *to = &g->nodes[index];
    if (!LIST_ADD(g->edges, (edge){from, to->first_edge, to->state == ON_PATH})) return false;
    to->first_edge = (uint32_t)g->edges.count;
    to->waiting_for += to->state != ON_PATH;
    if (to->state != UNSEEN) continue;
    to->state = ON_PATH;
    to->entered = ++time;
    g->pending[depth++] = (uint32_t)index;
  }
  return true;
}

static bool descends_from(const node *inner, const node *outer) {
  return inner->entered >= outer->entered && inner->left <= outer->left;
}

// A loop holds what reaches a back edge without passing its header.
static void deepen_loop(graph *g, uint32_t header) {
  uint32_t depth = 0;
  g->nodes[header].visited_for = header + 1;
  g->pending[depth++] = header;
  while (depth) {
    uint32_t at = g->pending[--depth];
    for (uint32_t e = g->nodes[at].first_edge; e; e = g->edges.items[e - 1].next) {
      const edge *in = &g->edges.items[e - 1];
      node *from = &g->nodes[in->from];
      if ((at == header && !in->backward) || from->visited_for == header + 1 ||
          !descends_from(from, &g->nodes[header]))
        continue;
      from->visited_for = header + 1;
      from->loop_depth++;
      g->pending[depth++] = in->from;
    }
  }
}

static bool goes_before(const graph *g, uint32_t a, uint32_t b) {
  uint32_t depth_a = g->nodes[a].loop_depth, depth_b = g->nodes[b].loop_depth;
  return depth_a != depth_b ? depth_a > depth_b : a < b;
}

static size_t place_all(graph *g, uint32_t *order) {
  size_t placed = 0, ready = 0;
  g->pending[ready++] = 0;
  while (ready) {
    size_t best = 0;
    for (size_t i = 1; i < ready; i++)
      if (goes_before(g, g->pending[i], g->pending[best])) best = i;
    uint32_t at = order[placed++] = g->pending[best];
    g->pending[best] = g->pending[--ready];
    int64_t next;
    for (uint32_t which = 0; (next = successor(g, at, which)) != NO_SUCCESSOR; which++)
      if (!descends_from(&g->nodes[at], &g->nodes[next]) && --g->nodes[next].waiting_for == 0)
        g->pending[ready++] = (uint32_t)next;
  }
  return placed;
}

uint32_t *order_instructions(const ptx_function *function, size_t *count) {
  size_t total = function->instruction_count;
  graph g = {function, calloc(total, sizeof(node)), calloc(total, sizeof(uint32_t)), {0}};
  uint32_t *order = g.nodes && g.pending && find_edges(&g) ? calloc(total, sizeof *order) : NULL;
  if (order) {
    for (uint32_t i = 0; i < total && g.edges.count; i++) deepen_loop(&g, i);
    *count = place_all(&g, order);
  }
  free(g.nodes);
  free(g.pending);
  LIST_FREE(g.edges);
  return order;
}
