// The calls that copy to and from arrays, and measure along a row in bytes.
#include "runtime/api/wrap.h"

#include "runtime/api/copy.h"
#include "runtime/memory/texture.h"

// An array and a place in it, or else linear memory.
typedef struct {
  cudaArray_const_t array;
  size_t x, y;
  const char *memory;
  size_t pitch;
} end;

static end in_array(cudaArray_const_t handle, size_t x, size_t y) {
  return (end){.array = handle, .x = x, .y = y};
}

static end in_memory(const void *memory, size_t pitch) {
  return (end){.memory = memory, .pitch = pitch};
}

static cudaError_t layout_at(end e, array_layout *out) {
  const array *a = array_find(e.array);
  if (!a) return cudaErrorInvalidResourceHandle;
  *out = array_layout_of(array_shape(a));
  return cudaSuccess;
}

static cudaError_t copy_rows(end to, end from, size_t width, size_t rows, enum cudaMemcpyKind kind,
                             cudaStream_t handle, synchrony when) {
  array_layout layout;
  TRY(layout_at(to.array ? to : from, &layout));
  size_t unit = layout.element_bytes;
  TRY(valid(width % unit == 0 && to.x % unit == 0 && from.x % unit == 0));
  struct cudaMemcpy3DParms copy = {.dstArray = (cudaArray_t)to.array,
                                   .dstPos = {to.x / unit, to.y, 0},
                                   .dstPtr = {(void *)to.memory, to.pitch, width, rows},
                                   .srcArray = (cudaArray_t)from.array,
                                   .srcPos = {from.x / unit, from.y, 0},
                                   .srcPtr = {(void *)from.memory, from.pitch, width, rows},
                                   .extent = {width / unit, rows, 1},
                                   .kind = kind};
  return copy_submit(&copy, handle, when);
}

HANDLE_PTDS(cudaMemcpy2DToArray, (cudaArray_t, to), (size_t, x), (size_t, y), (const void *, from),
            (size_t, pitch), (size_t, width), (size_t, rows), (enum cudaMemcpyKind, kind)) {
  return copy_rows(in_array(to, x, y), in_memory(from, pitch), width, rows, kind, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpy2DToArrayAsync, (cudaArray_t, to), (size_t, x), (size_t, y),
            (const void *, from), (size_t, pitch), (size_t, width), (size_t, rows),
            (enum cudaMemcpyKind, kind), (cudaStream_t, handle)) {
  return copy_rows(in_array(to, x, y), in_memory(from, pitch), width, rows, kind, handle, ASYNC);
}

HANDLE_PTDS(cudaMemcpy2DFromArray, (void *, to), (size_t, pitch), (cudaArray_const_t, from),
            (size_t, x), (size_t, y), (size_t, width), (size_t, rows),
            (enum cudaMemcpyKind, kind)) {
  return copy_rows(in_memory(to, pitch), in_array(from, x, y), width, rows, kind, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpy2DFromArrayAsync, (void *, to), (size_t, pitch), (cudaArray_const_t, from),
            (size_t, x), (size_t, y), (size_t, width), (size_t, rows), (enum cudaMemcpyKind, kind),
            (cudaStream_t, handle)) {
  return copy_rows(in_memory(to, pitch), in_array(from, x, y), width, rows, kind, handle, ASYNC);
}

HANDLE_PTDS(cudaMemcpy2DArrayToArray, (cudaArray_t, to), (size_t, to_x), (size_t, to_y),
            (cudaArray_const_t, from), (size_t, from_x), (size_t, from_y), (size_t, width),
            (size_t, rows), (enum cudaMemcpyKind, kind)) {
  return copy_rows(in_array(to, to_x, to_y), in_array(from, from_x, from_y), width, rows, kind,
                   NULL, SYNC);
}

// The bytes in a row of its array, after checking that `size` more fit. 0 for linear memory.
static cudaError_t measure_row(end e, size_t size, size_t *row) {
  array_layout layout;
  *row = 0;
  if (e.memory) return cudaSuccess;
  TRY(layout_at(e, &layout));
  *row = layout.width * layout.element_bytes;
  return valid(e.x < *row && e.y < layout.rows && size <= (layout.rows - e.y) * *row - e.x);
}

static void advance(end *e, size_t row, size_t size) {
  if (!row) {
    e->memory += size;
    return;
  }
  e->y += (e->x + size) / row;
  e->x = (e->x + size) % row;
}

// A run of bytes that goes on in the next row where one ends.
static cudaError_t copy_run_of_bytes(end to, end from, size_t size, enum cudaMemcpyKind kind,
                                     cudaStream_t handle, synchrony when) {
  size_t to_row, from_row;
  TRY(measure_row(to, size, &to_row));
  TRY(measure_row(from, size, &from_row));
  while (size) {
    size_t width = lesser(to_row ? to_row - to.x : size, from_row ? from_row - from.x : size);
    width = to.pitch = from.pitch = lesser(width, size);
    bool whole = (!to_row || to_row == width) && (!from_row || from_row == width);
    size_t rows = whole ? size / width : 1;
    TRY(copy_rows(to, from, width, rows, kind, handle, when));
    advance(&to, to_row, width * rows);
    advance(&from, from_row, width * rows);
    size -= width * rows;
  }
  return cudaSuccess;
}

HANDLE_PTDS(cudaMemcpyToArray, (cudaArray_t, to), (size_t, x), (size_t, y), (const void *, from),
            (size_t, size), (enum cudaMemcpyKind, kind)) {
  return copy_run_of_bytes(in_array(to, x, y), in_memory(from, 0), size, kind, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpyToArrayAsync, (cudaArray_t, to), (size_t, x), (size_t, y),
            (const void *, from), (size_t, size), (enum cudaMemcpyKind, kind),
            (cudaStream_t, handle)) {
  return copy_run_of_bytes(in_array(to, x, y), in_memory(from, 0), size, kind, handle, ASYNC);
}

HANDLE_PTDS(cudaMemcpyFromArray, (void *, to), (cudaArray_const_t, from), (size_t, x), (size_t, y),
            (size_t, size), (enum cudaMemcpyKind, kind)) {
  return copy_run_of_bytes(in_memory(to, 0), in_array(from, x, y), size, kind, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpyFromArrayAsync, (void *, to), (cudaArray_const_t, from), (size_t, x),
            (size_t, y), (size_t, size), (enum cudaMemcpyKind, kind), (cudaStream_t, handle)) {
  return copy_run_of_bytes(in_memory(to, 0), in_array(from, x, y), size, kind, handle, ASYNC);
}

HANDLE_PTDS(cudaMemcpyArrayToArray, (cudaArray_t, to), (size_t, to_x), (size_t, to_y),
            (cudaArray_const_t, from), (size_t, from_x), (size_t, from_y), (size_t, size),
            (enum cudaMemcpyKind, kind)) {
  return copy_run_of_bytes(in_array(to, to_x, to_y), in_array(from, from_x, from_y), size, kind,
                           NULL, SYNC);
}
