// The calls that make and describe arrays, texture objects and surface objects.
#include "runtime/api/wrap.h"

#include "runtime/api/capture.h"
#include "runtime/api/memory.h"
#include "runtime/base/settings.h"
#include "runtime/memory/texture.h"

static bool is_plain_kind(const struct cudaChannelFormatDesc *format) {
  return (unsigned)format->f <= cudaChannelFormatKindNone;
}

// One, two or four channels of one width.
cudaError_t array_check_format(const struct cudaChannelFormatDesc *format) {
  if (!is_plain_kind(format)) return mode_turn_off("a packed or compressed texture format");
  int bits = format->x;
  bool width = bits == 16 || bits == 32 || (bits == 8 && format->f != cudaChannelFormatKindFloat);
  bool channels = format->z == format->w && (format->y == bits || format->y == 0) &&
                  (format->z == format->y || format->z == 0);
  return width && channels && format->f != cudaChannelFormatKindNone
             ? cudaSuccess
             : cudaErrorInvalidChannelDescriptor;
}

HANDLE(cudaMalloc3DArray, (cudaArray_t *, handle), (const struct cudaChannelFormatDesc *, format),
       (struct cudaExtent, extent), (unsigned, flags)) {
  unsigned followed =
      cudaArrayLayered | cudaArraySurfaceLoadStore | cudaArrayCubemap | cudaArrayTextureGather;
  TRY(valid(handle && format && extent.width));
  TRY(valid(flags & cudaArrayLayered ? extent.depth : extent.height || !extent.depth));
  if (flags & ~followed) return mode_turn_off("a sparse, deferred or graphics array");
  TRY(array_check_format(format));
  TRY(captures_allow_unsafe_call());
  device_array_shape shape = {*format, extent, flags};
  uint64_t bytes = array_bytes(array_layout_of(&shape)), used = devices.in_use;
  if (has_cuda() && !settings.memory && used + bytes <= devices.capacity[0] &&
      used + 2 * bytes + arrays_bytes() > devices.capacity[0])
    return mode_turn_off("more arrays than fit on a GPU twice");
  return array_new(&shape, handle);
}

HANDLE(cudaMallocArray, (cudaArray_t *, handle), (const struct cudaChannelFormatDesc *, format),
       (size_t, width), (size_t, height), (unsigned, flags)) {
  TRY(valid(!(flags & (cudaArrayLayered | cudaArrayCubemap))));
  return handle_cudaMalloc3DArray(handle, format, (struct cudaExtent){width, height, 0}, flags);
}

static bool still_ours(cudaArray_t handle, cudaTextureObject_t object) {
  if (!mode_was_turned_off()) return false;
  call_lock();
  bool ours = array_find(handle) || texture_find(object);
  call_unlock();
  return ours;
}

HANDLE_IF(still_ours(handle, 0), cudaFreeArray, (cudaArray_t, handle)) {
  if (!handle) return cudaSuccess;
  TRY(memory_await_users());
  array *a = array_find(handle);
  if (!a) return cudaErrorInvalidResourceHandle;
  array_free(a);
  return cudaSuccess;
}

HANDLE(cudaArrayGetInfo, (struct cudaChannelFormatDesc *, format), (struct cudaExtent *, extent),
       (unsigned *, flags), (cudaArray_t, handle)) {
  const array *a = array_find(handle);
  if (!a) return cudaErrorInvalidResourceHandle;
  if (format) *format = array_shape(a)->format;
  if (extent) *extent = array_shape(a)->extent;
  if (flags) *flags = array_shape(a)->flags;
  return cudaSuccess;
}

HANDLE(cudaGetChannelDesc, (struct cudaChannelFormatDesc *, format), (cudaArray_const_t, handle)) {
  TRY(valid(format));
  return handle_cudaArrayGetInfo(format, NULL, NULL, (cudaArray_t)handle);
}

