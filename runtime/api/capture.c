#include "runtime/api/capture.h"

#include "runtime/api/wrap.h"

#include <pthread.h>

struct capture {
  unsigned long long id;
  graph *graph;
  bool owns_graph, spoiled;
  user_stream *origin;
  enum cudaStreamCaptureMode mode;
  pthread_t thread;
};

static LIST(user_stream *) capturing; // the streams of all captures
static _Thread_local enum cudaStreamCaptureMode thread_mode = cudaStreamCaptureModeGlobal;

capture *capture_find(unsigned long long id) {
  LIST_EACH (s, capturing) {
    if ((*s)->capture->id == id) return (*s)->capture;
  }
  return NULL;
}

const graph *capture_graph(const capture *c) {
  return c->graph;
}

cudaError_t capture_fail(capture *c, cudaError_t error) {
  c->spoiled = true;
  return error;
}

static cudaError_t check_unspoiled(const capture *c) {
  return c->spoiled ? cudaErrorStreamCaptureInvalidated : cudaSuccess;
}

static cudaError_t join(user_stream *s, capture *c) {
  TRY(allocated(LIST_ADD(capturing, s)));
  s->capture = c;
  s->frontier.count = 0;
  return cudaSuccess;
}

static void leave(size_t index) {
  capturing.items[index]->capture = NULL;
  LIST_REMOVE(capturing, index);
}

static void end(capture *c) {
  for (size_t i = capturing.count; i-- > 0;)
    if (capturing.items[i]->capture == c) leave(i);
  c->graph->captures--;
  if (c->owns_graph) graph_free(c->graph);
  free(c);
}

void capture_drop_stream(user_stream *s) {
  if (s->capture && s->capture->origin == s) end(s->capture);
  for (size_t i = 0; s->capture && i < capturing.count; i++)
    if (capturing.items[i] == s) leave(i);
}

void captures_abandon(void) {
  while (capturing.count) end(capturing.items[0]->capture);
}

// CUDA captures the same work, in one line, and the other streams and the events follow its end.
static cudaError_t restart_in_cuda(const capture *c) {
  cudaStream_t origin = c->origin->handle;
  cudaEvent_t so_far;
  bool is_ours = pthread_equal(c->thread, pthread_self());
  TRY(CUDA(cudaStreamBeginCapture, origin, is_ours ? c->mode : cudaStreamCaptureModeRelaxed));
  TRY(graph_run_directly(c->graph, origin));
  TRY(events_record_captured(c->id, origin));
  TRY(CUDA(cudaEventCreateWithFlags, &so_far, cudaEventDisableTiming));
  cudaError_t status = CUDA(cudaEventRecord, so_far, origin);
  LIST_EACH (s, capturing) {
    if (status == cudaSuccess && (*s)->capture == c && *s != c->origin)
      status = CUDA(cudaStreamWaitEvent, (*s)->handle, so_far, 0);
  }
  (void)CUDA(cudaEventDestroy, so_far);
  return status;
}

// One that CUDA cannot go on with shows as an error when the program ends it.
void captures_hand_over(void) {
  while (capturing.count) {
    capture *c = capturing.items[0]->capture;
    if (c->owns_graph && !c->spoiled) (void)restart_in_cuda(c);
    c->owns_graph = false; // it stays, for the memory that it has allocated
    end(c);
  }
}

cudaError_t capture_add(user_stream *s, const work *w) {
  graph_node *node;
  TRY(check_unspoiled(s->capture));
  cudaError_t status =
      w->type == cudaGraphNodeTypeKernel ? launch_validate(&w->kernel.request) : cudaSuccess;
  if (status == cudaSuccess)
    status = graph_add(s->capture->graph, s->frontier.items, s->frontier.count, w, &node);
  if (status == cudaSuccess) {
    s->frontier.count = 0;
    status = nodes_unite(&s->frontier, &node, 1);
  }
  return status ? capture_fail(s->capture, status) : cudaSuccess;
}

cudaError_t capture_record(user_stream *s, user_event *e) {
  TRY(check_unspoiled(s->capture));
  e->capture_id = s->capture->id;
  e->frontier.count = 0;
  return nodes_unite(&e->frontier, s->frontier.items, s->frontier.count);
}

