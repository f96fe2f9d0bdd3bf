#include "runtime/execute/mirror.h"

#include "runtime/execute/timing.h"
#include "runtime/memory/batch.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"
#include "runtime/order/hold.h"
#include "runtime/plan/copy.h"
#include "runtime/policy/choice.h"

static cudaError_t make_leg(stream_op *op, allocation *a, leg l) {
  holds_note_hazard();
  op->mirrors = true;
  cudaError_t status = l.from != FROM_A_FILL
                           ? move_between(op, a, l.to, l.from, l.bytes)
                           : move_fill(op, (place){a, l.to, l.bytes.offset, l.bytes.pitch},
                                       l.bytes.width, l.bytes.rows, l.fill);
  op->mirrors = false;
  return status;
}

static cudaError_t follow(stream_op *op, allocation *a, const route *r) {
  directory_state after = {0};
  cudaError_t status = allocated(directory_state_copy(&after, &r->after));
  LIST_EACH (l, r->legs) {
    if (status == cudaSuccess) status = make_leg(op, a, *l);
  }
  if (status == cudaSuccess) directory_swap(a, &after);
  directory_state_free(&after);
  return status;
}

static cudaError_t bring_everything(stream_op *op, allocation *a) {
  for (bytemap_cursor at = {.map = &a->fills}; bytemap_next(&at);)
    TRY(make_leg(op, a, (leg){0, FROM_A_FILL, (uint8_t)(at.value - 1), at.rect}));
  for (bytemap_cursor at = {.map = &a->holders}; bytemap_next(&at);)
    if (!(at.value & set_of(0)))
      TRY(make_leg(op, a, (leg){0, nearest_holder(at.value, 0), 0, at.rect}));
  return cudaSuccess;
}

// Combines no maps, so it works however intricate the directory is.
static cudaError_t gather_on_first(stream_op *op, allocation *a) {
  if (!is_mirrored(a) || directory_is_all_on(a, 0)) return allocated(directory_give_all_to(a, 0));
  bytemap all = {0};
  TRY(allocated(bytemap_from_rect(&all, rect_of((byte_range){0, a->size}), set_of(0))));
  cudaError_t status = residency_back(op, a, &all);
  if (status == cudaSuccess) status = bring_everything(op, a);
  if (status == cudaSuccess) status = allocated(directory_give_all_to(a, 0));
  if (status == cudaSuccess) AUDIT(a, written, &all);
  bytemap_free(&all);
  return status;
}

// A directory that is too intricate to combine with the maps is first made plain.
cudaError_t mirror_by(stream_op *op, allocation *a, const bytemap *wanted, const bytemap *owners,
                      route *r) {
  if (is_mirrored(a)) {
    if (!route_find(r, a, wanted) || !route_find_end(r, owners)) {
      TRY(batch_end(op, cudaSuccess));
      TRY(gather_on_first(op, a));
      TRY(allocated(route_find(r, a, wanted) && route_find_end(r, owners)));
    }
    TRY(follow(op, a, r));
  }
  directory_write(a, owners);
  return cudaSuccess;
}

cudaError_t mirror_gather_all(stream_op *op, bool dormant_too) {
  const overshoot unknown = {UINT64_MAX, UINT64_MAX};
  queue *q;
  residency_claim();
  for (allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (dormant_too || a->use != DORMANT) residency_keep_all(a, 0);
  for (allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (dormant_too || a->use != DORMANT) TRY(gather_on_first(op, a));
  TRY(stream_op_queue(op, 0, &q));
  for (allocation *a = allocation_from(0); a; a = allocation_after(a)) {
    if (a->use == BY_THE_PROGRAM) residency_back_around(op, a, 0, unknown);
    TRY(hazards_await(allocation_hazards(a, 0), q, (byte_range){0, a->size}, true));
  }
  return cudaSuccess;
}

bool mirror_homes(bytemap *out, const allocation *a, const bytemap *bytes) {
  return plan_homes(out, &devices, a, bytes, choice_of_homes(&program_policy, a));
}

cudaError_t mirror_to(stream_op *op, allocation *a, const bytemap *wanted, const bytemap *owners) {
  const bytemap *users = wanted->count ? wanted : owners;
  residency_keep(a, users);
  TRY(residency_back(op, a, users));
  route once = {0};
  cudaError_t status = mirror_by(op, a, wanted, owners, &once);
  route_free(&once);
  if (status == cudaSuccess) AUDIT(a, written, owners);
  return status;
}

cudaError_t mirror_sources(stream_op *op, allocation *a, const bytemap *bytes, bytemap *out) {
  TRY(allocated(mirror_homes(out, a, bytes)));
  return mirror_to(op, a, out, &(bytemap){0});
}
