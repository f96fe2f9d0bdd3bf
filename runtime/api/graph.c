#include "runtime/api/graph.h"

#include "runtime/api/memory.h"
#include "runtime/api/wrap.h"
#include "runtime/base/notice.h"

static table graphs, nodes; // by address

bool graphs_own(const void *handle) {
  return call_owns(&graphs, handle) || call_owns(&nodes, handle);
}

cudaError_t graph_of(cudaGraph_t handle, graph **out) {
  *out = table_get(&graphs, (uintptr_t)handle);
  return valid(*out && !(*out)->executable);
}

cudaError_t executable_of(cudaGraphExec_t handle, graph **out) {
  *out = table_get(&graphs, (uintptr_t)handle);
  return valid(*out && (*out)->executable);
}

cudaError_t node_check(const graph_node *node) {
  return valid(node && table_get(&nodes, (uintptr_t)node));
}

cudaError_t graph_check_nodes(const graph *g, graph_node *const *some, size_t count) {
  TRY(valid(some || !count));
  for (size_t i = 0; i < count; i++) {
    TRY(node_check(some[i]));
    TRY(valid(some[i]->graph == g));
  }
  return cudaSuccess;
}

cudaError_t graphs_lack(const char *feature) {
  notice("graphs with %s are not supported", feature);
  return cudaErrorNotSupported;
}

static uint64_t visits;

// From the end, since a graph is mostly changed where it was last added to.
static size_t nodes_index(const node_list *list, const graph_node *node) {
  for (size_t i = list->count; i-- > 0;)
    if (list->items[i] == node) return i;
  return list->count;
}

static bool nodes_have(const node_list *list, const graph_node *node) {
  return nodes_index(list, node) < list->count;
}

static void nodes_remove(node_list *list, const graph_node *node) {
  size_t index = nodes_index(list, node);
  if (index < list->count) LIST_REMOVE(*list, index);
}

cudaError_t nodes_unite(node_list *list, graph_node *const *more, size_t count) {
  visits++;
  LIST_EACH (node, *list) (*node)->visit = visits;
  for (size_t i = 0; i < count; i++) {
    if (more[i]->visit != visits) TRY(allocated(LIST_ADD(*list, more[i])));
    more[i]->visit = visits;
  }
  return cudaSuccess;
}

bool node_depends_on(const graph_node *node, const graph_node *dependency) {
  return node->dependencies.count < dependency->dependents.count
             ? nodes_have(&node->dependencies, dependency)
             : nodes_have(&dependency->dependents, node);
}

cudaError_t node_link(graph_node *node, graph_node *dependency) {
  return allocated(LIST_MAKE_ROOM(dependency->dependents) &&
                   LIST_ADD(node->dependencies, dependency) &&
                   LIST_ADD(dependency->dependents, node));
}

void node_unlink(graph_node *node, graph_node *dependency) {
  nodes_remove(&node->dependencies, dependency);
  nodes_remove(&dependency->dependents, node);
}

graph *graph_new(void) {
  graph *g = calloc(1, sizeof *g);
  if (g && table_put(&graphs, (uintptr_t)g, g)) return g;
  free(g);
  return NULL;
}

static void node_free(graph_node *node) {
  table_take(&nodes, (uintptr_t)node);
  work_free(&node->work);
  LIST_FREE(node->dependencies);
  LIST_FREE(node->dependents);
  LIST_FREE(node->hints);
  free(node);
}

void graph_free(graph *g) {
  table_take(&graphs, (uintptr_t)g);
  LIST_EACH (node, g->nodes) {
    node_free(*node);
  }
  if (g->last_launch) event_free(g->last_launch);
  LIST_FREE(g->nodes);
  LIST_FREE(g->order);
  free(g);
}

// Freeing one takes its children out of the table, and moves others about.
void graphs_close(void) {
  for (size_t i = 0; graphs.count; i = (i + 1) % graphs.capacity) {
    graph *g = graphs.slots[i].value;
    if (g && !g->is_child) graph_free(g);
  }
}

cudaError_t node_set_work(graph_node *node, const work *w) {
  work copy;
  TRY(valid(w->type == node->work.type));
  TRY(work_copy(&copy, w));
  if (copy.type == cudaGraphNodeTypeGraph) copy.child->is_child = true;
  work_free(&node->work);
  node->work = copy;
  return cudaSuccess;
}

static cudaError_t fill_in(graph_node *node, graph_node *const *dependencies, size_t count,
                           const work *w) {
  TRY(work_copy(&node->work, w));
  if (w->type == cudaGraphNodeTypeGraph) node->work.child->is_child = true;
  node->graph->frees_memory |= w->type == cudaGraphNodeTypeMemFree;
  for (size_t i = 0; i < count; i++)
    if (!node_depends_on(node, dependencies[i])) TRY(node_link(node, dependencies[i]));
  return allocated(table_put(&nodes, (uintptr_t)node, node) && LIST_ADD(node->graph->nodes, node));
}

cudaError_t graph_add(graph *g, graph_node *const *dependencies, size_t count, const work *w,
                      graph_node **out) {
  static uint64_t last_id;
  TRY(graph_check_nodes(g, dependencies, count));
  graph_node *node = malloc(sizeof *node);
  TRY(allocated(node));
  *node = (graph_node){.graph = g, .work.type = cudaGraphNodeTypeEmpty, .id = ++last_id};
  node->original_id = UINT64_MAX;
  cudaError_t status = fill_in(node, dependencies, count, w);
  if (status == cudaSuccess)
    *out = node;
  else
    node_destroy(node);
  return status;
}

