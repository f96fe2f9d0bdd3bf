// The calls that add a node of some type, and read or change its work.
#include "runtime/api/wrap.h"

#include "runtime/api/copy.h"
#include "runtime/api/events.h"
#include "runtime/api/kernels.h"
#include "runtime/api/memory.h"

// Where work is to go: into a new node of a graph, or a node, or that node's clone in an
// executable.
typedef struct {
  enum { NEW_NODE, NODE, CLONE } kind;
  cudaGraph_t graph;
  const cudaGraphNode_t *dependencies;
  size_t count;
  cudaGraphNode_t *added;
  cudaGraphExec_t executable;
  cudaGraphNode_t node;
} target;

static cudaError_t put(target t, work w) {
  graph *g;
  if (t.kind == NEW_NODE) {
    TRY(valid(t.added));
    TRY(graph_of(t.graph, &g));
    return graph_add(g, t.dependencies, t.count, &w, t.added);
  }
  TRY(node_check(t.node));
  if (t.kind == CLONE) {
    TRY(executable_of(t.executable, &g));
    TRY(graph_find_clone(g, t.node, &t.node));
  }
  if (w.type == cudaGraphNodeTypeKernel && t.node->work.type == w.type) {
    const launch_request *before = &t.node->work.kernel.request;
    w.kernel.request.cooperative = before->cooperative;
    w.kernel.request.attributes = before->attributes;
    w.kernel.request.attribute_count = before->attribute_count;
  }
  return node_set_work(t.node, &w);
}

// Most types have a call for each kind of target, with the same parameters after the first few.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and lists
#define ADD(claimed, name, put_work, ...)                                                          \
  HANDLE_IF(graphs_own(handle) || (claimed), name, (cudaGraphNode_t *, added),                     \
            (cudaGraph_t, handle), (const cudaGraphNode_t *, dependencies), (size_t, count),       \
            __VA_ARGS__) {                                                                         \
    return put_work((target){NEW_NODE, handle, dependencies, count, .added = added},               \
                    EACH(ARGUMENT, __VA_ARGS__));                                                  \
  }
#define NODE_CALLS(claimed, add, set, set_in_executable, put_work, ...)                            \
  ADD(claimed, add, put_work, __VA_ARGS__)                                                         \
  SET_CALLS(claimed, set, set_in_executable, put_work, __VA_ARGS__)
#define SET_CALLS(claimed, set, set_in_executable, put_work, ...)                                  \
  HANDLE_IF(graphs_own(node) || (claimed), set, (cudaGraphNode_t, node), __VA_ARGS__) {            \
    return put_work((target){NODE, .node = node}, EACH(ARGUMENT, __VA_ARGS__));                    \
  }                                                                                                \
  SET_IN_EXECUTABLE(claimed, set_in_executable, put_work, __VA_ARGS__)
#define SET_IN_EXECUTABLE(claimed, name, put_work, ...)                                            \
  HANDLE_IF(graphs_own(handle) || (claimed), name, (cudaGraphExec_t, handle),                      \
            (cudaGraphNode_t, node), __VA_ARGS__) {                                                \
    return put_work((target){CLONE, .executable = handle, .node = node},                           \
                    EACH(ARGUMENT, __VA_ARGS__));                                                  \
  }
