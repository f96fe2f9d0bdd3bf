// Arrays and texture objects on CPU devices. No two devices have a handle in common. An array has
// texels of its own and remembers where they were loaded from, so that a kernel faults if it
// samples one that is stale there, or has changed there since.
#include "runtime/base/notice.h"
#include "runtime/base/table.h"
#include "runtime/device/array_layout.h"
#include "runtime/device/cpu/cpu.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_EXTENT = 1 << 17, TEXTURE_ALIGNMENT = 512, PITCH_ALIGNMENT = 32 };

struct device_array {
  int device;
  device_array_shape shape;
  const void *source; // of its last load, or NULL; only its device's worker uses this
  _Alignas(16) uint8_t texels[];
};

typedef struct {
  int device;
  interpreter_texture sampler; // over an array, without its texels
  bool is_over_array;
  const device_array *array; // NULL once it is freed
} texture_record;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER; // guards the table against the workers
static table textures;

static cudaError_t array_new(int device, const device_array_shape *shape, device_array **out) {
  array_layout layout = array_layout_of(shape);
  if (greater(layout.width, greater(layout.rows, layout.slices)) > MAX_EXTENT)
    return cudaErrorInvalidValue;
  device_array *array = calloc(1, sizeof *array + array_bytes(layout));
  TRY(allocated(array));
  array->device = device;
  array->shape = *shape;
  *out = array;
  return cudaSuccess;
}

static void array_free(device_array *array) {
  pthread_mutex_lock(&mutex);
  for (size_t i = 0; i < textures.capacity; i++) {
    texture_record *record = textures.slots[i].value;
    if (record && record->array == array) record->array = NULL;
  }
  pthread_mutex_unlock(&mutex);
  free(array);
}

typedef struct {
  device_array *array;
  const void *elements;
} load_task;

static cudaError_t run_load(void *data) {
  const load_task *task = data;
  memcpy(task->array->texels, task->elements, array_bytes(array_layout_of(&task->array->shape)));
  task->array->source = task->elements;
  return cudaSuccess;
}

static cudaError_t array_load(device_queue *queue, device_array *array, uint64_t address) {
  if (array->device != cpu_queue_device(queue))
    return cpu_refuse("an array is loaded in another device's queue");
  load_task *task = malloc(sizeof *task);
  TRY(allocated(task));
  *task = (load_task){array, (const void *)address};
  return cpu_enqueue(queue, run_load, free, task);
}

static interpreter_texture texels_of(const void *texels, const struct cudaChannelFormatDesc *format,
                                     struct cudaExtent extent, uint64_t pitch) {
  return (interpreter_texture){.texels = texels,
                               .width = extent.width,
                               .height = extent.height,
                               .depth = extent.depth,
                               .pitch = pitch ? pitch : extent.width * format_bytes(format),
                               .channels = (int)(8 * format_bytes(format)) / format->x,
                               .channel_bytes = format->x / 8,
                               .channel_kind = (int)format->f};
}

// Linear memory is never filtered, and reads as zero out of range.
static interpreter_texture over_linear(const struct cudaResourceDesc *resource) {
  __typeof__(resource->res.linear) run = resource->res.linear;
  struct cudaExtent extent = {run.sizeInBytes / format_bytes(&run.desc), 0, 0};
  interpreter_texture t = texels_of(run.devPtr, &run.desc, extent, 0);
  for (int axis = 0; axis < 3; axis++) t.address_mode[axis] = cudaAddressModeBorder;
  return t;
}

static interpreter_texture over_rows_or_array(const struct cudaResourceDesc *resource,
                                              const struct cudaTextureDesc *sampling) {
  interpreter_texture t;
  if (resource->resType == cudaResourceTypeArray) {
    const device_array *array = (const device_array *)resource->res.array.array;
    t = texels_of(NULL, &array->shape.format, array->shape.extent, 0);
    t.layered = array->shape.flags & cudaArrayLayered;
  } else {
    __typeof__(resource->res.pitch2D) rows = resource->res.pitch2D;
    t = texels_of(rows.devPtr, &rows.desc, (struct cudaExtent){rows.width, rows.height, 0},
                  rows.pitchInBytes);
  }
  for (int axis = 0; axis < 3; axis++) t.address_mode[axis] = (int)sampling->addressMode[axis];
  t.filter_mode = (int)sampling->filterMode;
  t.normalized_coordinates = sampling->normalizedCoords;
  memcpy(t.border, sampling->borderColor, sizeof t.border);
  return t;
}

static cudaError_t check_resource(int device, const struct cudaResourceDesc *resource) {
  if (resource->resType == cudaResourceTypeLinear)
    return (uintptr_t)resource->res.linear.devPtr % format_bytes(&resource->res.linear.desc)
               ? cudaErrorInvalidValue
               : cudaSuccess;
  if (resource->resType == cudaResourceTypePitch2D)
    return (uintptr_t)resource->res.pitch2D.devPtr % TEXTURE_ALIGNMENT ||
                   resource->res.pitch2D.pitchInBytes % PITCH_ALIGNMENT
               ? cudaErrorInvalidValue
               : cudaSuccess;
  const device_array *array = (const device_array *)resource->res.array.array;
  if (array->device != device) return cpu_refuse("a texture is made of another device's array");
  if (!(array->shape.flags & cudaArrayCubemap)) return cudaSuccess;
  notice("CPU devices do not support cube map textures");
  return cudaErrorNotSupported;
}

static cudaError_t texture_new(int device, const struct cudaResourceDesc *resource,
                               const struct cudaTextureDesc *sampling,
                               const struct cudaResourceViewDesc *view, uint64_t *out) {
  static uint64_t last_handle;
  if (view || sampling->sRGB) {
    notice("CPU devices do not support resource views or sRGB textures");
    return cudaErrorNotSupported;
  }
  TRY(check_resource(device, resource));
  texture_record *record = malloc(sizeof *record);
  TRY(allocated(record));
  bool linear = resource->resType == cudaResourceTypeLinear;
  *record = (texture_record){.device = device,
                             .sampler = linear ? over_linear(resource)
                                               : over_rows_or_array(resource, sampling),
                             .is_over_array = resource->resType == cudaResourceTypeArray};
  if (record->is_over_array) record->array = (const device_array *)resource->res.array.array;
  record->sampler.read_mode = (int)sampling->readMode;
  pthread_mutex_lock(&mutex);
  bool added = table_put(&textures, ++last_handle, record);
  pthread_mutex_unlock(&mutex);
  if (added)
    *out = last_handle;
  else
    free(record);
  return allocated(added);
}

static void texture_free(int device, uint64_t handle) {
  (void)device;
  pthread_mutex_lock(&mutex);
  free(table_take(&textures, handle));
  pthread_mutex_unlock(&mutex);
}

bool cpu_texture(int device, uint64_t handle, interpreter_texture *out) {
  pthread_mutex_lock(&mutex);
  const texture_record *record = table_get(&textures, handle);
  bool found = record && record->device == device && (record->array || !record->is_over_array);
  if (found) *out = record->sampler;
  if (found && record->array) {
    out->texels = record->array->source;
    out->copy = record->array->texels;
  }
  pthread_mutex_unlock(&mutex);
  return found;
}

const device_textures cpu_textures = {array_new, array_free, array_load, texture_new,
                                      .texture_free = texture_free};
