// The calls that copy and fill linear memory.
#include "runtime/api/wrap.h"

#include "runtime/api/copy.h"
#include "runtime/api/streams.h"

static cudaError_t copy_bytes(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                              cudaStream_t handle, synchrony when) {
  struct cudaMemcpy3DParms copy = copy_of_bytes(to, from, size, kind);
  return copy_submit(&copy, handle, when);
}

HANDLE_PTDS(cudaMemcpy, (void *, to), (const void *, from), (size_t, size),
            (enum cudaMemcpyKind, kind)) {
  return copy_bytes(to, from, size, kind, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpyAsync, (void *, to), (const void *, from), (size_t, size),
            (enum cudaMemcpyKind, kind), (cudaStream_t, handle)) {
  return copy_bytes(to, from, size, kind, handle, ASYNC);
}

static cudaError_t copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                             size_t width, size_t rows, enum cudaMemcpyKind kind,
                             cudaStream_t handle, synchrony when) {
  TRY(valid(rows != 1 ||
            ((!to_pitch || width <= to_pitch) && (!from_pitch || width <= from_pitch))));
  struct cudaMemcpy3DParms copy = {.dstPtr = {to, to_pitch, width, rows},
                                   .srcPtr = {(void *)from, from_pitch, width, rows},
                                   .extent = {width, rows, 1},
                                   .kind = kind};
  return copy_submit(&copy, handle, when);
}

