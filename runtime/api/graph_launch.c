// Executable graphs: clones, whose work is submitted to the launch's stream one node after another.
#include "runtime/api/wrap.h"

#include "runtime/api/capture.h"
#include "runtime/api/copy.h"

static cudaError_t put_in_order(graph *g) {
  g->order.count = 0;
  LIST_EACH (node, g->nodes) {
    if ((*node)->work.type == cudaGraphNodeTypeGraph) TRY(put_in_order((*node)->work.child));
  }
  return graph_sort(g, &g->nodes, &g->order);
}

typedef cudaError_t submitter(cudaStream_t handle, const work *w);

static cudaError_t replay(graph *g, cudaStream_t handle, submitter *submit) {
  if (g->order.count != g->nodes.count) TRY(put_in_order(g)); // a child that was replaced
  LIST_EACH (node, g->order) {
    const work *w = &(*node)->work;
    if ((*node)->disabled) continue;
    TRY(w->type == cudaGraphNodeTypeGraph ? replay(w->child, handle, submit) : submit(handle, w));
  }
  return cudaSuccess;
}

static cudaError_t submit_in_turn(cudaStream_t handle, const work *w) {
  if (w->type == cudaGraphNodeTypeMemcpy) TRY(copy_await_turn(&w->copy, handle));
  return work_submit(handle, w);
}

cudaError_t graph_run_directly(graph *g, cudaStream_t handle) {
  if (!g->executable) TRY(put_in_order(g));
  return replay(g, handle, work_run_directly);
}

static cudaError_t capture_in_cuda(graph *g, cudaStream_t handle, cudaGraph_t *out) {
  TRY(CUDA(cudaStreamBeginCapture, handle, cudaStreamCaptureModeRelaxed));
  cudaError_t status = graph_run_directly(g, handle),
              ended = CUDA(cudaStreamEndCapture, handle, out);
  return status ? status : ended;
}

// A kernel can launch only a graph of CUDA's own.
static cudaError_t instantiate_in_cuda(cudaGraphExec_t *out, graph *g, unsigned long long flags) {
  cudaStream_t handle;
  cudaGraph_t real = NULL;
  if (!mode_is_direct()) return mode_turn_off("a graph that kernels launch");
  TRY(CUDA(cudaStreamCreateWithFlags, &handle, cudaStreamNonBlocking));
  cudaError_t status = capture_in_cuda(g, handle, &real);
  if (status == cudaSuccess) status = CUDA(cudaGraphInstantiate, out, real, flags);
  if (real) (void)CUDA(cudaGraphDestroy, real);
  (void)CUDA(cudaStreamDestroy, handle);
  return status;
}

HANDLE_IF(graphs_own(handle), cudaGraphInstantiate, (cudaGraphExec_t *, executable_handle),
          (cudaGraph_t, handle), (unsigned long long, flags)) {
  graph *g, *executable;
  TRY(valid(executable_handle));
  TRY(graph_of(handle, &g));
  if (flags & cudaGraphInstantiateFlagDeviceLaunch)
    return instantiate_in_cuda(executable_handle, g, flags);
  TRY(graph_clone(g, &executable));
  executable->executable = true;
  executable->flags = flags & ~(unsigned long long)cudaGraphInstantiateFlagUpload;
  cudaError_t status = allocated((executable->last_launch = event_new(false)));
  if (status == cudaSuccess) status = put_in_order(executable);
  if (status == cudaSuccess)
    *executable_handle = (cudaGraphExec_t)executable;
  else
    graph_free(executable);
  return status;
}

HANDLE_IF(graphs_own(handle), cudaGraphInstantiateWithFlags, (cudaGraphExec_t *, executable_handle),
          (cudaGraph_t, handle), (unsigned long long, flags)) {
  return handle_cudaGraphInstantiate(executable_handle, handle, flags);
}

HANDLE_PTSZ_IF(graphs_own(handle), cudaGraphInstantiateWithParams,
               (cudaGraphExec_t *, executable_handle), (cudaGraph_t, handle),
               (cudaGraphInstantiateParams *, parameters)) {
  TRY(valid(parameters));
  cudaError_t status = handle_cudaGraphInstantiate(executable_handle, handle, parameters->flags);
  parameters->errNode_out = NULL;
  parameters->result_out = status ? cudaGraphInstantiateError : cudaGraphInstantiateSuccess;
  return status;
}

HANDLE_IF(graphs_own(handle), cudaGraphExecDestroy, (cudaGraphExec_t, handle)) {
  graph *g;
  TRY(executable_of(handle, &g));
  graph_free(g);
  return cudaSuccess;
}

HANDLE_IF(graphs_own(handle), cudaGraphExecGetFlags, (cudaGraphExec_t, handle),
          (unsigned long long *, flags)) {
  graph *g;
  TRY(valid(flags));
  TRY(executable_of(handle, &g));
  *flags = g->flags;
  return cudaSuccess;
}

