#include "runtime/memory/mirror.h"

#include "runtime/base/settings.h"
#include "runtime/memory/audit.h"
#include "runtime/memory/batch.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/memory/room.h"

// Within this file, for a step that found the directory too intricate and changed nothing in it.
#define TOO_INTRICATE cudaErrorTooManyPeers

static cudaError_t realise_fills(operation *op, allocation *a, int device, const bytemap *fills) {
  for (bytemap_cursor at = {.map = fills}; bytemap_next(&at);)
    TRY(move_fill(op, (place){a, device, at.rect.offset, at.rect.pitch}, at.rect.width,
                  at.rect.rows, (uint8_t)(at.value - 1)));
  return cudaSuccess;
}

// Neighbours are likeliest to share a link, and it spreads the load.
static int nearest_of(uint64_t holders, int device) {
  int nearest = lowest_of(holders);
  EACH_DEVICE (holder, holders)
    if (abs(holder - device) < abs(nearest - device)) nearest = holder;
  return nearest;
}

static cudaError_t fetch(operation *op, allocation *a, int device, const bytemap *holders) {
  for (bytemap_cursor at = {.map = holders}; bytemap_next(&at);)
    if (!(at.value & set_of(device)))
      TRY(move_between(op, a, device, nearest_of(at.value, device), at.rect));
  return cudaSuccess;
}

static uint64_t source_for(uint64_t holders, uint64_t missing, uint64_t device) {
  return holders && missing & device ? set_of(nearest_of(holders, lowest_of(device))) : 0;
}

static uint64_t fill_for(uint64_t fill, uint64_t missing, uint64_t device) {
  return missing & device ? fill : 0;
}

static cudaError_t bring(operation *op, allocation *a, int device, const bytemap *missing) {
  bytemap sources = {0}, fills = {0};
  bool known =
      bytemap_combine(&sources, &a->holders, missing, source_for, set_of(device)) &&
      (!a->fills.count || (bytemap_combine(&fills, &a->fills, missing, fill_for, set_of(device)) &&
                           bytemap_subtract(&sources, &sources, &fills)));
  cudaError_t status = known ? realise_fills(op, a, device, &fills) : TOO_INTRICATE;
  if (status == cudaSuccess) status = fetch(op, a, device, &sources);
  bytemap_free(&sources);
  bytemap_free(&fills);
  return status;
}

static cudaError_t bring_all(operation *op, allocation *a, const bytemap *wanted) {
  bytemap missing = {0};
  cudaError_t status = directory_missing(&missing, a, wanted) ? cudaSuccess : TOO_INTRICATE;
  for (uint64_t left = sets_union(&missing); left && status == cudaSuccess; left &= left - 1)
    status = bring(op, a, lowest_of(left), &missing);
  if (status == cudaSuccess && missing.count && !directory_add_holders(a, &missing))
    status = TOO_INTRICATE;
  bytemap_free(&missing);
  return status;
}

static cudaError_t try_mirror(operation *op, allocation *a, const bytemap *wanted,
                              const bytemap *owners) {
  if (is_mirrored(a) && wanted->count) TRY(bring_all(op, a, wanted));
  return directory_write(a, owners) ? cudaSuccess : TOO_INTRICATE;
}

cudaError_t mirror(operation *op, allocation *a, const bytemap *wanted, const bytemap *owners) {
  cudaError_t status = try_mirror(op, a, wanted, owners);
  if (status != TOO_INTRICATE) return status;
  TRY(batch_end(op, cudaSuccess));
  TRY(mirror_gather(op, a, 0));
  status = try_mirror(op, a, wanted, owners);
  return status == TOO_INTRICATE ? cudaErrorMemoryAllocation : status;
}

// Combines no maps, so it works however intricate the directory is.
cudaError_t mirror_gather(operation *op, allocation *a, int device) {
  if (!is_mirrored(a) || directory_is_all_on(a, device))
    return allocated(directory_give_all_to(a, device));
  bytemap all = {0};
  TRY(allocated(bytemap_from_rect(&all, rect_of((byte_range){0, a->size}), set_of(device))));
  cudaError_t status = room_back(op, a, &all);
  if (status == cudaSuccess) status = realise_fills(op, a, device, &a->fills);
  if (status == cudaSuccess) status = fetch(op, a, device, &a->holders);
  if (status == cudaSuccess) status = allocated(directory_give_all_to(a, device));
  if (status == cudaSuccess) audit_write(a, &all);
  bytemap_free(&all);
  return status;
}

cudaError_t mirror_gather_all(operation *op) {
  queue *q;
  room_claim();
  for (allocation *a = allocation_from(0); a; a = allocation_after(a)) room_keep_all(a, 0);
  TRY(operation_queue(op, 0, &q));
  for (allocation *a = allocation_from(0); a; a = allocation_after(a)) {
    TRY(mirror_gather(op, a, 0));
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

cudaError_t mirror_sources(operation *op, allocation *a, const bytemap *bytes, bytemap *out) {
  TRY(allocated(mirror_homes(out, a, bytes)));
  room_keep(a, out);
  TRY(room_back(op, a, out));
  return mirror(op, a, out, &(bytemap){0});
}
