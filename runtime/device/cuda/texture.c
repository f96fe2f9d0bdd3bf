// Arrays and texture objects on a GPU. A device_array is the driver's CUarray.
#include "runtime/base/table.h"
#include "runtime/device/array_layout.h"
#include "runtime/device/cuda/cuda.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  int device;
  array_layout layout;
  bool integers, is_adopted;
} array_record;

static table arrays; // by handle

static CUarray_format format_of(const struct cudaChannelFormatDesc *format) {
  static const CUarray_format formats[][3] = {
      [cudaChannelFormatKindSigned] = {CU_AD_FORMAT_SIGNED_INT8, CU_AD_FORMAT_SIGNED_INT16,
                                       CU_AD_FORMAT_SIGNED_INT32},
      [cudaChannelFormatKindUnsigned] = {CU_AD_FORMAT_UNSIGNED_INT8, CU_AD_FORMAT_UNSIGNED_INT16,
                                         CU_AD_FORMAT_UNSIGNED_INT32},
      [cudaChannelFormatKindFloat] = {[1] = CU_AD_FORMAT_HALF, CU_AD_FORMAT_FLOAT},
  };
  return formats[format->f][format->x / 16];
}

static unsigned channels_of(const struct cudaChannelFormatDesc *format) {
  return (unsigned)(8 * format_bytes(format) / format->x);
}

static void array_free(device_array *array) {
  array_record *record = table_take(&arrays, (uintptr_t)array);
  if (!record || (!record->is_adopted && cuda_enter(record->device) == cudaSuccess))
    driver.cuArrayDestroy((CUarray)array);
  free(record);
}

static cudaError_t note_array(int device, device_array *array, const device_array_shape *shape,
                              bool is_adopted) {
  array_record *record = malloc(sizeof *record);
  if (!record || !table_put(&arrays, (uintptr_t)array, record)) {
    free(record);
    return cudaErrorMemoryAllocation;
  }
  *record = (array_record){device, array_layout_of(shape),
                           shape->format.f != cudaChannelFormatKindFloat, is_adopted};
  return cudaSuccess;
}

static cudaError_t array_adopt(device_array *array, const device_array_shape *shape) {
  return note_array(0, array, shape, true);
}

// The runtime's flags for arrays have the driver's values.
static cudaError_t array_new(int device, const device_array_shape *shape, device_array **out) {
  CUarray array;
  CUDA_ARRAY3D_DESCRIPTOR description = {shape->extent.width,         shape->extent.height,
                                         shape->extent.depth,         format_of(&shape->format),
                                         channels_of(&shape->format), shape->flags};
  TRY(cuda_enter(device));
  TRY_DRIVER(cuArray3DCreate(&array, &description));
  cudaError_t status = note_array(device, (device_array *)array, shape, false);
  if (status == cudaSuccess)
    *out = (device_array *)array;
  else
    array_free((device_array *)array);
  return status;
}

static cudaError_t copy_array(device_queue *queue, device_array *array, uint64_t address,
                              bool loads) {
  array_layout layout = ((const array_record *)table_get(&arrays, (uintptr_t)array))->layout;
  size_t row = layout.width * layout.element_bytes;
  // Each side uses only the fields that its type names.
  CUDA_MEMCPY3D copy = {.srcMemoryType = loads ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_ARRAY,
                        .srcDevice = address,
                        .srcArray = (CUarray)array,
                        .srcPitch = row,
                        .srcHeight = layout.rows,
                        .dstMemoryType = loads ? CU_MEMORYTYPE_ARRAY : CU_MEMORYTYPE_DEVICE,
                        .dstDevice = address,
                        .dstArray = (CUarray)array,
                        .dstPitch = row,
                        .dstHeight = layout.rows,
                        .WidthInBytes = row,
                        .Height = layout.rows,
                        .Depth = layout.slices};
  TRY(cuda_enter(queue->device));
  return cuda_status(driver.cuMemcpy3DAsync(&copy, queue->stream));
}

static cudaError_t array_load(device_queue *queue, device_array *array, uint64_t address) {
  return copy_array(queue, array, address, true);
}

static cudaError_t array_store(device_queue *queue, device_array *array, uint64_t address) {
  return copy_array(queue, array, address, false);
}