// Launches of one executable follow one another, whatever their streams.
HANDLE_PTSZ_IF(graphs_own(executable_handle), cudaGraphLaunch, (cudaGraphExec_t, executable_handle),
               (cudaStream_t, handle)) {
  graph *g;
  user_stream *s;
  TRY(executable_of(executable_handle, &g));
  if (mode_is_direct()) {
    if (g->last_stream != call_stream(handle)) TRY(CUDA(cudaDeviceSynchronize, ));
    g->last_stream = call_stream(handle);
    return graph_run_directly(g, g->last_stream);
  }
  TRY(user_stream_use(handle, &s));
  if (s->capture) return capture_fail(s->capture, cudaErrorStreamCaptureUnsupported);
  TRY(stream_await(s->order, g->last_launch));
  TRY(replay(g, handle, submit_in_turn));
  return event_record(g->last_launch, s->order);
}

HANDLE_PTSZ_IF(graphs_own(executable_handle), cudaGraphUpload, (cudaGraphExec_t, executable_handle),
               (cudaStream_t, handle)) {
  graph *g;
  user_stream *s;
  TRY(executable_of(executable_handle, &g));
  return mode_is_direct() ? cudaSuccess : user_stream_find(handle, &s);
}

static cudaError_t find_switchable(cudaGraphExec_t handle, graph_node *original, graph_node **out) {
  graph *g;
  TRY(executable_of(handle, &g));
  TRY(graph_find_clone(g, original, out));
  enum cudaGraphNodeType type = (*out)->work.type;
  return valid(type == cudaGraphNodeTypeKernel || type == cudaGraphNodeTypeMemcpy ||
               type == cudaGraphNodeTypeMemset);
}

HANDLE_IF(graphs_own(handle), cudaGraphNodeSetEnabled, (cudaGraphExec_t, handle),
          (cudaGraphNode_t, original), (unsigned, enabled)) {
  graph_node *node;
  TRY(find_switchable(handle, original, &node));
  node->disabled = !enabled;
  return cudaSuccess;
}

HANDLE_IF(graphs_own(handle), cudaGraphNodeGetEnabled, (cudaGraphExec_t, handle),
          (cudaGraphNode_t, original), (unsigned *, enabled)) {
  graph_node *node;
  TRY(valid(enabled));
  TRY(find_switchable(handle, original, &node));
  *enabled = !node->disabled;
  return cudaSuccess;
}

// Nodes are paired in the order in which they were added.
static bool same_dependencies(const graph_node *old, const graph_node *new) {
  if (old->dependencies.count != new->dependencies.count) return false;
  for (size_t i = 0; i < old->dependencies.count; i++)
    if (node_position(old->dependencies.items[i]) != node_position(new->dependencies.items[i]))
      return false;
  return true;
}

static cudaGraphExecUpdateResultInfo compare(const graph *old, const graph *new) {
  typedef cudaGraphExecUpdateResultInfo verdict;
  if (old->nodes.count != new->nodes.count)
    return (verdict){.result = cudaGraphExecUpdateErrorTopologyChanged};
  verdict found = {.result = cudaGraphExecUpdateSuccess};
  for (size_t i = 0; i < old->nodes.count && found.result == cudaGraphExecUpdateSuccess; i++) {
    graph_node *before = old->nodes.items[i], *after = new->nodes.items[i];
    if (!same_dependencies(before, after))
      found = (verdict){cudaGraphExecUpdateErrorTopologyChanged, after, NULL};
    else if (before->work.type != after->work.type)
      found = (verdict){cudaGraphExecUpdateErrorNodeTypeChanged, after, NULL};
    else if (before->work.type == cudaGraphNodeTypeGraph)
      found = compare(before->work.child, after->work.child);
  }
  return found;
}

static cudaError_t update(graph *old, const graph *new) {
  for (size_t i = 0; i < old->nodes.count; i++) {
    graph_node *node = old->nodes.items[i];
    const work *w = &new->nodes.items[i]->work;
    TRY(w->type == cudaGraphNodeTypeGraph ? update(node->work.child, w->child)
                                          : node_set_work(node, w));
  }
  return cudaSuccess;
}

HANDLE_IF(graphs_own(executable_handle) || graphs_own(handle), cudaGraphExecUpdate,
          (cudaGraphExec_t, executable_handle), (cudaGraph_t, handle),
          (cudaGraphExecUpdateResultInfo *, verdict)) {
  graph *executable, *g;
  TRY(valid(verdict));
  *verdict = (cudaGraphExecUpdateResultInfo){.result = cudaGraphExecUpdateError};
  TRY(executable_of(executable_handle, &executable));
  // The program then instantiates the graph that CUDA has captured since splitting was turned off.
  if (mode_is_direct() && graph_of(handle, &g)) return cudaErrorGraphExecUpdateFailure;
  TRY(graph_of(handle, &g));
  *verdict = compare(executable, g);
  return verdict->result ? cudaErrorGraphExecUpdateFailure : update(executable, g);
}