HANDLE_PTDS(cudaMemcpy2D, (void *, to), (size_t, to_pitch), (const void *, from),
            (size_t, from_pitch), (size_t, width), (size_t, rows), (enum cudaMemcpyKind, kind)) {
  return copy_rows(to, to_pitch, from, from_pitch, width, rows, kind, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpy2DAsync, (void *, to), (size_t, to_pitch), (const void *, from),
            (size_t, from_pitch), (size_t, width), (size_t, rows), (enum cudaMemcpyKind, kind),
            (cudaStream_t, handle)) {
  return copy_rows(to, to_pitch, from, from_pitch, width, rows, kind, handle, ASYNC);
}

HANDLE_PTDS(cudaMemcpy3D, (const struct cudaMemcpy3DParms *, copy)) {
  return copy_submit(copy, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpy3DAsync, (const struct cudaMemcpy3DParms *, copy), (cudaStream_t, handle)) {
  return copy_submit(copy, handle, ASYNC);
}

HANDLE_PTDS(cudaMemcpyToSymbol, (const void *, symbol), (const void *, from), (size_t, size),
            (size_t, offset), (enum cudaMemcpyKind, kind)) {
  struct cudaMemcpy3DParms copy;
  TRY(copy_to_symbol(&copy, symbol, from, size, offset, kind));
  return copy_submit(&copy, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpyToSymbolAsync, (const void *, symbol), (const void *, from), (size_t, size),
            (size_t, offset), (enum cudaMemcpyKind, kind), (cudaStream_t, handle)) {
  struct cudaMemcpy3DParms copy;
  TRY(copy_to_symbol(&copy, symbol, from, size, offset, kind));
  return copy_submit(&copy, handle, ASYNC);
}

HANDLE_PTDS(cudaMemcpyFromSymbol, (void *, to), (const void *, symbol), (size_t, size),
            (size_t, offset), (enum cudaMemcpyKind, kind)) {
  struct cudaMemcpy3DParms copy;
  TRY(copy_from_symbol(&copy, to, symbol, size, offset, kind));
  return copy_submit(&copy, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemcpyFromSymbolAsync, (void *, to), (const void *, symbol), (size_t, size),
            (size_t, offset), (enum cudaMemcpyKind, kind), (cudaStream_t, handle)) {
  struct cudaMemcpy3DParms copy;
  TRY(copy_from_symbol(&copy, to, symbol, size, offset, kind));
  return copy_submit(&copy, handle, ASYNC);
}

// Peers are aliases of the one device.
static cudaError_t copy_between_peers(const struct cudaMemcpy3DParms *copy, int to_ordinal,
                                      int from_ordinal, cudaStream_t handle) {
  TRY(mode_check_ordinal(to_ordinal));
  TRY(mode_check_ordinal(from_ordinal));
  if (mode_is_direct()) return copy_run_directly(call_stream(handle), copy);
  return copy_submit(copy, handle, ASYNC);
}

HANDLE_IF(mode_hides_gpus(), cudaMemcpyPeerAsync, (void *, to), (int, to_ordinal),
          (const void *, from), (int, from_ordinal), (size_t, size), (cudaStream_t, handle)) {
  struct cudaMemcpy3DParms copy = copy_of_bytes(to, from, size, cudaMemcpyDeviceToDevice);
  return copy_between_peers(&copy, to_ordinal, from_ordinal, handle);
}

HANDLE_IF(mode_hides_gpus(), cudaMemcpyPeer, (void *, to), (int, to_ordinal), (const void *, from),
          (int, from_ordinal), (size_t, size)) {
  return handle_cudaMemcpyPeerAsync(to, to_ordinal, from, from_ordinal, size, NULL);
}

HANDLE_PTSZ_IF(mode_hides_gpus(), cudaMemcpy3DPeerAsync, (const struct cudaMemcpy3DPeerParms *, p),
               (cudaStream_t, handle)) {
  TRY(valid(p));
  struct cudaMemcpy3DParms copy = {p->srcArray, p->srcPos, p->srcPtr, p->dstArray,
                                   p->dstPos,   p->dstPtr, p->extent, cudaMemcpyDeviceToDevice};
  return copy_between_peers(&copy, p->dstDevice, p->srcDevice, handle);
}

HANDLE_PTDS_IF(mode_hides_gpus(), cudaMemcpy3DPeer, (const struct cudaMemcpy3DPeerParms *, p)) {
  return handle_cudaMemcpy3DPeerAsync(p, NULL);
}

static cudaError_t fill_rows(void *to, size_t pitch, int value, size_t width, size_t rows,
                             cudaStream_t handle, synchrony when) {
  work w;
  TRY(fill_work_describe(&w,
                         &(struct cudaMemsetParams){to, pitch, (uint8_t)value, 1, width, rows}));
  if (!width || !rows) return cudaSuccess;
  bool host_could_tell = allocation_at((uintptr_t)to)->kind == ON_HOST;
  TRY(work_submit(handle, &w));
  return when == SYNC && host_could_tell ? user_stream_finish(handle, BLOCK_UNLOCKED) : cudaSuccess;
}

static cudaError_t fill_box(struct cudaPitchedPtr to, int value, struct cudaExtent extent,
                            cudaStream_t handle, synchrony when) {
  TRY(valid(extent.depth <= 1 || extent.height <= to.ysize));
  if (extent.height == to.ysize)
    return fill_rows(to.ptr, to.pitch, value, extent.width, to.ysize * extent.depth, handle, when);
  for (size_t slice = 0; slice < extent.depth; slice++)
    TRY(fill_rows((char *)to.ptr + slice * to.pitch * to.ysize, to.pitch, value, extent.width,
                  extent.height, handle, when));
  return cudaSuccess;
}

HANDLE_PTDS(cudaMemset, (void *, to), (int, value), (size_t, size)) {
  return fill_rows(to, size, value, size, 1, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemsetAsync, (void *, to), (int, value), (size_t, size), (cudaStream_t, handle)) {
  return fill_rows(to, size, value, size, 1, handle, ASYNC);
}

HANDLE_PTDS(cudaMemset2D, (void *, to), (size_t, pitch), (int, value), (size_t, width),
            (size_t, rows)) {
  return fill_rows(to, pitch, value, width, rows, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemset2DAsync, (void *, to), (size_t, pitch), (int, value), (size_t, width),
            (size_t, rows), (cudaStream_t, handle)) {
  return fill_rows(to, pitch, value, width, rows, handle, ASYNC);
}

HANDLE_PTDS(cudaMemset3D, (struct cudaPitchedPtr, to), (int, value), (struct cudaExtent, extent)) {
  return fill_box(to, value, extent, NULL, SYNC);
}

HANDLE_PTSZ(cudaMemset3DAsync, (struct cudaPitchedPtr, to), (int, value),
            (struct cudaExtent, extent), (cudaStream_t, handle)) {
  return fill_box(to, value, extent, handle, ASYNC);
}
