// The driver's streams and events.
#include "tests/machines/machine.h"

#include <unistd.h>

struct CUevent_st {
  CUcontext context;
  device_event *event;
};

CUstream stream_or_null(CUstream stream) {
  return (uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD ? stream : current->null_stream;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  IN_A_CONTEXT;
  (void)flags;
  CUstream made = *stream = new_zeroed(sizeof *made);
  made->context = current;
  TRY_CU(workers.queue_new(current->gpu->index, priority, &made->queue));
  return LIST_ADD(current->streams, made) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

// Its work goes on.
CUresult cuStreamDestroy(CUstream stream) {
  REQUIRE(!stream->context->is_gone, CUDA_ERROR_CONTEXT_IS_DESTROYED, "its context has gone");
  return CUDA_SUCCESS;
}

static CUresult reach_end(CUstream stream, cudaError_t (*wait)(device_event *)) {
  device_event *end;
  lock_machine();
  stream = stream_or_null(stream);
  cudaError_t status = workers.event_new(stream->context->gpu->index, false, &end);
  if (!status) status = workers.record(stream->queue, end);
  unlock_machine(NULL);
  TRY_CU(status);
  status = wait(end);
  workers.event_free(end);
  return (CUresult)status;
}

CUresult cuStreamSynchronize(CUstream stream) {
  return reach_end(stream, workers.finish);
}

CUresult cuStreamQuery(CUstream stream) {
  return reach_end(stream, workers.query);
}

static cudaError_t never_end(void *unused) {
  (void)unused;
  while (pause() < 0) continue;
  return cudaSuccess;
}

void hang(CUstream stream) {
  static device_event *never;
  device_queue *apart;
  if (!never && !workers.queue_new(MAX_DEVICES - 1, 0, &apart) &&
      !workers.event_new(MAX_DEVICES - 1, false, &never) &&
      !cpu_enqueue(apart, never_end, NULL, NULL))
    workers.record(apart, never);
  stream->context->is_stuck = true;
  workers.wait(stream->queue, never);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument) {
  IN_A_CONTEXT;
  return (CUresult)workers.call(stream_or_null(stream)->queue, function, argument);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  IN_A_CONTEXT;
  CUevent made = *event = new_zeroed(sizeof *made);
  made->context = current;
  return (CUresult)workers.event_new(current->gpu->index, !(flags & CU_EVENT_DISABLE_TIMING),
                                     &made->event);
}

CUresult cuEventDestroy(CUevent event) {
  workers.event_free(event->event);
  free(event);
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  IN_A_CONTEXT;
  stream = stream_or_null(stream);
  REQUIRE(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE,
          "the event and the stream are of different contexts");
  return (CUresult)workers.record(stream->queue, event->event);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  IN_A_CONTEXT;
  (void)flags;
  return (CUresult)workers.wait(stream_or_null(stream)->queue, event->event);
}

CUresult cuEventQuery(CUevent event) {
  return (CUresult)workers.query(event->event);
}

CUresult cuEventSynchronize(CUevent event) {
  return (CUresult)workers.finish(event->event);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  REQUIRE(start->context == end->context, CUDA_ERROR_INVALID_HANDLE,
          "the events are of different contexts");
  return (CUresult)workers.elapsed(start->event, end->event, milliseconds);
}