cudaError_t capture_await(user_stream *s, const user_event *e) {
  if (!e->capture_id)
    return e->recorded ? capture_fail(s->capture, cudaErrorStreamCaptureIsolation) : cudaSuccess;
  capture *c = capture_find(e->capture_id);
  TRY(valid(c));
  TRY(check_unspoiled(c));
  if (user_stream_is_legacy(s)) return capture_fail(c, cudaErrorStreamCaptureImplicit);
  if (s->capture && s->capture != c)
    return capture_fail(c, capture_fail(s->capture, cudaErrorStreamCaptureMerge));
  if (!s->capture) TRY(join(s, c));
  return nodes_unite(&s->frontier, e->frontier.items, e->frontier.count);
}

static cudaError_t fail_those(bool (*forbids)(const user_stream *s), cudaError_t error) {
  cudaError_t status = cudaSuccess;
  LIST_EACH (s, capturing) {
    if (forbids(*s)) status = capture_fail((*s)->capture, error);
  }
  return status;
}

static bool is_blocking(const user_stream *s) {
  return !(s->flags & cudaStreamNonBlocking);
}

static bool is_any(const user_stream *s) {
  return s;
}

static bool forbids_unsafe_calls(const user_stream *s) {
  const capture *c = s->capture;
  if (thread_mode == cudaStreamCaptureModeRelaxed) return false;
  if (pthread_equal(c->thread, pthread_self())) return c->mode != cudaStreamCaptureModeRelaxed;
  return thread_mode == cudaStreamCaptureModeGlobal && c->mode == cudaStreamCaptureModeGlobal;
}

cudaError_t captures_allow_legacy_stream(void) {
  return fail_those(is_blocking, cudaErrorStreamCaptureImplicit);
}

cudaError_t captures_allow_device_wait(void) {
  return fail_those(is_any, cudaErrorStreamCaptureUnsupported);
}

cudaError_t captures_allow_unsafe_call(void) {
  return fail_those(forbids_unsafe_calls, cudaErrorStreamCaptureUnsupported);
}

// With no graph, the capture makes its own.
static cudaError_t begin(cudaStream_t handle, graph *g, enum cudaStreamCaptureMode mode,
                         user_stream **out) {
  static unsigned long long last_id;
  TRY(valid((unsigned)mode <= cudaStreamCaptureModeRelaxed));
  TRY(user_stream_find(handle, out));
  if (user_stream_is_legacy(*out)) return cudaErrorStreamCaptureUnsupported;
  if ((*out)->capture) return cudaErrorIllegalState;
  capture *c = malloc(sizeof *c);
  TRY(allocated(c));
  *c = (capture){++last_id, g, !g, false, *out, mode, pthread_self()};
  if (!g && !(c->graph = graph_new())) {
    free(c);
    return cudaErrorMemoryAllocation;
  }
  c->graph->captures++;
  cudaError_t status = join(*out, c);
  if (status != cudaSuccess) end(c);
  return status;
}

HANDLE_PTSZ(cudaStreamBeginCapture, (cudaStream_t, handle), (enum cudaStreamCaptureMode, mode)) {
  user_stream *s;
  return begin(handle, NULL, mode, &s);
}

// A graph of ours cannot take in a capture that CUDA makes.
HANDLE_PTSZ_IF(graphs_own(graph_handle), cudaStreamBeginCaptureToGraph, (cudaStream_t, handle),
               (cudaGraph_t, graph_handle), (const cudaGraphNode_t *, dependencies),
               (const cudaGraphEdgeData *, edges), (size_t, count),
               (enum cudaStreamCaptureMode, mode)) {
  graph *g;
  user_stream *s;
  (void)edges;
  if (mode_is_direct()) return cudaErrorNotSupported;
  TRY(graph_of(graph_handle, &g));
  TRY(graph_check_nodes(g, dependencies, count));
  TRY(begin(handle, g, mode, &s));
  return nodes_unite(&s->frontier, dependencies, count);
}

// All that the other streams captured must come before the end of the one that began.
static cudaError_t check_joined(const capture *c) {
  node_list before_end = {0};
  cudaError_t status = graph_sort(c->graph, &c->origin->frontier, &before_end);
  LIST_FREE(before_end);
  TRY(status);
  LIST_EACH (s, capturing) {
    if ((*s)->capture != c) continue;
    LIST_EACH (node, (*s)->frontier) {
      if ((*node)->mark != SORTED) return cudaErrorStreamCaptureUnjoined;
    }
  }
  return cudaSuccess;
}

