// The calls that make, inspect and rewire a graph. Every edge is a full dependency.
#include "runtime/api/wrap.h"

#include "runtime/api/graph.h"

HANDLE(cudaGraphCreate, (cudaGraph_t *, handle), (unsigned, flags)) {
  TRY(valid(handle && flags == 0));
  return allocated((*handle = (cudaGraph_t)graph_new()));
}

HANDLE_IF(graphs_own(handle), cudaGraphDestroy, (cudaGraph_t, handle)) {
  graph *g;
  TRY(graph_of(handle, &g));
  if (g->captures) return cudaErrorIllegalState;
  TRY(valid(!g->is_child));
  graph_free(g);
  return cudaSuccess;
}

HANDLE_IF(graphs_own(handle), cudaGraphClone, (cudaGraph_t *, clone_handle),
          (cudaGraph_t, handle)) {
  graph *g, *clone;
  TRY(valid(clone_handle));
  TRY(graph_of(handle, &g));
  TRY(graph_clone(g, &clone));
  *clone_handle = (cudaGraph_t)clone;
  return cudaSuccess;
}

HANDLE_IF(graphs_own(handle), cudaGraphNodeFindInClone, (cudaGraphNode_t *, node),
          (cudaGraphNode_t, original), (cudaGraph_t, handle)) {
  graph *g;
  TRY(valid(node));
  TRY(graph_of(handle, &g));
  return graph_find_clone(g, original, node);
}

HANDLE_IF(graphs_own(node), cudaGraphDestroyNode, (cudaGraphNode_t, node)) {
  TRY(node_check(node));
  if (node->graph->captures) return cudaErrorIllegalState;
  node_destroy(node);
  return cudaSuccess;
}

HANDLE_IF(graphs_own(node), cudaGraphNodeGetType, (cudaGraphNode_t, node),
          (enum cudaGraphNodeType *, type)) {
  TRY(node_check(node));
  TRY(valid(type));
  *type = node->work.type;
  return cudaSuccess;
}

// An answer that is a list. With no array the caller asks only for the count; otherwise the count
// is its room at first, and what is left of that is cleared.
typedef struct {
  graph_node **items;
  size_t *count;
  size_t found;
} answer;

static void answer_add(answer *a, graph_node *node) {
  if (a->items && a->found < *a->count) a->items[a->found] = node;
  a->found++;
}

static cudaError_t answer_end(const answer *a, cudaGraphEdgeData *edges) {
  for (size_t i = a->found; a->items && i < *a->count; i++) a->items[i] = NULL;
  if (a->items && edges) memset(edges, 0, *a->count * sizeof *edges);
  *a->count = a->items ? lesser(a->found, *a->count) : a->found;
  return cudaSuccess;
}

static cudaError_t list_nodes(cudaGraph_t handle, answer a, bool roots_only) {
  graph *g;
  TRY(valid(a.count));
  TRY(graph_of(handle, &g));
  LIST_EACH (node, g->nodes) {
    if (!roots_only || !(*node)->dependencies.count) answer_add(&a, *node);
  }
  return answer_end(&a, NULL);
}

HANDLE_IF(graphs_own(handle), cudaGraphGetNodes, (cudaGraph_t, handle), (cudaGraphNode_t *, nodes),
          (size_t *, count)) {
  return list_nodes(handle, (answer){nodes, count, 0}, false);
}

HANDLE_IF(graphs_own(handle), cudaGraphGetRootNodes, (cudaGraph_t, handle),
          (cudaGraphNode_t *, nodes), (size_t *, count)) {
  return list_nodes(handle, (answer){nodes, count, 0}, true);
}

HANDLE_IF(graphs_own(handle), LATEST(cudaGraphGetEdges, _v2), (cudaGraph_t, handle),
          (cudaGraphNode_t *, from), (cudaGraphNode_t *, to), (cudaGraphEdgeData *, edges),
          (size_t *, count)) {
  graph *g;
  TRY(valid(count && !from == !to));
  TRY(graph_of(handle, &g));
  size_t room = *count;
  answer sources = {from, &room, 0}, targets = {to, count, 0};
  LIST_EACH (node, g->nodes) {
    LIST_EACH (dependency, (*node)->dependencies) {
      answer_add(&sources, *dependency);
      answer_add(&targets, *node);
    }
  }
  answer_end(&sources, NULL);
  return answer_end(&targets, edges);
}

