// The resources of graphics APIs. CUDA maps them on the first GPU. The program gets an ordinary
// allocation in place of a buffer, which is copied from it and back, and an array as it is.
#include "runtime/api/wrap.h"

#include "runtime/api/memory.h"
#include "runtime/api/streams.h"
#include "runtime/execute/originals.h"

typedef struct {
  allocation *stand_in; // for a buffer
  void *buffer;         // where it is mapped, if the stand-in has its bytes
  LIST(cudaArray_t) arrays;
} resource;

static table resources; // those that have been mapped, by handle

static void forget(void *record) {
  resource *r = record;
  if (r->stand_in) allocation_free(r->stand_in);
  LIST_EACH (each, r->arrays) {
    if (array_find(*each)) array_free(array_find(*each));
  }
  LIST_FREE(r->arrays);
  free(r);
}

void graphics_close(void) {
  table_clear(&resources, forget);
}

static cudaError_t read_buffer(cudaGraphicsResource_t handle, resource *r, stream *s) {
  void *buffer;
  size_t size;
  TRY(CUDA(cudaGraphicsResourceGetMappedPointer, &buffer, &size, handle));
  if (r->stand_in && r->stand_in->requested != size) {
    allocation_free(r->stand_in);
    r->stand_in = NULL;
  }
  if (!r->stand_in) TRY(allocation_new(size, BY_THE_PROGRAM, &r->stand_in));
  TRY(original_read_buffer(s, r->stand_in, (uintptr_t)buffer));
  r->buffer = buffer;
  return cudaSuccess;
}

// Many programs ask for a buffer's address once, and keep it.
HANDLE(cudaGraphicsMapResources, (int, count), (cudaGraphicsResource_t *, handles),
       (cudaStream_t, handle)) {
  user_stream *s;
  if (!backend->textures->array_adopt) return mode_turn_off("a graphics API");
  TRY(user_stream_use(call_stream(handle), &s));
  TRY(CUDA(cudaGraphicsMapResources, count, handles, NULL));
  TRY(CUDA(cudaStreamSynchronize, NULL));
  for (int i = 0; i < count; i++) {
    resource *r = table_get(&resources, (uintptr_t)handles[i]);
    if (!r && (!(r = calloc(1, sizeof *r)) || !table_put(&resources, (uintptr_t)handles[i], r))) {
      free(r);
      return cudaErrorMemoryAllocation;
    }
    if (r->stand_in) TRY(read_buffer(handles[i], r, s->order));
  }
  return cudaSuccess;
}

HANDLE_IF(call_owns(&resources, handle), cudaGraphicsResourceGetMappedPointer, (void **, pointer),
          (size_t *, size), (cudaGraphicsResource_t, handle)) {
  resource *r = table_get(&resources, (uintptr_t)handle);
  if (!has_cuda()) return mode_unsupported("a graphics API");
  if (!r || (mode_is_direct() && !r->buffer))
    return CUDA(cudaGraphicsResourceGetMappedPointer, pointer, size, handle);
  if (!r->buffer) TRY(read_buffer(handle, r, stream_legacy()));
  if (pointer) *pointer = (void *)r->stand_in->base;
  if (size) *size = r->stand_in->requested;
  return cudaSuccess;
}

HANDLE(cudaGraphicsSubResourceGetMappedArray, (cudaArray_t *, out),
       (cudaGraphicsResource_t, handle), (unsigned, index), (unsigned, level)) {
  device_array_shape shape;
  resource *r = table_get(&resources, (uintptr_t)handle);
  if (!has_cuda()) return mode_unsupported("a graphics API");
  TRY(CUDA(cudaGraphicsSubResourceGetMappedArray, out, handle, index, level));
  if (!r || array_find(*out)) return cudaSuccess;
  TRY(CUDA(cudaArrayGetInfo, &shape.format, &shape.extent, &shape.flags, *out));
  TRY(array_check_format(&shape.format));
  TRY(allocated(LIST_ADD(r->arrays, *out)));
  return array_adopt(*out, &shape);
}

// Once splitting is off, CUDA has had the program's work, and all its data is on the first GPU.
static cudaError_t write_back(resource *r, stream *s) {
  void *buffer = r->buffer;
  r->buffer = NULL;
  if (mode_is_direct()) {
    TRY(CUDA(cudaDeviceSynchronize, ));
    return buffer ? CUDA(cudaMemcpy, buffer, (void *)r->stand_in->base, r->stand_in->requested,
                         cudaMemcpyDeviceToDevice)
                  : cudaSuccess;
  }
  LIST_EACH (each, r->arrays) {
    if (array_find(*each)) TRY(original_write_array(s, array_find(*each)));
  }
  return buffer ? original_write_buffer(s, r->stand_in, (uintptr_t)buffer) : cudaSuccess;
}

static bool owns_any(int count, const cudaGraphicsResource_t *handles) {
  for (int i = 0; handles && i < count; i++)
    if (call_owns(&resources, handles[i])) return true;
  return false;
}

HANDLE_IF(owns_any(count, handles), cudaGraphicsUnmapResources, (int, count),
          (cudaGraphicsResource_t *, handles), (cudaStream_t, handle)) {
  user_stream *s = NULL;
  if (!has_cuda()) return mode_unsupported("a graphics API");
  if (!mode_is_direct()) TRY(user_stream_use(call_stream(handle), &s));
  for (int i = 0; handles && i < count; i++) {
    resource *r = table_get(&resources, (uintptr_t)handles[i]);
    if (r) TRY(write_back(r, s ? s->order : NULL));
  }
  if (s) TRY(stream_finish(s->order, BLOCK_UNLOCKED));
  return CUDA(cudaGraphicsUnmapResources, count, handles, NULL);
}

HANDLE(cudaGraphicsResourceSetMapFlags, (cudaGraphicsResource_t, handle), (unsigned, flags)) {
  if (!has_cuda()) return mode_unsupported("a graphics API");
  return CUDA(cudaGraphicsResourceSetMapFlags, handle, flags);
}

HANDLE_IF(call_owns(&resources, handle), cudaGraphicsUnregisterResource,
          (cudaGraphicsResource_t, handle)) {
  if (!has_cuda()) return mode_unsupported("a graphics API");
  TRY(memory_await_users());
  resource *r = table_take(&resources, (uintptr_t)handle);
  if (r) forget(r);
  return CUDA(cudaGraphicsUnregisterResource, handle);
}
