// The driver's copies and fills.
#include "tests/machines/machine.h"

typedef struct {
  uint64_t to, to_pitch, from, from_pitch, width, rows; // a fill has no source
  uint8_t value;
  bool corrupts;
} copy_task;

static cudaError_t run(void *data) {
  const copy_task *c = data;
  for (uint64_t row = 0; row < c->rows; row++)
    if (c->from)
      memmove((void *)(c->to + row * c->to_pitch), (void *)(c->from + row * c->from_pitch),
              c->width);
    else
      memset((void *)(c->to + row * c->to_pitch), c->value, c->width);
  if (c->corrupts) *(uint8_t *)c->to ^= 1;
  return cudaSuccess;
}

// Gives the GPU that it is on: NULL for the host, with `is_pageable` if the driver does not know
// it.
static CUresult check_side(byte_rect bytes, CUcontext context, played_gpu **gpu,
                           bool *is_pageable) {
  region r;
  *is_pageable = !region_at(bytes.offset, &r);
  *gpu = *is_pageable ? NULL : r.owner;
  for (uint64_t at = bytes.offset; *gpu && at < rect_hull(bytes).end; at = r.range.end) {
    REQUIRE(region_at(at, &r) && r.owner == *gpu, CUDA_ERROR_INVALID_VALUE,
            "a transfer spans addresses that its GPU has not mapped");
    REQUIRE(r.kind != MAPPED || region_is_open_to(&r, context), CUDA_ERROR_INVALID_VALUE,
            "a transfer's context has not been granted access to a mapping");
  }
  return CUDA_SUCCESS;
}

static bool names(int fault, const played_gpu *other) {
  return other && fault == other->index;
}

// Between contexts, the data goes through the host unless peer access has been enabled.
static void cross(CUstream stream, copy_task *c, played_gpu *to, played_gpu *from,
                  CUcontext other) {
  bool is_direct = !other || context_has_peer(stream->context, other);
  note("copy", to, ", \"from\": %d, \"bytes\": %lu, \"staged\": %d", from->index,
       c->width * c->rows, !is_direct);
  c->corrupts = is_direct && (names(to->corrupts, from) || names(from->corrupts, to));
  if (is_direct && (names(to->drops, from) || names(from->drops, to))) hang(stream);
}

// A copy from pageable memory has been staged when the call returns, and one to it has ended.
static CUresult copy(copy_task c, CUcontext to_context, CUcontext from_context, CUstream stream) {
  bool to_pageable, from_pageable = false;
  {
    IN_A_CONTEXT;
    played_gpu *to, *from = NULL;
    CUcontext own = (stream = stream_or_null(stream))->context;
    TRY_CU(check_side((byte_rect){c.to, c.width, c.to_pitch, c.rows}, to_context ? to_context : own,
                      &to, &to_pageable));
    if (c.from)
      TRY_CU(check_side((byte_rect){c.from, c.width, c.from_pitch, c.rows},
                        from_context ? from_context : own, &from, &from_pageable));
    REQUIRE(!to_context || (to == to_context->gpu && from == from_context->gpu),
            CUDA_ERROR_INVALID_VALUE, "memory is not of the context that is named with it");
    if (to && from && to != from)
      cross(stream, &c, to, from, own == to_context ? from_context : to_context);
    copy_task *task = new_zeroed(sizeof c + (from_pageable ? c.width * c.rows : 0));
    *task = c;
    if (from_pageable) {
      task->from = (uintptr_t)(task + 1);
      task->from_pitch = c.width;
      run(&(copy_task){task->from, c.width, c.from, c.from_pitch, c.width, .rows = c.rows});
    }
    TRY_CU(cpu_enqueue(stream->queue, run, free, task));
  }
  return to_pageable ? cuStreamSynchronize(stream) : CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
  return copy((copy_task){to, size, from, size, size, .rows = 1}, NULL, NULL, stream);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t size, CUstream stream) {
  return copy((copy_task){to, size, from, size, size, .rows = 1}, to_context, from_context, stream);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *c, CUstream stream) {
  return copy((copy_task){c->dstDevice, c->dstPitch, c->srcDevice, c->srcPitch, c->WidthInBytes,
                          .rows = c->Height},
              NULL, NULL, stream);
}

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *c, CUstream stream) {
  return copy((copy_task){c->dstDevice, c->dstPitch, c->srcDevice, c->srcPitch, c->WidthInBytes,
                          .rows = c->Height * c->Depth},
              c->dstContext, c->srcContext, stream);
}

CUresult cuMemsetD2D8Async(CUdeviceptr to, size_t pitch, unsigned char value, size_t width,
                           size_t rows, CUstream stream) {
  return copy((copy_task){to, pitch, .width = width, rows, value}, NULL, NULL, stream);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
  return cuMemsetD2D8Async(to, size, value, size, 1, stream);
}
