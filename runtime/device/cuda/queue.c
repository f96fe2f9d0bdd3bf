// Queues, which are non-blocking streams, with their copies, fills and events.
#include "runtime/device/cuda/cuda.h"

#include <stdlib.h>

static cudaError_t queue_new(int device, int priority, device_queue **out) {
  CUstream stream;
  TRY(cuda_enter(device));
  TRY_DRIVER(cuStreamCreateWithPriority(&stream, CU_STREAM_NON_BLOCKING, priority));
  if (!(*out = malloc(sizeof **out))) {
    driver.cuStreamDestroy(stream);
    return cudaErrorMemoryAllocation;
  }
  **out = (device_queue){device, stream};
  return cudaSuccess;
}

static void queue_free(device_queue *queue) {
  if (cuda_enter(queue->device) == cudaSuccess) driver.cuStreamDestroy(queue->stream);
  free(queue);
}

// Lanes belong to one primary context, so theirs are ordinary copies.
static bool crosses_contexts(const device_copy *c) {
  return c->to.device != HOST && c->from.device != HOST && c->to.device != c->from.device &&
         !devices.are_lanes;
}

static CUresult copy_row(CUstream stream, const device_copy *c, uint64_t row) {
  CUdeviceptr to = c->to.address + row * c->to.pitch, from = c->from.address + row * c->from.pitch;
  if (crosses_contexts(c))
    return driver.cuMemcpyPeerAsync(to, cuda_context(c->to.device), from,
                                    cuda_context(c->from.device), c->width, stream);
  return driver.cuMemcpyAsync(to, from, c->width, stream);
}

static CUresult copy_rows(CUstream stream, const device_copy *c) {
  if (crosses_contexts(c)) {
    CUDA_MEMCPY3D_PEER peer = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                               .srcDevice = c->from.address,
                               .srcContext = cuda_context(c->from.device),
                               .srcPitch = c->from.pitch,
                               .srcHeight = c->rows,
                               .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                               .dstDevice = c->to.address,
                               .dstContext = cuda_context(c->to.device),
                               .dstPitch = c->to.pitch,
                               .dstHeight = c->rows,
                               .WidthInBytes = c->width,
                               .Height = c->rows,
                               .Depth = 1};
    return driver.cuMemcpy3DPeerAsync(&peer, stream);
  }
  CUDA_MEMCPY2D plain = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .srcDevice = c->from.address,
                         .srcPitch = c->from.pitch,
                         .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                         .dstDevice = c->to.address,
                         .dstPitch = c->to.pitch,
                         .WidthInBytes = c->width,
                         .Height = c->rows};
  return driver.cuMemcpy2DAsync(&plain, stream);
}

// The driver refuses pitches over 2 GiB, and documents that it may refuse others.
static cudaError_t copy(device_queue *queue, const device_copy *c) {
  TRY(cuda_enter(queue->device));
  if (c->rows > 1 && greater(c->to.pitch, c->from.pitch) <= INT32_MAX) {
    CUresult result = copy_rows(queue->stream, c);
    if (result != CUDA_ERROR_INVALID_VALUE) return cuda_status(result);
  }
  for (uint64_t row = 0; row < c->rows; row++) TRY(cuda_status(copy_row(queue->stream, c, row)));
  return cudaSuccess;
}

static cudaError_t fill(device_queue *queue, byte_rect r, uint8_t value) {
  TRY(cuda_enter(queue->device));
  if (r.rows > 1 && r.pitch <= INT32_MAX)
    return cuda_status(
        driver.cuMemsetD2D8Async(r.offset, r.pitch, value, r.width, r.rows, queue->stream));
  for (uint64_t row = 0; row < r.rows; row++)
    TRY_DRIVER(cuMemsetD8Async(r.offset + row * r.pitch, value, r.width, queue->stream));
  return cudaSuccess;
}

static cudaError_t call(device_queue *queue, void (*function)(void *), void *argument) {
  TRY(cuda_enter(queue->device));
  return cuda_status(driver.cuLaunchHostFunc(queue->stream, function, argument));
}

static cudaError_t event_new(int device, bool timed, device_event **out) {
  CUevent event;
  TRY(cuda_enter(device));
  TRY_DRIVER(cuEventCreate(&event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING));
  if (!(*out = malloc(sizeof **out))) {
    driver.cuEventDestroy(event);
    return cudaErrorMemoryAllocation;
  }
  **out = (device_event){.device = device, .event = event};
  return cudaSuccess;
}

static void event_free(device_event *event) {
  if (cuda_enter(event->device) == cudaSuccess) driver.cuEventDestroy(event->event);
  free(event);
}

static cudaError_t record(device_queue *queue, device_event *event) {
  TRY(cuda_enter(queue->device));
  return cuda_status(driver.cuEventRecord(event->event, queue->stream));
}

static cudaError_t wait_for(device_queue *queue, device_event *event) {
  TRY(cuda_enter(queue->device));
  return cuda_status(driver.cuStreamWaitEvent(queue->stream, event->event, 0));
}

// An event names its own context, so these two need none to be current.
static cudaError_t query(device_event *event) {
  return cuda_status(driver.cuEventQuery(event->event));
}

static cudaError_t finish(device_event *event) {
  return cuda_status(driver.cuEventSynchronize(event->event));
}

static cudaError_t elapsed(device_event *start, device_event *end, float *milliseconds) {
  TRY(cuda_enter(end->device));
  return cuda_status(driver.cuEventElapsedTime(milliseconds, start->event, end->event));
}

// Queues do not block the null stream, so it is idle unless a library has used it.
static cudaError_t settle(int device) {
  TRY(cuda_enter(device));
  return cuda_status(driver.cuStreamSynchronize(NULL));
}

static cudaError_t native_stream(device_queue *queue, int64_t *out) {
  *out = (int64_t)queue->stream;
  return cudaSuccess;
}

void cuda_add_queues(device_backend *entries) {
  SET_QUEUE_ENTRIES(entries);
  entries->copy = copy;
  entries->fill = fill;
  entries->enter = cuda_enter;
  entries->native_stream = native_stream;
  entries->settle = settle;
}