static cudaError_t check_sampling(const struct cudaChannelFormatDesc *format,
                                  const struct cudaResourceDesc *resource,
                                  const struct cudaTextureDesc *sampling) {
  bool integers = format->f != cudaChannelFormatKindFloat;
  bool converted = sampling->readMode == cudaReadModeNormalizedFloat;
  if (integers && converted && format->x > 16) return cudaErrorInvalidNormSetting;
  if (integers && !converted && sampling->filterMode == cudaFilterModeLinear &&
      resource->resType != cudaResourceTypeLinear)
    return cudaErrorInvalidFilterSetting;
  return cudaSuccess;
}

HANDLE(cudaCreateTextureObject, (cudaTextureObject_t *, object),
       (const struct cudaResourceDesc *, resource), (const struct cudaTextureDesc *, sampling),
       (const struct cudaResourceViewDesc *, view)) {
  struct cudaChannelFormatDesc format;
  uint64_t handle;
  TRY(valid(object && resource && sampling));
  if (resource->resType == cudaResourceTypeArray)
    TRY(handle_cudaGetChannelDesc(&format, resource->res.array.array));
  else if (resource->resType == cudaResourceTypeLinear)
    format = resource->res.linear.desc;
  else if (resource->resType == cudaResourceTypePitch2D)
    format = resource->res.pitch2D.desc;
  else
    return cudaErrorInvalidValue;
  TRY(array_check_format(&format));
  TRY(check_sampling(&format, resource, sampling));
  TRY(texture_new(&(texture_description){*resource, *sampling, view}, &handle));
  *object = handle;
  return cudaSuccess;
}

HANDLE_IF(still_ours(NULL, object), cudaDestroyTextureObject, (cudaTextureObject_t, object)) {
  if (!object) return cudaSuccess;
  texture *t = texture_find(object);
  TRY(valid(t));
  texture_free(t);
  return cudaSuccess;
}

static cudaError_t describe(cudaTextureObject_t object, const void *answer,
                            const texture_description **out) {
  const texture *t = texture_find(object);
  TRY(valid(t && answer));
  *out = texture_describe(t);
  return cudaSuccess;
}

HANDLE(cudaGetTextureObjectResourceDesc, (struct cudaResourceDesc *, resource),
       (cudaTextureObject_t, object)) {
  const texture_description *d;
  TRY(describe(object, resource, &d));
  *resource = d->resource;
  return cudaSuccess;
}

HANDLE(cudaGetTextureObjectTextureDesc, (struct cudaTextureDesc *, sampling),
       (cudaTextureObject_t, object)) {
  const texture_description *d;
  TRY(describe(object, sampling, &d));
  *sampling = d->sampling;
  return cudaSuccess;
}

HANDLE(cudaGetTextureObjectResourceViewDesc, (struct cudaResourceViewDesc *, view),
       (cudaTextureObject_t, object)) {
  const texture_description *d;
  TRY(describe(object, view, &d));
  TRY(valid(d->view));
  *view = *d->view;
  return cudaSuccess;
}

// A surface is CUDA's own, over device 0's real array. A kernel that uses one runs there.
HANDLE(cudaCreateSurfaceObject, (cudaSurfaceObject_t *, object),
       (const struct cudaResourceDesc *, resource)) {
  if (!backend->textures->array_store) return mode_turn_off("a surface");
  TRY(CUDA(cudaCreateSurfaceObject, object, resource));
  array *a = array_find(resource->res.array.array);
  return a ? array_allow_stores(a) : cudaSuccess;
}

HANDLE(cudaDestroySurfaceObject, (cudaSurfaceObject_t, object)) {
  if (!object) return cudaSuccess;
  TRY(memory_await_users());
  return CUDA_IF_GPU(cudaDestroySurfaceObject, object);
}

HANDLE(cudaGetSurfaceObjectResourceDesc, (struct cudaResourceDesc *, resource),
       (cudaSurfaceObject_t, object)) {
  return has_cuda() ? CUDA(cudaGetSurfaceObjectResourceDesc, resource, object)
                    : cudaErrorInvalidValue;
}