// Also says whether the elements are integers.
static bool describe_resource(const struct cudaResourceDesc *resource, CUDA_RESOURCE_DESC *out) {
  memset(out, 0, sizeof *out);
  if (resource->resType == cudaResourceTypeArray) {
    const array_record *record = table_get(&arrays, (uintptr_t)resource->res.array.array);
    out->resType = CU_RESOURCE_TYPE_ARRAY;
    out->res.array.hArray = (CUarray)resource->res.array.array;
    return record->integers;
  }
  if (resource->resType == cudaResourceTypeLinear) {
    __typeof__(resource->res.linear) run = resource->res.linear;
    out->resType = CU_RESOURCE_TYPE_LINEAR;
    out->res.linear = (__typeof__(out->res.linear)){(uintptr_t)run.devPtr, format_of(&run.desc),
                                                    channels_of(&run.desc), run.sizeInBytes};
    return run.desc.f != cudaChannelFormatKindFloat;
  }
  __typeof__(resource->res.pitch2D) rows = resource->res.pitch2D;
  out->resType = CU_RESOURCE_TYPE_PITCH2D;
  out->res.pitch2D = (__typeof__(out->res.pitch2D)){(uintptr_t)rows.devPtr,
                                                    format_of(&rows.desc),
                                                    channels_of(&rows.desc),
                                                    rows.width,
                                                    rows.height,
                                                    rows.pitchInBytes};
  return rows.desc.f != cudaChannelFormatKindFloat;
}

// The modes of the runtime and the driver have the same values.
static CUDA_TEXTURE_DESC describe_sampling(const struct cudaTextureDesc *s, bool integers) {
  CUDA_TEXTURE_DESC out = {.filterMode = (CUfilter_mode)s->filterMode,
                           .maxAnisotropy = s->maxAnisotropy,
                           .mipmapFilterMode = (CUfilter_mode)s->mipmapFilterMode,
                           .mipmapLevelBias = s->mipmapLevelBias,
                           .minMipmapLevelClamp = s->minMipmapLevelClamp,
                           .maxMipmapLevelClamp = s->maxMipmapLevelClamp};
  for (int axis = 0; axis < 3; axis++) out.addressMode[axis] = (CUaddress_mode)s->addressMode[axis];
  memcpy(out.borderColor, s->borderColor, sizeof out.borderColor);
  if (integers && s->readMode == cudaReadModeElementType) out.flags |= CU_TRSF_READ_AS_INTEGER;
  if (s->normalizedCoords) out.flags |= CU_TRSF_NORMALIZED_COORDINATES;
  if (s->sRGB) out.flags |= CU_TRSF_SRGB;
  if (s->disableTrilinearOptimization) out.flags |= CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
  if (s->seamlessCubemap) out.flags |= CU_TRSF_SEAMLESS_CUBEMAP;
  return out;
}

static cudaError_t texture_new(int device, const struct cudaResourceDesc *resource,
                               const struct cudaTextureDesc *sampling,
                               const struct cudaResourceViewDesc *view, uint64_t *out) {
  CUtexObject handle;
  CUDA_RESOURCE_DESC source;
  CUDA_TEXTURE_DESC how = describe_sampling(sampling, describe_resource(resource, &source));
  CUDA_RESOURCE_VIEW_DESC window = {0};
  if (view)
    window = (CUDA_RESOURCE_VIEW_DESC){.format = (CUresourceViewFormat)view->format,
                                       .width = view->width,
                                       .height = view->height,
                                       .depth = view->depth,
                                       .firstMipmapLevel = view->firstMipmapLevel,
                                       .lastMipmapLevel = view->lastMipmapLevel,
                                       .firstLayer = view->firstLayer,
                                       .lastLayer = view->lastLayer};
  TRY(cuda_enter(device));
  TRY_DRIVER(cuTexObjectCreate(&handle, &source, &how, view ? &window : NULL));
  *out = handle;
  return cudaSuccess;
}

static void texture_free(int device, uint64_t handle) {
  if (cuda_enter(device) == cudaSuccess) driver.cuTexObjectDestroy(handle);
}

const device_textures cuda_textures = {array_new,    array_free,  array_load, texture_new,
                                       texture_free, array_store, array_adopt};
