#include "runtime/execute/pages.h"

#include "runtime/plan/pages.h"

static cudaError_t place_rows(stream_op *op, const allocation *a, byte_rect bytes,
                              uint64_t places) {
  bytes.offset += a->base;
  EACH_DEVICE (device, places) {
    queue *q;
    TRY(stream_op_queue(op, device, &q));
    for (uint64_t row = 0; row < bytes.rows; row++) // advice that is refused changes no result
      (void)backend->place_pages(queue_handle(q), rect_row(bytes, row), has_several(places));
  }
  return cudaSuccess;
}

cudaError_t pages_place(stream_op *op, const plan_use *use) {
  allocation *a = use->allocation;
  bytemap moved = {0};
  cudaError_t status = cudaSuccess;
  if (pages_to_move(&devices, use, &moved)) {
    for (bytemap_cursor at = {.map = &moved}; !status && bytemap_next(&at);)
      status = place_rows(op, a, at.rect, at.value);
    sets_override(&a->holders, &a->holders, &moved); // or else they are placed again
    a->has_strayed = false;
  }
  bytemap_free(&moved);
  return status;
}
