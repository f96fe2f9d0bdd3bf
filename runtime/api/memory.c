#include "runtime/api/memory.h"

#include "runtime/api/capture.h"
#include "runtime/api/wrap.h"
#include "runtime/mgpu.h"
#include "runtime/report/report.h"

enum { PITCH_ALIGNMENT = 512 };

static _Thread_local struct {
  const char *file;
  int line;
} next_site;

// The name is copied at once, since its object may be unloaded before any allocation is made.
EXPORTED void mgpu_allocation_site(const char *file, int line) {
  call_lock();
  next_site.file = report_keep(file);
  next_site.line = line;
  call_unlock();
}

void memory_take_site(allocation *a) {
  a->file = next_site.file;
  a->line = a->file ? next_site.line : 0;
  next_site.file = NULL;
}

cudaError_t memory_await_users(void) {
  if (mode_is_direct()) return CUDA(cudaDeviceSynchronize, );
  TRY(captures_allow_unsafe_call());
  return queues_finish(BLOCK_UNLOCKED);
}

cudaError_t window_memory_at(const void *pointer, allocation **out) {
  allocation *a = *out = allocation_at((uintptr_t)pointer);
  return valid(a && a->kind == IN_WINDOW && a->base == (uintptr_t)pointer);
}

void window_memory_free(allocation *a) {
  if (a->owner)
    pooled_set_held(a->owner, false);
  else
    allocation_free(a);
  if (mode_is_direct()) allocations_trim(BLOCK_LOCKED); // nothing will use it again
}

bool window_memory_still_ours(const void *pointer) {
  allocation *a;
  if (!mode_was_turned_off()) return false;
  call_lock();
  bool ours = window_memory_at(pointer, &a) == cudaSuccess;
  call_unlock();
  return ours;
}

cudaError_t location_for_cuda(struct cudaMemLocation *location) {
  if (location->type != cudaMemLocationTypeDevice) return cudaSuccess;
  TRY(mode_check_ordinal(location->id));
  location->id = mode_gpu();
  return cudaSuccess;
}

HANDLE(cudaMalloc, (void **, pointer), (size_t, size)) {
  allocation *a;
  TRY(valid(pointer));
  TRY(captures_allow_unsafe_call());
  *pointer = NULL;
  if (size == 0) return cudaSuccess;
  cudaError_t status = allocation_new(size, BY_THE_PROGRAM, &a);
  if (status == cudaErrorMemoryAllocation && has_cuda() && allocations_have_room(size))
    return mode_turn_off("more addresses than can be reserved for all the devices");
  TRY(status);
  memory_take_site(a);
  *pointer = (void *)a->base;
  return cudaSuccess;
}

HANDLE(cudaMallocPitch, (void **, pointer), (size_t *, pitch), (size_t, width), (size_t, rows)) {
  size_t size;
  TRY(valid(pitch));
  *pitch = round_up(width, PITCH_ALIGNMENT);
  TRY(allocated(*pitch >= width && !__builtin_mul_overflow(*pitch, rows, &size)));
  return handle_cudaMalloc(pointer, size);
}

HANDLE(cudaMalloc3D, (struct cudaPitchedPtr *, memory), (struct cudaExtent, extent)) {
  size_t rows;
  TRY(valid(memory));
  TRY(allocated(!__builtin_mul_overflow(extent.height, extent.depth, &rows)));
  *memory = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
  return handle_cudaMallocPitch(&memory->ptr, &memory->pitch, extent.width, rows);
}

HANDLE_IF(window_memory_still_ours(pointer), cudaFree, (void *, pointer)) {
  allocation *a;
  if (!pointer) return cudaSuccess;
  TRY(memory_await_users());
  if (window_memory_at(pointer, &a) != cudaSuccess) return managed_memory_free(pointer);
  window_memory_free(a);
  return cudaSuccess;
}

WITHOUT_TWIN(DESPITE_FAULT, mode_hides_gpus(), cudaPointerGetAttributes,
             (struct cudaPointerAttributes *, attributes), (const void *, pointer)) {
  TRY(valid(attributes));
  const allocation *a = mode_is_direct() ? NULL : allocation_at((uintptr_t)pointer);
  if (!a) {
    *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeUnregistered,
                                                 .device = cudaInvalidDeviceId,
                                                 .hostPointer = (void *)pointer};
    TRY(CUDA_IF_GPU(cudaPointerGetAttributes, attributes, pointer));
    if (attributes->device > 0) attributes->device = 0;
    return cudaSuccess;
  }
  *attributes = (struct cudaPointerAttributes){.type = cudaMemoryTypeDevice,
                                               .devicePointer = (void *)pointer};
  if (a->kind != ON_HOST) return cudaSuccess;
  attributes->type = a->is_managed ? cudaMemoryTypeManaged : cudaMemoryTypeHost;
  attributes->hostPointer = (void *)pointer;
  return cudaSuccess;
}