void node_destroy(graph_node *node) {
  node_list *all = &node->graph->nodes;
  size_t position = node_position(node);
  if (position < all->count) LIST_REMOVE(*all, position);
  LIST_EACH (other, node->dependents) nodes_remove(&(*other)->dependencies, node);
  LIST_EACH (other, node->dependencies) nodes_remove(&(*other)->dependents, node);
  node_free(node);
}

static int compare_ids(const void *first, const void *second) {
  uint64_t a = (*(graph_node *const *)first)->id, b = (*(graph_node *const *)second)->id;
  return (a > b) - (a < b);
}

size_t node_position(const graph_node *node) {
  const node_list *all = &node->graph->nodes;
  graph_node **found =
      all->count ? bsearch(&node, all->items, all->count, sizeof *all->items, compare_ids) : NULL;
  return found ? (size_t)(found - all->items) : all->count;
}

static int compare_with_original(const void *id, const void *node) {
  uint64_t wanted = *(const uint64_t *)id, found = (*(graph_node *const *)node)->original_id;
  return (wanted > found) - (wanted < found);
}

static graph_node *clone_in(const graph *g, const graph_node *original) {
  if (!g->nodes.count) return NULL;
  graph_node **found = bsearch(&original->id, g->nodes.items, g->nodes.count,
                               sizeof *g->nodes.items, compare_with_original);
  return found ? *found : NULL;
}

cudaError_t graph_find_clone(const graph *g, const graph_node *original, graph_node **out) {
  TRY(node_check(original));
  if ((*out = clone_in(g, original))) return cudaSuccess;
  LIST_EACH (node, g->nodes) {
    const work *w = &(*node)->work;
    if (w->type == cudaGraphNodeTypeGraph && !graph_find_clone(w->child, original, out))
      return cudaSuccess;
  }
  return cudaErrorInvalidValue;
}

static cudaError_t clone_into(graph *clone, const graph *g) {
  LIST_EACH (original, g->nodes) {
    graph_node *node;
    TRY(graph_add(clone, NULL, 0, &(*original)->work, &node));
    node->original_id = (*original)->id;
    TRY(hints_copy(&node->hints, &(*original)->hints));
  }
  LIST_EACH (original, g->nodes) {
    graph_node *node;
    TRY(graph_find_clone(clone, *original, &node));
    LIST_EACH (dependency, (*original)->dependencies) {
      TRY(node_link(node, clone_in(clone, *dependency)));
    }
  }
  return cudaSuccess;
}

cudaError_t graph_clone(const graph *g, graph **out) {
  graph *clone = graph_new();
  TRY(allocated(clone));
  cudaError_t status = clone_into(clone, g);
  if (status == cudaSuccess)
    *out = clone;
  else
    graph_free(clone);
  return status;
}

// Depth first, on a stack of its own: a captured chain may be longer than the thread's would bear.
static cudaError_t sort_from(graph_node *goal, node_list *stack, node_list *out) {
  TRY(allocated(LIST_ADD(*stack, goal)));
  while (stack->count) {
    graph_node *node = stack->items[stack->count - 1];
    if (node->mark == UNSEEN) {
      node->mark = OPEN;
      LIST_EACH (dependency, node->dependencies) {
        TRY(valid((*dependency)->mark != OPEN));
        if ((*dependency)->mark == UNSEEN) TRY(allocated(LIST_ADD(*stack, *dependency)));
      }
      continue;
    }
    if (node->mark == OPEN) TRY(allocated(LIST_ADD(*out, node)));
    node->mark = SORTED;
    stack->count--;
  }
  return cudaSuccess;
}

cudaError_t graph_sort(graph *g, const node_list *goals, node_list *out) {
  node_list stack = {0};
  cudaError_t status = cudaSuccess;
  LIST_EACH (node, g->nodes) {
    (*node)->mark = UNSEEN;
  }
  for (size_t i = 0; i < goals->count && status == cudaSuccess; i++)
    status = sort_from(goals->items[i], &stack, out);
  LIST_FREE(stack);
  return status;
}

// Nearest first, and not far: memory that is missed costs only addresses.
pooled_memory *graph_freed_memory(const graph *g, graph_node *const *after, size_t count,
                                  uint64_t size) {
  enum { MOST_SEARCHED = 256 };
  node_list found = {0};
  pooled_memory *best = NULL;
  if (!g->frees_memory || nodes_unite(&found, after, count) != cudaSuccess) found.count = 0;
  for (size_t i = 0; i < found.count && i < MOST_SEARCHED; i++) {
    const graph_node *node = found.items[i];
    const work *w = &node->work;
    uint64_t own =
        w->type == cudaGraphNodeTypeMemFree ? pooled_reusable_bytes(w->memory, w->lease) : 0;
    if (own >= size && (!best || own < pooled_allocation(best)->size)) best = w->memory;
    LIST_EACH (next, node->dependencies) {
      if ((*next)->visit != visits && LIST_ADD(found, *next)) (*next)->visit = visits;
    }
  }
  LIST_FREE(found);
  return best;
}
