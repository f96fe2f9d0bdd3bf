#include "runtime/api/work.h"

#include "runtime/api/capture.h"
#include "runtime/api/copy.h"
#include "runtime/api/kernels.h"
#include "runtime/api/memory.h"
#include "runtime/api/wrap.h"

static cudaError_t run_event_work(stream *s, const work *w) {
  user_event *e;
  TRY(user_event_find(w->event, &e));
  if (w->type == cudaGraphNodeTypeWaitEvent) return stream_await(s, e->order);
  return user_event_record(e, s);
}

static cudaError_t run(stream *s, const work *w) {
  switch (w->type) {
  case cudaGraphNodeTypeKernel: return launch_kernel(s, &w->kernel.request);
  case cudaGraphNodeTypeMemcpy: return copy_run(s, &w->copy);
  case cudaGraphNodeTypeMemset: return fill_run(s, &w->fill);
  case cudaGraphNodeTypeHost: return stream_call(s, w->host.fn, w->host.userData);
  case cudaGraphNodeTypeEventRecord:
  case cudaGraphNodeTypeWaitEvent: return run_event_work(s, w);
  default: return cudaSuccess;
  }
}

static bool is_memory_work(const work *w) {
  return w->type == cudaGraphNodeTypeMemAlloc || w->type == cudaGraphNodeTypeMemFree;
}

static bool is_library_work(const work *w) {
  return w->type == cudaGraphNodeTypeEmpty && w->library;
}

static cudaError_t run_event_work_directly(cudaStream_t handle, const work *w) {
  enum cudaStreamCaptureStatus is_captured;
  TRY(CUDA(cudaStreamIsCapturing, handle, &is_captured));
  if (w->type == cudaGraphNodeTypeWaitEvent)
    return CUDA(cudaStreamWaitEvent, handle, w->event, is_captured ? cudaEventWaitExternal : 0);
  return CUDA(cudaEventRecordWithFlags, w->event, handle,
              is_captured ? cudaEventRecordExternal : 0);
}

cudaError_t work_run_directly(cudaStream_t handle, const work *w) {
  if (is_memory_work(w)) pooled_set_held(w->memory, w->type == cudaGraphNodeTypeMemAlloc);
  if (is_library_work(w)) return w->library->run_directly(w->library, handle);
  switch (w->type) {
  case cudaGraphNodeTypeKernel: return kernel_work_run_directly(handle, &w->kernel);
  case cudaGraphNodeTypeMemcpy: return copy_run_directly(handle, &w->copy);
  case cudaGraphNodeTypeMemset: return fill_run_directly(handle, &w->fill);
  case cudaGraphNodeTypeHost: return CUDA(cudaLaunchHostFunc, handle, w->host.fn, w->host.userData);
  case cudaGraphNodeTypeEventRecord:
  case cudaGraphNodeTypeWaitEvent: return run_event_work_directly(handle, w);
  default: return cudaSuccess;
  }
}

cudaError_t work_submit(cudaStream_t handle, const work *w) {
  user_stream *s;
  if (mode_is_direct()) return work_run_directly(call_stream(handle), w);
  TRY(user_stream_use(handle, &s));
  if (s->capture) return capture_add(s, w);
  if (is_memory_work(w)) pooled_set_held(w->memory, w->type == cudaGraphNodeTypeMemAlloc);
  return is_library_work(w) ? w->library->run(w->library, s->order) : run(s->order, w);
}

cudaError_t work_copy(work *out, const work *w) {
  work copy = *w;
  if (w->type == cudaGraphNodeTypeKernel) TRY(kernel_work_copy(&copy.kernel, &w->kernel));
  if (w->type == cudaGraphNodeTypeGraph) TRY(graph_clone(w->child, &copy.child));
  if (is_memory_work(w)) pooled_retain(w->memory);
  if (is_library_work(w)) {
    TRY(allocated((copy.library = malloc(w->library->size))));
    memcpy(copy.library, w->library, w->library->size);
  }
  *out = copy;
  return cudaSuccess;
}

void work_free(work *w) {
  if (w->type == cudaGraphNodeTypeKernel) kernel_work_free(&w->kernel);
  if (w->type == cudaGraphNodeTypeGraph) graph_free(w->child);
  if (is_memory_work(w)) pooled_release(w->memory);
  if (is_library_work(w)) free(w->library);
}
