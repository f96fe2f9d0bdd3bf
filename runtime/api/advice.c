// Advice on managed memory. It changes no result, so it is passed to CUDA out of turn, or dropped.
#include "runtime/api/wrap.h"

#include "runtime/api/memory.h"
#include "runtime/api/streams.h"

static cudaError_t check_managed(const void *pointer, size_t size) {
  if (has_cuda()) return cudaSuccess; // CUDA will
  const allocation *a = allocation_at((uintptr_t)pointer);
  return valid(a && a->is_managed && size <= a->base + a->size - (uintptr_t)pointer);
}

// Its pages have places on several GPUs, which the program knows nothing of: see plan/pages.h.
static allocation *find_spread(const void *pointer) {
  allocation *a = mode_is_direct() ? NULL : allocation_at((uintptr_t)pointer);
  return a && a->is_managed && has_several(sets_union(&a->holders)) ? a : NULL;
}

static cudaError_t check_stream(cudaStream_t handle) {
  user_stream *s;
  return mode_is_direct() ? cudaSuccess : user_stream_use(handle, &s);
}

HANDLE_PTSZ_IF(mode_hides_gpus(), LATEST(cudaMemPrefetchAsync, _v2), (const void *, pointer),
               (size_t, size), (struct cudaMemLocation, location), (unsigned, flags),
               (cudaStream_t, handle)) {
  TRY(check_stream(handle));
  TRY(check_managed(pointer, size));
  TRY(location_for_cuda(&location));
  allocation *spread = find_spread(pointer);
  if (spread)
    spread->has_strayed = true; // so the next launch prefetches it, each page to its place
  if (spread && location.type == cudaMemLocationTypeDevice) return cudaSuccess;
  return CUDA_IF_GPU(LATEST(cudaMemPrefetchAsync, _v2), pointer, size, location, flags,
                     call_stream(handle));
}

HANDLE_IF(mode_hides_gpus(), LATEST(cudaMemAdvise, _v2), (const void *, pointer), (size_t, size),
          (enum cudaMemoryAdvise, advice), (struct cudaMemLocation, location)) {
  TRY(check_managed(pointer, size));
  if (advice == cudaMemAdviseSetPreferredLocation && find_spread(pointer)) return cudaSuccess;
  if (advice != cudaMemAdviseSetReadMostly && advice != cudaMemAdviseUnsetReadMostly)
    TRY(location_for_cuda(&location));
  return CUDA_IF_GPU(LATEST(cudaMemAdvise, _v2), pointer, size, advice, location);
}

// The runtime's streams are not the one named, so the memory stays open to all.
HANDLE_PTSZ(cudaStreamAttachMemAsync, (cudaStream_t, handle), (void *, pointer), (size_t, size),
            (unsigned, flags)) {
  TRY(valid(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost ||
            flags == cudaMemAttachSingle));
  TRY(check_stream(handle));
  return check_managed(pointer, size);
}

#if CUDART_VERSION >= 13000
HANDLE_PTSZ(cudaMemDiscardBatchAsync, (void **, pointers), (size_t *, sizes), (size_t, count),
            (unsigned long long, flags), (cudaStream_t, handle)) {
  TRY(valid(pointers && sizes && count && !flags));
  for (size_t i = 0; i < count; i++) TRY(check_managed(pointers[i], sizes[i]));
  return check_stream(handle);
}

HANDLE_PTSZ(cudaMemPrefetchBatchAsync, (void **, pointers), (size_t *, sizes), (size_t, count),
            (struct cudaMemLocation *, locations), (size_t *, indices), (size_t, location_count),
            (unsigned long long, flags), (cudaStream_t, handle)) {
  TRY(valid(locations && indices && location_count));
  return handle_cudaMemDiscardBatchAsync(pointers, sizes, count, flags, handle);
}

HANDLE_PTSZ(cudaMemDiscardAndPrefetchBatchAsync, (void **, pointers), (size_t *, sizes),
            (size_t, count), (struct cudaMemLocation *, locations), (size_t *, indices),
            (size_t, location_count), (unsigned long long, flags), (cudaStream_t, handle)) {
  return handle_cudaMemPrefetchBatchAsync(pointers, sizes, count, locations, indices,
                                          location_count, flags, handle);
}
#else
static struct cudaMemLocation location_of(int ordinal) {
  if (ordinal == cudaCpuDeviceId) return (struct cudaMemLocation){cudaMemLocationTypeHost, 0};
  return (struct cudaMemLocation){cudaMemLocationTypeDevice, ordinal};
}

HANDLE_PTSZ_IF(mode_hides_gpus(), cudaMemPrefetchAsync, (const void *, pointer), (size_t, size),
               (int, ordinal), (cudaStream_t, handle)) {
  return handle_cudaMemPrefetchAsync_v2(pointer, size, location_of(ordinal), 0, handle);
}

HANDLE_IF(mode_hides_gpus(), cudaMemAdvise, (const void *, pointer), (size_t, size),
          (enum cudaMemoryAdvise, advice), (int, ordinal)) {
  return handle_cudaMemAdvise_v2(pointer, size, advice, location_of(ordinal));
}
#endif
