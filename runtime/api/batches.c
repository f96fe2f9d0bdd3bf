// Batches of copies, which are made one by one.
#include "runtime/api/wrap.h"

#include "runtime/api/copy.h"
#include "runtime/api/streams.h"
#include "runtime/memory/texture.h"

#if CUDART_VERSION >= 12080
static cudaError_t copy_one(const struct cudaMemcpy3DParms *copy,
                            enum cudaMemcpySrcAccessOrder order, cudaStream_t handle) {
  TRY(valid(order >= cudaMemcpySrcAccessOrderStream && order <= cudaMemcpySrcAccessOrderAny));
  if (order == cudaMemcpySrcAccessOrderStream) TRY(copy_await_turn(copy, handle));
  return copy_submit(copy, handle, order == cudaMemcpySrcAccessOrderDuringApiCall ? SYNC : ASYNC);
}

// Each set of attributes holds from its index up to the next one's.
static cudaError_t copy_batch(void *const *to, const void *const *from, const size_t *sizes,
                              size_t count, const struct cudaMemcpyAttributes *attributes,
                              const size_t *indices, size_t attribute_count, size_t *at,
                              cudaStream_t handle) {
  TRY(valid(to && from && sizes && count && attributes && indices && attribute_count));
  TRY(valid(call_stream(handle) != cudaStreamLegacy));
  size_t set = 0;
  for (*at = 0; *at < count; ++*at) {
    while (set + 1 < attribute_count && indices[set + 1] <= *at) set++;
    struct cudaMemcpy3DParms copy =
        copy_of_bytes(to[*at], from[*at], sizes[*at], cudaMemcpyDefault);
    TRY(copy_one(&copy, attributes[set].srcAccessOrder, handle));
  }
  *at = SIZE_MAX;
  return cudaSuccess;
}

static size_t element_bytes(const struct cudaMemcpy3DOperand *end) {
  const array *a = end->type == cudaMemcpyOperandTypeArray ? array_find(end->op.array.array) : NULL;
  return a ? array_layout_of(array_shape(a)).element_bytes : 1;
}

static void describe_end(const struct cudaMemcpy3DOperand *end, struct cudaExtent extent,
                         size_t unit, cudaArray_t *handle, struct cudaPos *at,
                         struct cudaPitchedPtr *memory) {
  if (end->type == cudaMemcpyOperandTypeArray) {
    *handle = end->op.array.array;
    *at = (struct cudaPos){end->op.array.offset.x, end->op.array.offset.y, end->op.array.offset.z};
    return;
  }
  size_t row = end->op.ptr.rowLength ? end->op.ptr.rowLength : extent.width;
  size_t rows = end->op.ptr.layerHeight ? end->op.ptr.layerHeight : extent.height;
  *memory = (struct cudaPitchedPtr){end->op.ptr.ptr, row * unit, row, rows};
}

static cudaError_t copy_boxes(size_t count, const struct cudaMemcpy3DBatchOp *boxes, size_t *at,
                              unsigned long long flags, cudaStream_t handle) {
  TRY(valid(count && boxes && !flags && call_stream(handle) != cudaStreamLegacy));
  for (*at = 0; *at < count; ++*at) {
    const struct cudaMemcpy3DBatchOp *box = &boxes[*at];
    struct cudaMemcpy3DParms copy = {.extent = box->extent, .kind = cudaMemcpyDefault};
    size_t unit = greater(element_bytes(&box->dst), element_bytes(&box->src));
    describe_end(&box->dst, box->extent, unit, &copy.dstArray, &copy.dstPos, &copy.dstPtr);
    describe_end(&box->src, box->extent, unit, &copy.srcArray, &copy.srcPos, &copy.srcPtr);
    TRY(copy_one(&copy, box->srcAccessOrder, handle));
  }
  *at = SIZE_MAX;
  return cudaSuccess;
}
#endif

#if CUDART_VERSION >= 13000
HANDLE_PTSZ(cudaMemcpyBatchAsync, (void *const *, to), (const void *const *, from),
            (const size_t *, sizes), (size_t, count), (struct cudaMemcpyAttributes *, attributes),
            (size_t *, indices), (size_t, attribute_count), (cudaStream_t, handle)) {
  size_t failed;
  return copy_batch(to, from, sizes, count, attributes, indices, attribute_count, &failed, handle);
}

HANDLE_PTSZ(cudaMemcpy3DBatchAsync, (size_t, count), (struct cudaMemcpy3DBatchOp *, boxes),
            (unsigned long long, flags), (cudaStream_t, handle)) {
  size_t failed;
  return copy_boxes(count, boxes, &failed, flags, handle);
}
#elif CUDART_VERSION >= 12080
HANDLE_PTSZ(cudaMemcpyBatchAsync, (void **, to), (void **, from), (size_t *, sizes),
            (size_t, count), (struct cudaMemcpyAttributes *, attributes), (size_t *, indices),
            (size_t, attribute_count), (size_t *, failed), (cudaStream_t, handle)) {
  size_t unwanted;
  return copy_batch(to, (const void *const *)from, sizes, count, attributes, indices,
                    attribute_count, failed ? failed : &unwanted, handle);
}

HANDLE_PTSZ(cudaMemcpy3DBatchAsync, (size_t, count), (struct cudaMemcpy3DBatchOp *, boxes),
            (size_t *, failed), (unsigned long long, flags), (cudaStream_t, handle)) {
  size_t unwanted;
  return copy_boxes(count, boxes, failed ? failed : &unwanted, flags, handle);
}
#endif
