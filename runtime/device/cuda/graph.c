// Graphs of launches, each node in its own device's context.
#include "runtime/device/cuda/cuda.h"

#include <stdlib.h>

struct device_graph {
  CUgraph graph; // whose nodes name those of the executable
  CUgraphExec executable;
  CUgraphNode nodes[];
};

typedef struct {
  CUDA_KERNEL_NODE_PARAMS kernel;
  size_t bytes;
  void *packed[5];
} node_parameters;

static void describe(const device_node *node, node_parameters *out) {
  const device_launch *l = &node->launch;
  *out = (node_parameters){{cuda_function(l->function), l->grid[0], l->grid[1], l->grid[2],
                            l->block[0], l->block[1], l->block[2], l->shared_bytes,
                            .extra = l->argument_bytes ? out->packed : NULL,
                            .ctx = cuda_context(node->device)},
                           l->argument_bytes,
                           {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)l->arguments,
                            CU_LAUNCH_PARAM_BUFFER_SIZE, &out->bytes, CU_LAUNCH_PARAM_END}};
}

static cudaError_t add_node(device_graph *g, size_t index, const device_node *node) {
  CUgraphNode after[MAX_NODE_WAITS];
  node_parameters parameters;
  for (size_t i = 0; i < node->after_count; i++) after[i] = g->nodes[node->after[i]];
  describe(node, &parameters);
  TRY(cuda_enter(node->device));
  return cuda_status(driver.cuGraphAddKernelNode(&g->nodes[index], g->graph, after,
                                                 node->after_count, &parameters.kernel));
}

static void free_graph(device_graph *g) {
  cuda_settle_all();
  if (g->executable) driver.cuGraphExecDestroy(g->executable);
  if (g->graph) driver.cuGraphDestroy(g->graph);
  free(g);
}

static cudaError_t build(device_graph *g, const device_node *nodes, size_t count) {
  TRY(cuda_enter(nodes->device));
  TRY_DRIVER(cuGraphCreate(&g->graph, 0));
  for (size_t i = 0; i < count; i++) TRY(add_node(g, i, &nodes[i]));
  TRY(cuda_enter(nodes->device));
  return cuda_status(driver.cuGraphInstantiateWithFlags(&g->executable, g->graph, 0));
}

static cudaError_t make(const device_node *nodes, size_t count, device_graph **out) {
  device_graph *g = calloc(1, sizeof *g + count * sizeof(CUgraphNode));
  TRY(allocated(g));
  cudaError_t status = build(g, nodes, count);
  if (status == cudaSuccess)
    *out = g;
  else
    free_graph(g);
  return status;
}

static cudaError_t update(device_graph *g, size_t index, const device_node *node) {
  node_parameters parameters;
  describe(node, &parameters);
  cuda_settle_all();
  TRY(cuda_enter(node->device));
  return cuda_status(
      driver.cuGraphExecKernelNodeSetParams(g->executable, g->nodes[index], &parameters.kernel));
}

static cudaError_t launch(device_queue *queue, device_graph *g) {
  TRY(cuda_enter(queue->device));
  return cuda_status(driver.cuGraphLaunch(g->executable, queue->stream));
}

void cuda_add_graphs(device_backend *entries) {
  entries->graphs = (device_graphs){make, update, launch, free_graph};
}
