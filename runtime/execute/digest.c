#include "runtime/execute/digest.h"

#include "runtime/execute/mirror.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"

static const byte_range word = {0, sizeof(uint64_t)};

static cudaError_t open_total(digester *d, stream_op *op, int device) {
  if (!d->totals) TRY(allocation_new(word.end, BY_THE_RUNTIME, &d->totals));
  TRY(residency_back_all(op, d->totals, set_of(device)));
  d->devices |= set_of(device);
  return move_fill(op, (place){d->totals, device, 0, word.end}, word.end, 1, 0);
}

static cudaError_t add_rect(digester *d, stream_op *op, allocation *a, int device, byte_rect r,
                            uint64_t salt) {
  queue *q;
  uint64_t base;
  if (!(d->devices & set_of(device))) TRY(open_total(d, op, device));
  TRY(allocation_address(a, device, &base));
  bool by_words = (base | r.offset | r.width | r.pitch) % 4 == 0;
  digest_arguments arguments = {
      {base + r.offset, r.width, r.pitch, r.rows, by_words ? 4 : 1}, base - (salt << 48), 0};
  TRY(allocation_address(d->totals, device, &arguments.total));
  hazards *of_bytes = allocation_hazards(a, device),
          *of_total = allocation_hazards(d->totals, device);
  TRY(stream_op_queue(op, device, &q));
  TRY(hazards_await(of_bytes, q, rect_hull(r), false));
  TRY(builtin_launch(q, ADD_DIGEST, &arguments, sizeof arguments));
  ticket done = queue_issue(q);
  TRY(hazards_note(of_total, done, word, true));
  return hazards_note(of_bytes, done, rect_hull(r), false);
}

cudaError_t digest_add(digester *d, stream_op *op, allocation *a, const bytemap *bytes,
                       uint64_t salt) {
  bytemap holders = {0};
  if (!d->totals) residency_claim();
  cudaError_t status = mirror_sources(op, a, bytes, &holders);
  for (bytemap_cursor at = {.map = &holders}; status == cudaSuccess && bytemap_next(&at);)
    status = add_rect(d, op, a, lowest_of(at.value), at.rect, salt);
  bytemap_free(&holders);
  return status;
}

cudaError_t digest_end(digester *d, stream_op *op, digest *out, cudaError_t status) {
  EACH_DEVICE (device, d->devices) {
    if (status == cudaSuccess)
      status = move_copy(op, (place){NULL, HOST, (uintptr_t)&out->shares[device], word.end},
                         (place){d->totals, device, 0, word.end}, word.end, 1, false);
  }
  if (d->totals) allocation_free(d->totals);
  *d = (digester){0};
  return status;
}