HANDLE_PTSZ(cudaStreamEndCapture, (cudaStream_t, handle), (cudaGraph_t *, graph_handle)) {
  user_stream *s;
  TRY(user_stream_find(handle, &s));
  capture *c = s->capture;
  if (graph_handle) *graph_handle = NULL;
  if (!c) return cudaErrorIllegalState;
  if (c->origin != s) return capture_fail(c, cudaErrorStreamCaptureUnmatched);
  cudaError_t status = check_unspoiled(c);
  if (c->mode != cudaStreamCaptureModeRelaxed && !pthread_equal(c->thread, pthread_self()))
    status = cudaErrorStreamCaptureWrongThread;
  if (status == cudaSuccess) status = check_joined(c);
  if (status == cudaSuccess && graph_handle) {
    *graph_handle = (cudaGraph_t)c->graph;
    c->owns_graph = false;
  }
  end(c);
  return status;
}

HANDLE(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *, mode)) {
  TRY(valid(mode && (unsigned)*mode <= cudaStreamCaptureModeRelaxed));
  enum cudaStreamCaptureMode previous = thread_mode;
  thread_mode = *mode;
  *mode = previous;
  return cudaSuccess;
}

HANDLE_PTSZ(LATEST(cudaStreamGetCaptureInfo, _v3), (cudaStream_t, handle),
            (enum cudaStreamCaptureStatus *, status), (unsigned long long *, id),
            (cudaGraph_t *, graph_handle), (const cudaGraphNode_t **, dependencies),
            (const cudaGraphEdgeData **, edges), (size_t *, count)) {
  static _Thread_local LIST(cudaGraphEdgeData) plain_edges;
  user_stream *s;
  TRY(valid(status));
  TRY(user_stream_find(handle, &s));
  *status = cudaStreamCaptureStatusNone;
  LIST_EACH (other, capturing) {
    if (user_stream_is_legacy(s) && is_blocking(*other)) return cudaErrorStreamCaptureImplicit;
  }
  const capture *c = s->capture;
  if (!c) return cudaSuccess;
  *status = c->spoiled ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  while (edges && plain_edges.count < s->frontier.count)
    TRY(allocated(LIST_ADD(plain_edges, (cudaGraphEdgeData){0})));
  if (id) *id = c->id;
  if (graph_handle) *graph_handle = (cudaGraph_t)c->graph;
  if (dependencies) *dependencies = s->frontier.items;
  if (edges) *edges = plain_edges.items;
  if (count) *count = s->frontier.count;
  return cudaSuccess;
}

HANDLE_PTSZ(cudaStreamIsCapturing, (cudaStream_t, handle),
            (enum cudaStreamCaptureStatus *, status)) {
  return LATEST(handle_cudaStreamGetCaptureInfo, _v3)(handle, status, NULL, NULL, NULL, NULL, NULL);
}

HANDLE_PTSZ(LATEST(cudaStreamUpdateCaptureDependencies, _v2), (cudaStream_t, handle),
            (cudaGraphNode_t *, dependencies), (const cudaGraphEdgeData *, edges), (size_t, count),
            (unsigned, flags)) {
  user_stream *s;
  (void)edges;
  TRY(valid(flags <= cudaStreamSetCaptureDependencies));
  TRY(user_stream_find(handle, &s));
  if (!s->capture) return cudaErrorIllegalState;
  TRY(graph_check_nodes(s->capture->graph, dependencies, count));
  if (flags == cudaStreamSetCaptureDependencies) s->frontier.count = 0;
  return nodes_unite(&s->frontier, dependencies, count);
}

#if CUDART_VERSION < 13000
HANDLE_PTSZ(cudaStreamGetCaptureInfo_v2, (cudaStream_t, handle),
            (enum cudaStreamCaptureStatus *, status), (unsigned long long *, id),
            (cudaGraph_t *, graph_handle), (const cudaGraphNode_t **, dependencies),
            (size_t *, count)) {
  return handle_cudaStreamGetCaptureInfo_v3(handle, status, id, graph_handle, dependencies, NULL,
                                            count);
}

HANDLE_PTSZ(cudaStreamUpdateCaptureDependencies, (cudaStream_t, handle),
            (cudaGraphNode_t *, dependencies), (size_t, count), (unsigned, flags)) {
  return handle_cudaStreamUpdateCaptureDependencies_v2(handle, dependencies, NULL, count, flags);
}
#endif
