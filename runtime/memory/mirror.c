#include "runtime/memory/mirror.h"

#include "runtime/base/settings.h"
#include "runtime/memory/audit.h"
#include "runtime/memory/batch.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/memory/room.h"
#include "runtime/order/hold.h"

static cudaError_t make_leg(operation *op, allocation *a, leg l) {
  holds_note_hazard();
  op->mirrors = true;
  cudaError_t status = l.from != FROM_A_FILL
                           ? move_between(op, a, l.to, l.from, l.bytes)
                           : move_fill(op, (place){a, l.to, l.bytes.offset, l.bytes.pitch},
                                       l.bytes.width, l.bytes.rows, l.fill);
  op->mirrors = false;
  return status;
}

static cudaError_t follow(operation *op, allocation *a, const route *r) {
  directory_state after = {0};
  cudaError_t status = allocated(directory_state_copy(&after, &r->after));
  LIST_EACH (l, r->legs) {
    if (status == cudaSuccess) status = make_leg(op, a, *l);
  }
  if (status == cudaSuccess) directory_swap(a, &after);
  directory_state_free(&after);
  return status;
}

// A directory that is too intricate to combine with the maps is first made plain.
cudaError_t mirror_by(operation *op, allocation *a, const bytemap *wanted, const bytemap *owners,
                      route *r) {
  if (is_mirrored(a)) {
    if (!route_find(r, a, wanted) || !route_find_end(r, owners)) {
      TRY(batch_end(op, cudaSuccess));
      TRY(mirror_gather(op, a, 0));
      TRY(allocated(route_find(r, a, wanted) && route_find_end(r, owners)));
    }
    TRY(follow(op, a, r));
  }
  directory_write(a, owners);
  return cudaSuccess;
}

cudaError_t mirror(operation *op, allocation *a, const bytemap *wanted, const bytemap *owners) {
  route once = {0};
  cudaError_t status = mirror_by(op, a, wanted, owners, &once);
  route_free(&once);
  return status;
}

static cudaError_t bring_everything(operation *op, allocation *a, int device) {
  for (bytemap_cursor at = {.map = &a->fills}; bytemap_next(&at);)
    TRY(make_leg(op, a, (leg){device, FROM_A_FILL, (uint8_t)(at.value - 1), at.rect}));
  for (bytemap_cursor at = {.map = &a->holders}; bytemap_next(&at);)
    if (!(at.value & set_of(device)))
      TRY(make_leg(op, a, (leg){device, nearest_holder(at.value, device), 0, at.rect}));
  return cudaSuccess;
}

// Combines no maps, so it works however intricate the directory is.
cudaError_t mirror_gather(operation *op, allocation *a, int device) {
  if (!is_mirrored(a) || directory_is_all_on(a, device))
    return allocated(directory_give_all_to(a, device));
  bytemap all = {0};
  TRY(allocated(bytemap_from_rect(&all, rect_of((byte_range){0, a->size}), set_of(device))));
  cudaError_t status = room_back(op, a, &all);
  if (status == cudaSuccess) status = bring_everything(op, a, device);
  if (status == cudaSuccess) status = allocated(directory_give_all_to(a, device));
  if (status == cudaSuccess) audit_write(a, &all);
  bytemap_free(&all);
  return status;
}

cudaError_t mirror_gather_all(operation *op, bool dormant_too) {
  const overshoot unknown = {UINT64_MAX, UINT64_MAX};
  queue *q;
  room_claim();
  for (allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (dormant_too || a->use != DORMANT) room_keep_all(a, 0);
  for (allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (dormant_too || a->use != DORMANT) TRY(mirror_gather(op, a, 0));
  TRY(operation_queue(op, 0, &q));
  for (allocation *a = allocation_from(0); a; a = allocation_after(a)) {
    if (a->use == BY_THE_PROGRAM) room_back_around(op, a, 0, unknown);
    TRY(hazards_await(allocation_hazards(a, 0), q, (byte_range){0, a->size}, true));
  }
  return cudaSuccess;
}

// Spreading starts every device, and costs a second move if the kernels turn out not to split.
static bool should_spread(const allocation *a) {
  if (a->kind != IN_WINDOW || a->size < 128 * KIB) return false;
  if (settings.split == SPLIT_NEVER)
    return a->size + 2 * (uint64_t)DEVICE_GRANULE > devices.capacity[0];
  return settings.split == SPLIT_ALWAYS || a->size >= 256 * MIB ||
         allocations_in_use() > devices.capacity[0] / 2;
}

static bool first_homes(bytemap *out, const allocation *a) {
  uint64_t count = should_spread(a) ? (uint64_t)devices.count : 1, begin = 0;
  for (uint64_t device = 0; device < count; device++) {
    uint64_t end = round_down(a->size / count * (device + 1), 256);
    end = device + 1 < count ? end : a->size;
    if (!bytemap_set(out, (byte_range){begin, end}, set_of((int)device))) return false;
    begin = end;
  }
  return true;
}

bool mirror_homes(bytemap *out, const allocation *a, const bytemap *bytes) {
  if (!is_mirrored(a)) return sets_label(out, bytes, set_of(0));
  bytemap homes = {0}, holders = {0};
  bool known = first_homes(&homes, a) && bytemap_intersect(&homes, &homes, bytes) &&
               bytemap_intersect(&holders, &a->holders, bytes) && sets_lowest(&holders, &holders) &&
               sets_override(out, &homes, &holders);
  bytemap_free(&homes);
  bytemap_free(&holders);
  return known || sets_label(out, bytes, set_of(0));
}

cudaError_t mirror_to(operation *op, allocation *a, const bytemap *wanted, const bytemap *owners) {
  const bytemap *users = wanted->count ? wanted : owners;
  room_keep(a, users);
  TRY(room_back(op, a, users));
  TRY(mirror(op, a, wanted, owners));
  if (owners->count) audit_write(a, owners);
  return cudaSuccess;
}

cudaError_t mirror_sources(operation *op, allocation *a, const bytemap *bytes, bytemap *out) {
  TRY(allocated(mirror_homes(out, a, bytes)));
  return mirror_to(op, a, out, &(bytemap){0});
}
