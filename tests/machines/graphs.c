// The driver's graphs of kernels. Their nodes run one after another, each on its own GPU.
#include "tests/machines/machine.h"

struct CUgraphNode_st {
  CUDA_KERNEL_NODE_PARAMS kernel;
  void *arguments;
  size_t bytes;
};

struct CUgraph_st {
  LIST(CUgraphNode) nodes;
};

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
  (void)flags;
  *graph = new_zeroed(sizeof **graph);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *kernel) {
  LOCKED;
  (void)executable;
  REQUIRE(!node->kernel.func || context_of(node->kernel.func) == context_of(kernel->func),
          CUDA_ERROR_INVALID_VALUE, "a node's context cannot change");
  size_t bytes = kernel->extra ? *(size_t *)kernel->extra[3] : 0;
  free(node->arguments);
  *node = (struct CUgraphNode_st){*kernel, new_zeroed(bytes + 1), bytes};
  if (bytes) memcpy(node->arguments, kernel->extra[1], bytes);
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel) {
  (void)after, (void)count;
  *node = new_zeroed(sizeof **node);
  if (!LIST_ADD(graph->nodes, *node)) return CUDA_ERROR_OUT_OF_MEMORY;
  return cuGraphExecKernelNodeSetParams(NULL, *node, kernel);
}

// Each graph here has one executable, which goes first.
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
  (void)flags;
  *executable = (CUgraphExec)graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  return executable ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphDestroy(CUgraph graph) {
  LIST_EACH (node, graph->nodes) {
    free((*node)->arguments);
    free(*node);
  }
  LIST_FREE(graph->nodes);
  free(graph);
  return CUDA_SUCCESS;
}

static CUresult follow(device_queue *later, device_queue *earlier) {
  device_event *end;
  TRY_CU(workers.event_new(cpu_queue_device(earlier), false, &end));
  cudaError_t status = workers.record(earlier, end);
  if (!status) status = workers.wait(later, end);
  workers.event_free(end);
  return (CUresult)status;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  IN_A_CONTEXT;
  device_queue *last = stream->queue;
  LIST_EACH (each, ((CUgraph)executable)->nodes) {
    const CUDA_KERNEL_NODE_PARAMS *k = &(*each)->kernel;
    played_gpu *gpu = context_of(k->func)->gpu;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (*each)->arguments,
                     CU_LAUNCH_PARAM_BUFFER_SIZE, &(*each)->bytes};
    if (!gpu->graph_queue) TRY_CU(workers.queue_new(gpu->index, 0, &gpu->graph_queue));
    TRY_CU(follow(gpu->graph_queue, last));
    TRY_CU(launch_in(&(CUlaunchConfig){k->gridDimX, k->gridDimY, k->gridDimZ, k->blockDimX,
                                       k->blockDimY, k->blockDimZ,
                                       .sharedMemBytes = k->sharedMemBytes},
                     k->func, NULL, extra, last = gpu->graph_queue));
  }
  return follow(stream->queue, last);
}
