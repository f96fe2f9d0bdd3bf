#include "runtime/api/copy.h"

#include "runtime/api/modules.h"
#include "runtime/api/streams.h"
#include "runtime/api/wrap.h"
#include "runtime/execute/transfer.h"
#include "runtime/memory/texture.h"

typedef struct {
  uint64_t address, pitch, slice_pitch;
  enum { PAGEABLE, PINNED, ON_DEVICE } memory;
} copy_end;

typedef struct {
  copy_end to, from;
  uint64_t width, rows, slices; // the width in bytes
} copy_box;

struct cudaMemcpy3DParms copy_of_bytes(void *to, const void *from, size_t size,
                                       enum cudaMemcpyKind kind) {
  return (struct cudaMemcpy3DParms){.dstPtr = {to, size, size, 1},
                                    .srcPtr = {(void *)from, size, size, 1},
                                    .extent = {size, 1, 1},
                                    .kind = kind};
}

static bool fits(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

static cudaError_t find_in_symbol(const void *symbol, size_t offset, size_t size, void **out) {
  uint64_t address, limit;
  TRY(modules_find_symbol(symbol, &address, &limit));
  *out = (void *)(address + offset);
  return valid(fits(offset, size, limit));
}

static bool reads_device(enum cudaMemcpyKind kind) {
  return kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
}

static bool writes_device(enum cudaMemcpyKind kind) {
  return kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
}

static cudaError_t check_direction(bool right, enum cudaMemcpyKind kind) {
  return right || kind == cudaMemcpyDefault ? cudaSuccess : cudaErrorInvalidMemcpyDirection;
}

cudaError_t copy_to_symbol(struct cudaMemcpy3DParms *out, const void *symbol, const void *from,
                           size_t size, size_t offset, enum cudaMemcpyKind kind) {
  *out = copy_of_bytes(NULL, from, size, kind);
  TRY(find_in_symbol(symbol, offset, size, &out->dstPtr.ptr));
  return check_direction(writes_device(kind), kind);
}

cudaError_t copy_from_symbol(struct cudaMemcpy3DParms *out, void *to, const void *symbol,
                             size_t size, size_t offset, enum cudaMemcpyKind kind) {
  *out = copy_of_bytes(to, NULL, size, kind);
  TRY(find_in_symbol(symbol, offset, size, &out->srcPtr.ptr));
  return check_direction(reads_device(kind), kind);
}

static cudaError_t locate_in_array(copy_end *end, cudaArray_t handle, struct cudaPos at,
                                   struct cudaExtent extent) {
  const array *a = array_find(handle);
  if (!a) return cudaErrorInvalidResourceHandle;
  array_layout layout = array_layout_of(array_shape(a));
  TRY(valid(fits(at.x, extent.width, layout.width) && fits(at.y, extent.height, layout.rows) &&
            fits(at.z, extent.depth, layout.slices)));
  *end = (copy_end){.pitch = layout.width * layout.element_bytes, .memory = ON_DEVICE};
  end->slice_pitch = end->pitch * layout.rows;
  end->address =
      array_address(a) + at.x * layout.element_bytes + at.y * end->pitch + at.z * end->slice_pitch;
  return cudaSuccess;
}

static cudaError_t locate_in_memory(copy_end *end, struct cudaPitchedPtr memory, struct cudaPos at,
                                    const copy_box *box, bool said_to_be_device) {
  if ((box->rows > 1 || box->slices > 1) && !fits(at.x, box->width, memory.pitch))
    return cudaErrorInvalidPitchValue;
  TRY(valid(memory.ptr && (box->slices == 1 || fits(at.y, box->rows, memory.ysize))));
  *end = (copy_end){.pitch = memory.pitch, .slice_pitch = memory.pitch * memory.ysize};
  end->address = (uintptr_t)memory.ptr + at.x + at.y * end->pitch + at.z * end->slice_pitch;
  const allocation *a = allocation_at(end->address);
  if (!a) return valid(!said_to_be_device);
  unsigned __int128 span = (unsigned __int128)(box->slices - 1) * end->slice_pitch +
                           (unsigned __int128)(box->rows - 1) * end->pitch + box->width;
  bool inside = span <= UINT64_MAX && fits(end->address - a->base, (uint64_t)span, a->requested);
  // A registered range may be just a part of a host buffer.
  end->memory = a->kind != ON_HOST ? ON_DEVICE : inside ? PINNED : PAGEABLE;
  return valid(inside || (a->kind == ON_HOST && !said_to_be_device));
}

// The unit of an extent's width: 1 unless an array takes part.
static cudaError_t find_unit(const struct cudaMemcpy3DParms *copy, uint64_t *unit) {
  const array *to = array_find(copy->dstArray), *from = array_find(copy->srcArray);
  uint64_t to_unit = to ? array_layout_of(array_shape(to)).element_bytes : 0;
  uint64_t from_unit = from ? array_layout_of(array_shape(from)).element_bytes : 0;
  *unit = greater(1, greater(to_unit, from_unit));
  return valid(!to || !from || to_unit == from_unit);
}

static cudaError_t resolve(const struct cudaMemcpy3DParms *copy, copy_box *box) {
  uint64_t unit;
  enum cudaMemcpyKind kind = copy->kind;
  TRY(check_direction((unsigned)kind < cudaMemcpyDefault &&
                          (!copy->dstArray || writes_device(kind)) &&
                          (!copy->srcArray || reads_device(kind)),
                      kind));
  TRY(find_unit(copy, &unit));
  *box = (copy_box){.width = copy->extent.width * unit,
                    .rows = copy->extent.height,
                    .slices = copy->extent.depth};
  if (!box->width || !box->rows) box->slices = 0;
  if (!box->slices) return cudaSuccess;
  TRY(valid(!(copy->dstArray && copy->dstPtr.ptr) && !(copy->srcArray && copy->srcPtr.ptr)));
  TRY(copy->dstArray
          ? locate_in_array(&box->to, copy->dstArray, copy->dstPos, copy->extent)
          : locate_in_memory(&box->to, copy->dstPtr, copy->dstPos, box, writes_device(kind)));
  return copy->srcArray
             ? locate_in_array(&box->from, copy->srcArray, copy->srcPos, copy->extent)
             : locate_in_memory(&box->from, copy->srcPtr, copy->srcPos, box, reads_device(kind));
}

cudaError_t copy_work_describe(work *out, const struct cudaMemcpy3DParms *copy) {
  copy_box box;
  TRY(valid(copy));
  *out = (work){.type = cudaGraphNodeTypeMemcpy, .copy = *copy};
  return mode_is_direct() ? cudaSuccess : resolve(copy, &box);
}

static cudaError_t await_turn(const copy_box *box, cudaStream_t handle) {
  if (!box->slices || box->from.memory != PAGEABLE) return cudaSuccess;
  return user_stream_finish(handle, BLOCK_UNLOCKED);
}

cudaError_t copy_await_turn(const struct cudaMemcpy3DParms *copy, cudaStream_t handle) {
  copy_box box;
  TRY(resolve(copy, &box));
  return await_turn(&box, handle);
}

cudaError_t copy_submit(const struct cudaMemcpy3DParms *copy, cudaStream_t handle, synchrony when) {
  copy_box box;
  TRY(valid(copy));
  TRY(resolve(copy, &box));
  if (!box.slices) return cudaSuccess;
  if (when == SYNC) TRY(await_turn(&box, handle));
  TRY(work_submit(handle, &(work){.type = cudaGraphNodeTypeMemcpy, .copy = *copy}));
  bool host_could_tell = box.to.memory != ON_DEVICE || box.from.memory == PINNED;
  return when == SYNC && host_could_tell ? user_stream_finish(handle, BLOCK_UNLOCKED) : cudaSuccess;
}

// Makes rows of the slices where it can, so that one transfer does.
static void flatten(copy_box *box) {
  if (box->rows > 1 && box->to.pitch == box->width && box->from.pitch == box->width) {
    box->width *= box->rows;
    box->rows = 1;
  }
  if (box->rows == 1) {
    box->to.pitch = box->to.slice_pitch;
    box->from.pitch = box->from.slice_pitch;
  }
  if (box->to.slice_pitch == box->to.pitch * box->rows &&
      box->from.slice_pitch == box->from.pitch * box->rows) {
    box->rows *= box->slices;
    box->slices = 1;
  }
}

cudaError_t copy_run(stream *s, const struct cudaMemcpy3DParms *copy) {
  copy_box box;
  TRY(resolve(copy, &box));
  if (box.slices > 1) flatten(&box);
  for (uint64_t slice = 0; slice < box.slices; slice++)
    TRY(transfer_copy(s, &(transfer){box.to.address + slice * box.to.slice_pitch, box.to.pitch,
                                     box.from.address + slice * box.from.slice_pitch,
                                     box.from.pitch, box.width, box.rows}));
  return cudaSuccess;
}

cudaError_t copy_run_directly(cudaStream_t handle, const struct cudaMemcpy3DParms *copy) {
  // A row may be longer than any pitch that CUDA takes.
  if (copy->dstArray || copy->srcArray || copy->extent.height != 1 || copy->extent.depth != 1 ||
      copy->dstPos.y || copy->dstPos.z || copy->srcPos.y || copy->srcPos.z)
    return CUDA(cudaMemcpy3DAsync, copy, handle);
  return CUDA(cudaMemcpyAsync, (char *)copy->dstPtr.ptr + copy->dstPos.x,
              (char *)copy->srcPtr.ptr + copy->srcPos.x, copy->extent.width, copy->kind, handle);
}

cudaError_t fill_work_describe(work *out, const struct cudaMemsetParams *fill) {
  TRY(valid(fill && (fill->elementSize == 1 || fill->elementSize == 2 || fill->elementSize == 4)));
  *out = (work){.type = cudaGraphNodeTypeMemset, .fill = *fill};
  copy_box box = {.width = fill->width * fill->elementSize, .rows = fill->height, .slices = 1};
  if (!box.width || !box.rows || mode_is_direct()) return cudaSuccess;
  struct cudaPitchedPtr memory = {.ptr = fill->dst, .pitch = fill->pitch};
  return valid(locate_in_memory(&box.to, memory, (struct cudaPos){0}, &box, true) == cudaSuccess);
}

static bool is_one_byte_repeated(const struct cudaMemsetParams *fill) {
  uint64_t mask = (UINT64_C(1) << 8 * fill->elementSize) - 1;
  return ((fill->value ^ (fill->value & 0xFFU) * 0x01010101U) & mask) == 0;
}

// Uploads the value once, and then doubles what is filled: along the first row, and then by rows.
static cudaError_t fill_by_copies(stream *s, const struct cudaMemsetParams *fill) {
  uint64_t to = (uintptr_t)fill->dst, width = fill->width * fill->elementSize, pitch = fill->pitch;
  if (!width || !fill->height) return cudaSuccess;
  TRY(transfer_copy(s, &(transfer){to, 0, (uintptr_t)&fill->value, 0, fill->elementSize, 1}));
  for (uint64_t done = fill->elementSize; done < width; done *= 2)
    TRY(transfer_copy(s, &(transfer){to + done, 0, to, 0, lesser(done, width - done), 1}));
  for (uint64_t done = 1; done < fill->height; done *= 2)
    TRY(transfer_copy(s, &(transfer){to + done * pitch, pitch, to, pitch, width,
                                     lesser(done, fill->height - done)}));
  return cudaSuccess;
}

cudaError_t fill_run(stream *s, const struct cudaMemsetParams *fill) {
  if (!is_one_byte_repeated(fill)) return fill_by_copies(s, fill);
  byte_rect bytes = {(uintptr_t)fill->dst, fill->width * fill->elementSize, fill->pitch,
                     fill->height};
  TRY(valid(has_cuda() || !bytes.width || !bytes.rows ||
            allocation_at(bytes.offset))); // or else CUDA will judge it
  return transfer_fill(s, bytes, (uint8_t)fill->value);
}

// Each byte of the value is a column in a matrix whose rows are the elements.
cudaError_t fill_run_directly(cudaStream_t handle, const struct cudaMemsetParams *fill) {
  size_t size = fill->elementSize, width = fill->width * size;
  if (is_one_byte_repeated(fill) && fill->height == 1)
    return CUDA(cudaMemsetAsync, fill->dst, (uint8_t)fill->value, width, handle);
  if (is_one_byte_repeated(fill))
    return CUDA(cudaMemset2DAsync, fill->dst, fill->pitch, (uint8_t)fill->value, width,
                fill->height, handle);
  for (size_t row = 0; row < fill->height; row++)
    for (size_t byte = 0; byte < size; byte++)
      TRY(CUDA(cudaMemset2DAsync, (char *)fill->dst + row * fill->pitch + byte, size,
               (uint8_t)(fill->value >> 8 * byte), 1, fill->width, handle));
  return cudaSuccess;
}
