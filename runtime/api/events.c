#include "runtime/api/events.h"

#include "runtime/api/capture.h"
#include "runtime/api/wrap.h"

static table events; // by handle

static void release(void *event_record) {
  user_event *e = event_record;
  if (e->order) event_free(e->order);
  LIST_FREE(e->frontier);
  free(e);
}

cudaError_t user_event_find(cudaEvent_t handle, user_event **out) {
  *out = table_get(&events, (uintptr_t)handle);
  return *out ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

cudaError_t user_event_record(user_event *e, stream *s) {
  e->recorded = true;
  e->capture_id = 0;
  return event_record(e->order, s);
}

cudaError_t user_event_record_in(cudaEvent_t event_handle, cudaStream_t handle) {
  user_event *e;
  user_stream *s;
  TRY(user_event_find(event_handle, &e));
  TRY(user_stream_use(handle, &s));
  return s->capture ? capture_record(s, e) : user_event_record(e, s->order);
}

cudaError_t events_hand_over(void) {
  for (size_t i = 0; i < events.capacity; i++) {
    const user_event *e = events.slots[i].value;
    if (e && e->recorded) TRY(CUDA(cudaEventRecord, e->handle, cudaStreamLegacy));
  }
  return CUDA(cudaDeviceSynchronize, );
}

cudaError_t events_record_captured(unsigned long long capture_id, cudaStream_t handle) {
  for (size_t i = 0; i < events.capacity; i++) {
    const user_event *e = events.slots[i].value;
    if (e && e->capture_id == capture_id) TRY(CUDA(cudaEventRecord, e->handle, handle));
  }
  return cudaSuccess;
}

void events_close(void) {
  table_clear(&events, release);
}

HANDLE(cudaEventCreateWithFlags, (cudaEvent_t *, handle), (unsigned, flags)) {
  unsigned known = cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess;
  bool timed = !(flags & cudaEventDisableTiming);
  TRY(valid(handle && !(flags & ~known) && !(timed && flags & cudaEventInterprocess)));
  user_event *e = calloc(1, sizeof *e);
  TRY(allocated(e));
  e->handle = (cudaEvent_t)e;
  cudaError_t status = allocated((e->order = event_new(timed)));
  if (status == cudaSuccess) status = CUDA_IF_GPU(cudaEventCreateWithFlags, &e->handle, flags);
  if (status == cudaSuccess && !table_put(&events, (uintptr_t)e->handle, e)) {
    (void)CUDA_IF_GPU(cudaEventDestroy, e->handle);
    status = cudaErrorMemoryAllocation;
  }
  if (status == cudaSuccess)
    *handle = e->handle;
  else
    release(e);
  return status;
}

HANDLE(cudaEventCreate, (cudaEvent_t *, handle)) {
  return handle_cudaEventCreateWithFlags(handle, cudaEventDefault);
}

HANDLE(cudaEventDestroy, (cudaEvent_t, handle)) {
  user_event *e = table_take(&events, (uintptr_t)handle);
  if (!e) return cudaErrorInvalidResourceHandle;
  release(e);
  return CUDA_IF_GPU(cudaEventDestroy, handle);
}

HANDLE_PTSZ(cudaEventRecord, (cudaEvent_t, event_handle), (cudaStream_t, handle)) {
  return user_event_record_in(event_handle, handle);
}

// In a capture, an external record or wait becomes a node, where a plain one only makes edges.
static cudaError_t submit_external(enum cudaGraphNodeType type, cudaEvent_t event_handle,
                                   cudaStream_t handle) {
  user_event *e;
  user_stream *s;
  TRY(user_event_find(event_handle, &e));
  TRY(user_stream_use(handle, &s));
  if (!s->capture) return cudaErrorIllegalState;
  return capture_add(s, &(work){.type = type, .event = event_handle});
}

HANDLE_PTSZ(cudaEventRecordWithFlags, (cudaEvent_t, event_handle), (cudaStream_t, handle),
            (unsigned, flags)) {
  if (flags == cudaEventRecordDefault) return user_event_record_in(event_handle, handle);
  TRY(valid(flags == cudaEventRecordExternal));
  return submit_external(cudaGraphNodeTypeEventRecord, event_handle, handle);
}

HANDLE_PTSZ(cudaStreamWaitEvent, (cudaStream_t, handle), (cudaEvent_t, event_handle),
            (unsigned, flags)) {
  user_event *e;
  user_stream *s;
  if (flags == cudaEventWaitExternal)
    return submit_external(cudaGraphNodeTypeWaitEvent, event_handle, handle);
  TRY(valid(flags == cudaEventWaitDefault));
  TRY(user_event_find(event_handle, &e));
  TRY(user_stream_use(handle, &s));
  return s->capture || e->capture_id ? capture_await(s, e) : stream_await(s->order, e->order);
}

static cudaError_t find_uncaptured(cudaEvent_t handle, user_event **out) {
  TRY(user_event_find(handle, out));
  if (!(*out)->capture_id) return cudaSuccess;
  capture *c = capture_find((*out)->capture_id);
  return c ? capture_fail(c, cudaErrorCapturedEvent) : cudaErrorInvalidValue;
}

HANDLE(cudaEventQuery, (cudaEvent_t, handle)) {
  user_event *e;
  TRY(find_uncaptured(handle, &e));
  return event_finish(e->order, JUST_ASK);
}

HANDLE(cudaEventSynchronize, (cudaEvent_t, handle)) {
  user_event *e;
  TRY(find_uncaptured(handle, &e));
  return event_finish(e->order, BLOCK_UNLOCKED);
}

HANDLE(cudaEventElapsedTime, (float *, milliseconds), (cudaEvent_t, start_handle),
       (cudaEvent_t, end_handle)) {
  user_event *start, *end;
  TRY(valid(milliseconds));
  TRY(find_uncaptured(start_handle, &start));
  TRY(find_uncaptured(end_handle, &end));
  return event_elapsed(start->order, end->order, milliseconds);
}

#if CUDART_VERSION >= 12080 && CUDART_VERSION < 13000
HANDLE(cudaEventElapsedTime_v2, (float *, milliseconds), (cudaEvent_t, start), (cudaEvent_t, end)) {
  return handle_cudaEventElapsedTime(milliseconds, start, end);
}
#endif