HANDLE_IF(graphs_own(node), LATEST(cudaGraphNodeGetDependencies, _v2), (cudaGraphNode_t, node),
          (cudaGraphNode_t *, nodes), (cudaGraphEdgeData *, edges), (size_t *, count)) {
  answer a = {nodes, count, 0};
  TRY(valid(count));
  TRY(node_check(node));
  LIST_EACH (dependency, node->dependencies) {
    answer_add(&a, *dependency);
  }
  return answer_end(&a, edges);
}

HANDLE_IF(graphs_own(node), LATEST(cudaGraphNodeGetDependentNodes, _v2), (cudaGraphNode_t, node),
          (cudaGraphNode_t *, nodes), (cudaGraphEdgeData *, edges), (size_t *, count)) {
  answer a = {nodes, count, 0};
  TRY(valid(count));
  TRY(node_check(node));
  LIST_EACH (dependent, node->dependents) answer_add(&a, *dependent);
  return answer_end(&a, edges);
}

static cudaError_t check_edges(cudaGraph_t handle, const cudaGraphNode_t *from,
                               const cudaGraphNode_t *to, size_t count, bool present) {
  graph *g;
  TRY(graph_of(handle, &g));
  TRY(graph_check_nodes(g, from, count));
  TRY(graph_check_nodes(g, to, count));
  for (size_t i = 0; i < count; i++)
    TRY(valid(from[i] != to[i] && node_depends_on(to[i], from[i]) == present));
  return cudaSuccess;
}

HANDLE_IF(graphs_own(handle), LATEST(cudaGraphAddDependencies, _v2), (cudaGraph_t, handle),
          (const cudaGraphNode_t *, from), (const cudaGraphNode_t *, to),
          (const cudaGraphEdgeData *, edges), (size_t, count)) {
  (void)edges;
  TRY(check_edges(handle, from, to, count, false));
  for (size_t i = 0; i < count; i++)
    if (!node_depends_on(to[i], from[i])) TRY(node_link(to[i], from[i]));
  return cudaSuccess;
}

HANDLE_IF(graphs_own(handle), LATEST(cudaGraphRemoveDependencies, _v2), (cudaGraph_t, handle),
          (const cudaGraphNode_t *, from), (const cudaGraphNode_t *, to),
          (const cudaGraphEdgeData *, edges), (size_t, count)) {
  (void)edges;
  TRY(check_edges(handle, from, to, count, true));
  for (size_t i = 0; i < count; i++) node_unlink(to[i], from[i]);
  return cudaSuccess;
}

#if CUDART_VERSION < 13000
HANDLE_IF(graphs_own(handle), cudaGraphGetEdges, (cudaGraph_t, handle), (cudaGraphNode_t *, from),
          (cudaGraphNode_t *, to), (size_t *, count)) {
  return handle_cudaGraphGetEdges_v2(handle, from, to, NULL, count);
}

HANDLE_IF(graphs_own(node), cudaGraphNodeGetDependencies, (cudaGraphNode_t, node),
          (cudaGraphNode_t *, nodes), (size_t *, count)) {
  return handle_cudaGraphNodeGetDependencies_v2(node, nodes, NULL, count);
}

HANDLE_IF(graphs_own(node), cudaGraphNodeGetDependentNodes, (cudaGraphNode_t, node),
          (cudaGraphNode_t *, nodes), (size_t *, count)) {
  return handle_cudaGraphNodeGetDependentNodes_v2(node, nodes, NULL, count);
}

HANDLE_IF(graphs_own(handle), cudaGraphAddDependencies, (cudaGraph_t, handle),
          (const cudaGraphNode_t *, from), (const cudaGraphNode_t *, to), (size_t, count)) {
  return handle_cudaGraphAddDependencies_v2(handle, from, to, NULL, count);
}

HANDLE_IF(graphs_own(handle), cudaGraphRemoveDependencies, (cudaGraph_t, handle),
          (const cudaGraphNode_t *, from), (const cudaGraphNode_t *, to), (size_t, count)) {
  return handle_cudaGraphRemoveDependencies_v2(handle, from, to, NULL, count);
}
#endif
