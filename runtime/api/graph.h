// Graphs of our own, whose work is replayed through the planner. A handle is the object's address.
#pragma once
#include "runtime/api/hints.h"
#include "runtime/api/work.h"

typedef struct CUgraphNode_st graph_node; // so that a cudaGraphNode_t points to one
typedef LIST(graph_node *) node_list;

struct CUgraphNode_st {
  graph *graph;
  work work;
  node_list dependencies, dependents;
  hints hints;
  uint64_t id, original_id; // of the node that it is a clone of; both grow along a graph's list
  uint64_t visit;           // the last search that met it
  bool disabled;
  enum { UNSEEN, OPEN, SORTED } mark;
};

struct graph {
  node_list nodes;
  bool is_child, frees_memory;
  unsigned captures;        // that are adding to it
  unsigned long long flags; // this and the rest: only in an executable graph
  bool executable;
  node_list order;
  event *last_launch;
  cudaStream_t last_stream; // kept only once splitting is off
};

// Without the lock: whether splitting was turned off in mid-run, and the graph or node is ours.
bool graphs_own(const void *handle);

// cudaErrorInvalidValue for a handle that is not of that kind.
cudaError_t graph_of(cudaGraph_t handle, graph **out);
cudaError_t executable_of(cudaGraphExec_t handle, graph **out);
cudaError_t node_check(const graph_node *node);
cudaError_t graph_check_nodes(const graph *g, graph_node *const *some, size_t count);

// A notice and an error. Turning splitting off would not help a graph that is ours already.
cudaError_t graphs_lack(const char *feature);

graph *graph_new(void); // NULL for want of memory
cudaError_t graph_clone(const graph *g, graph **out);
void graph_free(graph *g);
void graphs_close(void);

// The node has a copy of the work.
cudaError_t graph_add(graph *g, graph_node *const *dependencies, size_t count, const work *w,
                      graph_node **out);
cudaError_t node_set_work(graph_node *node, const work *w); // of the same type
void node_destroy(graph_node *node);
size_t node_position(const graph_node *node); // in its graph's list

// The clone of `original` in a cloned graph or its children.
cudaError_t graph_find_clone(const graph *g, const graph_node *original, graph_node **out);

// Adds the goals and all that they depend on, each after its dependencies, and marks just those
// SORTED. cudaErrorInvalidValue for a cycle.
cudaError_t graph_sort(graph *g, const node_list *goals, node_list *out);
cudaError_t graph_run_directly(graph *g, cudaStream_t handle); // as work_run_directly does

// Memory of at least that size which is free once these nodes have run, or NULL.
pooled_memory *graph_freed_memory(const graph *g, graph_node *const *after, size_t count,
                                  uint64_t size);

bool node_depends_on(const graph_node *node, const graph_node *dependency);
cudaError_t node_link(graph_node *node, graph_node *dependency); // which it must lack so far
void node_unlink(graph_node *node, graph_node *dependency);

cudaError_t nodes_unite(node_list *list, graph_node *const *more, size_t count);