#define GET(name, node_type, type, value)                                                          \
  HANDLE_IF(graphs_own(node), name, (cudaGraphNode_t, node), (type *, out)) {                      \
    TRY(check_type(node, node_type));                                                              \
    TRY(valid(out));                                                                               \
    *out = value;                                                                                  \
    return cudaSuccess;                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

static cudaError_t check_type(const graph_node *node, enum cudaGraphNodeType type) {
  TRY(node_check(node));
  return valid(node->work.type == type);
}

// Completes the arguments of a node that CUDA is to make. False, so that CUDA does make it.
static bool supply_part(const struct cudaKernelNodeParams **launch) {
  static _Thread_local struct cudaKernelNodeParams completed;
  if (!*launch) return false;
  completed = **launch;
  call_lock();
  completed.kernelParams = arguments_for_cuda(completed.func, arguments_of_node(*launch));
  call_unlock();
  completed.func = (void *)symbol_for_cuda(completed.func);
  if (completed.kernelParams) completed.extra = NULL;
  *launch = &completed;
  return false;
}

static cudaError_t put_kernel(target t, const struct cudaKernelNodeParams *launch) {
  work w;
  TRY(valid(launch));
  TRY(kernel_work_describe(&w, launch));
  return put(t, w);
}

static struct cudaKernelNodeParams launch_of(const kernel_work *w) {
  const launch_request *r = &w->request;
  return (struct cudaKernelNodeParams){.func = (void *)w->symbol,
                                       .gridDim = {r->grid[0], r->grid[1], r->grid[2]},
                                       .blockDim = {r->block[0], r->block[1], r->block[2]},
                                       .sharedMemBytes = (unsigned)r->shared_bytes,
                                       .kernelParams = w->pointers};
}

NODE_CALLS(supply_part(&launch), cudaGraphAddKernelNode, cudaGraphKernelNodeSetParams,
           cudaGraphExecKernelNodeSetParams, put_kernel,
           (const struct cudaKernelNodeParams *, launch))
GET(cudaGraphKernelNodeGetParams, cudaGraphNodeTypeKernel, struct cudaKernelNodeParams,
    launch_of(&node->work.kernel))

// The node's other attributes, and this one in place of any of its kind.
static cudaError_t set_launch_attribute(graph_node *node, cudaLaunchAttributeID id,
                                        const cudaLaunchAttributeValue *value) {
  work w = node->work;
  launch_request *request = &w.kernel.request;
  hints attributes = {0};
  const hints before = {(cudaLaunchAttribute *)request->attributes, request->attribute_count, 0};
  cudaError_t status = hints_copy(&attributes, &before);
  if (status == cudaSuccess) status = hints_set(&attributes, id, value);
  if (status == cudaSuccess) status = valid(attributes.count <= MAX_ATTRIBUTES);
  request->attributes = attributes.items;
  request->attribute_count = (unsigned)attributes.count;
  if (status == cudaSuccess) status = node_set_work(node, &w);
  LIST_FREE(attributes);
  return status;
}

HANDLE_IF(graphs_own(node), cudaGraphKernelNodeSetAttribute, (cudaGraphNode_t, node),
          (cudaKernelNodeAttrID, id), (const cudaKernelNodeAttrValue *, value)) {
  TRY(check_type(node, cudaGraphNodeTypeKernel));
  TRY(valid(value));
  if (id == cudaLaunchAttributeDeviceUpdatableKernelNode)
    return graphs_lack("nodes that a kernel updates");
  if (attribute_is_hint(id)) return hints_set(&node->hints, id, value);
  if (id != cudaLaunchAttributeCooperative) return set_launch_attribute(node, id, value);
  node->work.kernel.request.cooperative = value->cooperative;
  return cudaSuccess;
}

HANDLE_IF(graphs_own(node), cudaGraphKernelNodeGetAttribute, (cudaGraphNode_t, node),
          (cudaKernelNodeAttrID, id), (cudaKernelNodeAttrValue *, value)) {
  TRY(check_type(node, cudaGraphNodeTypeKernel));
  const launch_request *request = &node->work.kernel.request;
  const hints others = {(cudaLaunchAttribute *)request->attributes, request->attribute_count, 0};
  TRY(hints_get(attribute_is_hint(id) ? &node->hints : &others, id, value));
  if (id == cudaLaunchAttributeCooperative) value->cooperative = request->cooperative;
  return cudaSuccess;
}

HANDLE_IF(graphs_own(to), cudaGraphKernelNodeCopyAttributes, (cudaGraphNode_t, to),
          (cudaGraphNode_t, from)) {
  TRY(check_type(to, cudaGraphNodeTypeKernel));
  TRY(check_type(from, cudaGraphNodeTypeKernel));
  work w = to->work;
  w.kernel.request.cooperative = from->work.kernel.request.cooperative;
  w.kernel.request.attributes = from->work.kernel.request.attributes;
  w.kernel.request.attribute_count = from->work.kernel.request.attribute_count;
  TRY(node_set_work(to, &w));
  return hints_copy(&to->hints, &from->hints);
}

static cudaError_t put_copy(target t, const struct cudaMemcpy3DParms *copy) {
  work w;
  TRY(copy_work_describe(&w, copy));
  return put(t, w);
}

static cudaError_t put_bytes(target t, void *to, const void *from, size_t size,
                             enum cudaMemcpyKind kind) {
  struct cudaMemcpy3DParms copy = copy_of_bytes(to, from, size, kind);
  return put_copy(t, &copy);
}

static cudaError_t put_to_symbol(target t, const void *symbol, const void *from, size_t size,
                                 size_t offset, enum cudaMemcpyKind kind) {
  struct cudaMemcpy3DParms copy;
  TRY(copy_to_symbol(&copy, symbol, from, size, offset, kind));
  return put_copy(t, &copy);
}

static cudaError_t put_from_symbol(target t, void *to, const void *symbol, size_t size,
                                   size_t offset, enum cudaMemcpyKind kind) {
  struct cudaMemcpy3DParms copy;
  TRY(copy_from_symbol(&copy, to, symbol, size, offset, kind));
  return put_copy(t, &copy);
}

NODE_CALLS(false, cudaGraphAddMemcpyNode, cudaGraphMemcpyNodeSetParams,
           cudaGraphExecMemcpyNodeSetParams, put_copy, (const struct cudaMemcpy3DParms *, copy))
NODE_CALLS(false, cudaGraphAddMemcpyNode1D, cudaGraphMemcpyNodeSetParams1D,
           cudaGraphExecMemcpyNodeSetParams1D, put_bytes, (void *, to), (const void *, from),
           (size_t, size), (enum cudaMemcpyKind, kind))
NODE_CALLS(false, cudaGraphAddMemcpyNodeToSymbol, cudaGraphMemcpyNodeSetParamsToSymbol,
           cudaGraphExecMemcpyNodeSetParamsToSymbol, put_to_symbol, (const void *, symbol),
           (const void *, from), (size_t, size), (size_t, offset), (enum cudaMemcpyKind, kind))
NODE_CALLS(false, cudaGraphAddMemcpyNodeFromSymbol, cudaGraphMemcpyNodeSetParamsFromSymbol,
           cudaGraphExecMemcpyNodeSetParamsFromSymbol, put_from_symbol, (void *, to),
           (const void *, symbol), (size_t, size), (size_t, offset), (enum cudaMemcpyKind, kind))
GET(cudaGraphMemcpyNodeGetParams, cudaGraphNodeTypeMemcpy, struct cudaMemcpy3DParms,
    node->work.copy)

static cudaError_t put_fill(target t, const struct cudaMemsetParams *fill) {
  work w;
  TRY(fill_work_describe(&w, fill));
  return put(t, w);
}

NODE_CALLS(false, cudaGraphAddMemsetNode, cudaGraphMemsetNodeSetParams,
           cudaGraphExecMemsetNodeSetParams, put_fill, (const struct cudaMemsetParams *, fill))
GET(cudaGraphMemsetNodeGetParams, cudaGraphNodeTypeMemset, struct cudaMemsetParams, node->work.fill)

static cudaError_t put_host(target t, const struct cudaHostNodeParams *host) {
  TRY(valid(host && host->fn));
  return put(t, (work){.type = cudaGraphNodeTypeHost, .host = *host});
}

NODE_CALLS(false, cudaGraphAddHostNode, cudaGraphHostNodeSetParams, cudaGraphExecHostNodeSetParams,
           put_host, (const struct cudaHostNodeParams *, host))
GET(cudaGraphHostNodeGetParams, cudaGraphNodeTypeHost, struct cudaHostNodeParams, node->work.host)

static cudaError_t put_event(target t, enum cudaGraphNodeType type, cudaEvent_t event_handle) {
  user_event *e;
  TRY(valid(mode_is_direct() || user_event_find(event_handle, &e) == cudaSuccess));
  return put(t, (work){.type = type, .event = event_handle});
}

static cudaError_t put_record(target t, cudaEvent_t event_handle) {
  return put_event(t, cudaGraphNodeTypeEventRecord, event_handle);
}

static cudaError_t put_wait(target t, cudaEvent_t event_handle) {
  return put_event(t, cudaGraphNodeTypeWaitEvent, event_handle);
}

NODE_CALLS(false, cudaGraphAddEventRecordNode, cudaGraphEventRecordNodeSetEvent,
           cudaGraphExecEventRecordNodeSetEvent, put_record, (cudaEvent_t, event_handle))
NODE_CALLS(false, cudaGraphAddEventWaitNode, cudaGraphEventWaitNodeSetEvent,
           cudaGraphExecEventWaitNodeSetEvent, put_wait, (cudaEvent_t, event_handle))
GET(cudaGraphEventRecordNodeGetEvent, cudaGraphNodeTypeEventRecord, cudaEvent_t, node->work.event)
GET(cudaGraphEventWaitNodeGetEvent, cudaGraphNodeTypeWaitEvent, cudaEvent_t, node->work.event)

static cudaError_t put_child(target t, cudaGraph_t child) {
  work w = {.type = cudaGraphNodeTypeGraph};
  TRY(graph_of(child, &w.child));
  return put(t, w);
}

ADD(false, cudaGraphAddChildGraphNode, put_child, (cudaGraph_t, child))
SET_IN_EXECUTABLE(false, cudaGraphExecChildGraphNodeSetParams, put_child, (cudaGraph_t, child))
GET(cudaGraphChildGraphNodeGetGraph, cudaGraphNodeTypeGraph, cudaGraph_t,
    (cudaGraph_t)node->work.child)

HANDLE_IF(graphs_own(handle), cudaGraphAddEmptyNode, (cudaGraphNode_t *, added),
          (cudaGraph_t, handle), (const cudaGraphNode_t *, dependencies), (size_t, count)) {
  return put((target){NEW_NODE, handle, dependencies, count, .added = added},
             (work){.type = cudaGraphNodeTypeEmpty});
}

static cudaError_t put_allocation(target t, size_t size, void **pointer) {
  work w;
  graph *g;
  TRY(valid(t.kind == NEW_NODE && size));
  if (mode_is_direct()) return graphs_lack("new memory nodes once splitting is off");
  TRY(graph_of(t.graph, &g));
  TRY(graph_check_nodes(g, t.dependencies, t.count));
  TRY(pooled_describe_allocation(&w, g, t.dependencies, t.count, size));
  cudaError_t status = put(t, w);
  if (status == cudaSuccess) *pointer = (void *)pooled_allocation(w.memory)->base;
  pooled_release(w.memory);
  return status;
}

static cudaError_t put_memory(target t, struct cudaMemAllocNodeParams *memory) {
  return memory ? put_allocation(t, memory->bytesize, &memory->dptr) : cudaErrorInvalidValue;
}

static cudaError_t put_free(target t, void *pointer) {
  work w;
  TRY(valid(t.kind == NEW_NODE));
  TRY(pooled_describe_free(&w, pointer));
  return put(t, w);
}

static struct cudaMemAllocNodeParams memory_of(const graph_node *node) {
  const allocation *a = pooled_allocation(node->work.memory);
  return (struct cudaMemAllocNodeParams){.poolProps = {.allocType = cudaMemAllocationTypePinned,
                                                       .location.type = cudaMemLocationTypeDevice},
                                         .bytesize = node->work.bytes,
                                         .dptr = (void *)a->base};
}

ADD(false, cudaGraphAddMemAllocNode, put_memory, (struct cudaMemAllocNodeParams *, memory))
ADD(false, cudaGraphAddMemFreeNode, put_free, (void *, pointer))
GET(cudaGraphMemAllocNodeGetParams, cudaGraphNodeTypeMemAlloc, struct cudaMemAllocNodeParams,
    memory_of(node))

HANDLE_IF(graphs_own(node), cudaGraphMemFreeNodeGetParams, (cudaGraphNode_t, node), (void *, out)) {
  TRY(check_type(node, cudaGraphNodeTypeMemFree));
  TRY(valid(out));
  *(void **)out = memory_of(node).dptr;
  return cudaSuccess;
}

static bool supply_part_if_kernel(struct cudaGraphNodeParams **any) {
  static _Thread_local struct cudaGraphNodeParams completed;
  if (!*any || (*any)->type != cudaGraphNodeTypeKernel) return false;
  completed = **any;
  if (!completed.kernel.extra)
    completed.kernel.kernelParams =
        arguments_for_cuda(completed.kernel.func, completed.kernel.kernelParams);
  completed.kernel.func = (void *)symbol_for_cuda(completed.kernel.func);
  *any = &completed;
  return false;
}

static cudaError_t put_any(target t, struct cudaGraphNodeParams *any) {
  TRY(valid(any));
  const struct cudaKernelNodeParamsV2 *k = &any->kernel;
  const struct cudaMemsetParamsV2 *f = &any->memset;
  switch (any->type) {
  case cudaGraphNodeTypeKernel:
    return put_kernel(t,
                      &(struct cudaKernelNodeParams){k->func, k->gridDim, k->blockDim,
                                                     k->sharedMemBytes, k->kernelParams, k->extra});
  case cudaGraphNodeTypeMemcpy: return put_copy(t, &any->memcpy.copyParams);
  case cudaGraphNodeTypeMemset:
    return put_fill(t, &(struct cudaMemsetParams){f->dst, f->pitch, f->value, f->elementSize,
                                                  f->width, f->height});
  case cudaGraphNodeTypeHost:
    return put_host(t, &(struct cudaHostNodeParams){any->host.fn, any->host.userData});
  case cudaGraphNodeTypeGraph: return put_child(t, any->graph.graph);
  case cudaGraphNodeTypeEmpty: return put(t, (work){.type = cudaGraphNodeTypeEmpty});
  case cudaGraphNodeTypeWaitEvent: return put_wait(t, any->eventWait.event);
  case cudaGraphNodeTypeEventRecord: return put_record(t, any->eventRecord.event);
  case cudaGraphNodeTypeMemAlloc: return put_allocation(t, any->alloc.bytesize, &any->alloc.dptr);
  case cudaGraphNodeTypeMemFree: return put_free(t, any->free.dptr);
  default: return cudaErrorInvalidValue; // the others need handles whose calls turn splitting off
  }
}

SET_CALLS(supply_part_if_kernel(&any), cudaGraphNodeSetParams, cudaGraphExecNodeSetParams, put_any,
          (struct cudaGraphNodeParams *, any))

HANDLE_IF(graphs_own(handle) || supply_part_if_kernel(&any), LATEST(cudaGraphAddNode, _v2),
          (cudaGraphNode_t *, added), (cudaGraph_t, handle),
          (const cudaGraphNode_t *, dependencies), (const cudaGraphEdgeData *, edges),
          (size_t, count), (struct cudaGraphNodeParams *, any)) {
  (void)edges;
  return put_any((target){NEW_NODE, handle, dependencies, count, .added = added}, any);
}

#if CUDART_VERSION < 13000
ADD(supply_part_if_kernel(&any), cudaGraphAddNode, put_any, (struct cudaGraphNodeParams *, any))
#endif
