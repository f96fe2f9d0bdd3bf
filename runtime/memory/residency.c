#include "runtime/memory/residency.h"

#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/memory/window.h"

static uint64_t claim;

void residency_claim(void) {
  claim++;
}

static byte_range offsets_within(const allocation *a, byte_range addresses) {
  return (byte_range){greater(addresses.begin, a->base) - a->base,
                      lesser(addresses.end, a->base + a->size) - a->base};
}

static uint64_t held_alone(uint64_t holders, uint64_t in_range, uint64_t device) {
  return in_range && holders == device;
}

// The bytes in a chunk that would be lost with it.
static bool irreplaceable(bytemap *out, const allocation *a, int device, byte_range addresses) {
  return bytemap_from_rect(out, rect_of(offsets_within(a, addresses)), 1) &&
         bytemap_combine(out, &a->holders, out, held_alone, set_of(device)) &&
         bytemap_subtract(out, out, &a->fills);
}

#define EACH_ALLOCATION_IN(a, range)                                                               \
  for (allocation * (a) = allocation_from((range).begin); (a) && (a)->base < (range).end;          \
       (a) = allocation_after(a))

static bool is_only_replicas(int device, byte_range addresses) {
  bytemap lost = {0};
  bool safe = true;
  EACH_ALLOCATION_IN (a, addresses) {
    safe = safe && irreplaceable(&lost, a, device, addresses) && !lost.count;
  }
  bytemap_free(&lost);
  return safe;
}

static cudaError_t rescue(stream_op *op, allocation *a, int to, int from, byte_range addresses) {
  bytemap bytes = {0};
  cudaError_t status = allocated(irreplaceable(&bytes, a, from, addresses) &&
                                 sets_label(&bytes, &bytes, set_of(to)));
  for (bytemap_cursor at = {.map = &bytes}; status == cudaSuccess && bytemap_next(&at);)
    status = move_between(op, a, to, from, at.rect);
  if (status == cudaSuccess) status = allocated(directory_add_holders(a, &bytes));
  bytemap_free(&bytes);
  return status;
}

// `heir` has backed the chunk's addresses, or is HOST if nothing in it needs one.
static cudaError_t drop_chunk(stream_op *op, int device, byte_range addresses, int heir) {
  EACH_ALLOCATION_IN (a, addresses) {
    if (heir != HOST) TRY(rescue(op, a, heir, device, addresses));
    TRY(allocated(directory_drop_holder(a, offsets_within(a, addresses), device)));
  }
  TRY(queues_finish(BLOCK_LOCKED));
  window_unmap(device, addresses.begin);
  return cudaSuccess;
}

static int device_that_backs(byte_range addresses, int except) {
  for (int device = 0; device < devices.count; device++)
    if (device != except && window_stamp(device, addresses, 0) == 0) return device;
  return HOST;
}

// Drops a chunk whose loss takes no new memory anywhere. cudaErrorMemoryAllocation if none is so.
static cudaError_t drop_cheaply(stream_op *op, int device) {
  const chunk *best = NULL;
  LIST_EACH (c, *window_chunks(device)) {
    if (c->claimed < claim && (!best || c->claimed < best->claimed) &&
        is_only_replicas(device, c->range))
      best = c;
  }
  if (best) return drop_chunk(op, device, best->range, HOST);
  LIST_EACH (c, *window_chunks(device)) {
    int heir = c->claimed < claim ? device_that_backs(c->range, device) : HOST;
    if (heir != HOST) return drop_chunk(op, device, c->range, heir);
  }
  return cudaErrorMemoryAllocation;
}

static cudaError_t map_if_room(int device, byte_range hole, uint64_t claimed) {
  TRY(allocated(hole.end - hole.begin <= window_room(device)));
  return window_map(device, hole, claimed);
}

static cudaError_t back_for_heir(stream_op *op, int heir, byte_range addresses) {
  byte_range hole;
  while (window_hole(heir, addresses, &hole) &&
         window_room(heir) < window_stamp(heir, addresses, 0))
    TRY(drop_cheaply(op, heir));
  while (window_hole(heir, addresses, &hole)) TRY(map_if_room(heir, hole, 0));
  return cudaSuccess;
}

static cudaError_t hand_over_a_chunk(stream_op *op, int device) {
  const chunk *oldest = NULL;
  LIST_EACH (c, *window_chunks(device)) {
    if (c->claimed < claim && (!oldest || c->claimed < oldest->claimed)) oldest = c;
  }
  if (!oldest) return cudaErrorMemoryAllocation;
  byte_range addresses = oldest->range;
  devices_admit(devices.count);
  for (uint64_t tried = set_of(device); size_of(tried) < devices.count;) {
    int heir = lowest_of(~tried);
    for (int other = 0; other < devices.count; other++)
      if (!(tried & set_of(other)) && window_room(other) > window_room(heir)) heir = other;
    cudaError_t status = back_for_heir(op, heir, addresses);
    if (status != cudaErrorMemoryAllocation)
      return status == cudaSuccess ? drop_chunk(op, device, addresses, heir) : status;
    tried |= set_of(heir);
  }
  return cudaErrorMemoryAllocation;
}

static cudaError_t make_room(stream_op *op, int device) {
  uint64_t before = windows_epoch();
  allocations_trim(JUST_ASK);
  if (windows_epoch() == before) allocations_trim(BLOCK_LOCKED);
  if (windows_epoch() != before) return cudaSuccess;
  cudaError_t status = drop_cheaply(op, device);
  return status == cudaErrorMemoryAllocation ? hand_over_a_chunk(op, device) : status;
}

static cudaError_t back(stream_op *op, int device, byte_range addresses) {
  window_stamp(device, addresses, claim);
  for (byte_range hole; window_hole(device, addresses, &hole);) {
    cudaError_t status = map_if_room(device, hole, claim);
    if (status == cudaErrorMemoryAllocation) status = make_room(op, device);
    if (status == cudaErrorMemoryAllocation && devices.may_exceed_capacity)
      status = window_map(device, hole, claim);
    TRY(status);
    window_stamp(device, addresses, claim);
  }
  return cudaSuccess;
}

bool residency_keep(const allocation *a, const bytemap *users) {
  uint64_t missing = 0;
  for (bytemap_cursor at = {.map = users}; a->kind == IN_WINDOW && bytemap_next_cover(&at);) {
    byte_rect stretches = stretches_of(a, at.rect);
    for (uint64_t row = 0; row < stretches.rows; row++)
      EACH_DEVICE (device, at.value)
        missing += window_stamp(device, rect_row(stretches, row), claim);
  }
  return !missing;
}

void residency_keep_all(const allocation *a, int device) {
  if (a->kind == IN_WINDOW) window_stamp(device, (byte_range){a->base, a->base + a->size}, claim);
}

cudaError_t residency_back(stream_op *op, const allocation *a, const bytemap *users) {
  for (bytemap_cursor at = {.map = users}; a->kind == IN_WINDOW && bytemap_next_cover(&at);) {
    byte_rect stretches = stretches_of(a, at.rect);
    for (uint64_t row = 0; row < stretches.rows; row++)
      EACH_DEVICE (device, at.value) TRY(back(op, device, rect_row(stretches, row)));
  }
  return cudaSuccess;
}

// Stencils read some planes too far, and those are a small part of their array.
static uint64_t likely_overshoot(const allocation *a) {
  return lesser(allocation_reach(a), lesser(greater(a->size / 8, 256 * KIB), 16 * MIB));
}

static void back_outside(stream_op *op, int device, byte_range addresses, bool is_known) {
  if (addresses.begin == addresses.end) return;
  if (is_known) back(op, device, addresses);
  window_stamp(device, addresses, claim);
  for (byte_range hole; window_hole(device, addresses, &hole);)
    if (map_if_room(device, hole, claim) != cudaSuccess) return;
}

void residency_back_around(stream_op *op, const allocation *a, int device, overshoot by) {
  uint64_t reach = allocation_reach(a), end = a->base + a->size;
  bool known_before = by.before <= reach, known_after = by.after <= reach;
  back_outside(op, device,
               (byte_range){a->base - (known_before ? by.before : likely_overshoot(a)), a->base},
               known_before);
  back_outside(op, device, (byte_range){end, end + (known_after ? by.after : likely_overshoot(a))},
               known_after);
}

cudaError_t residency_back_all(stream_op *op, const allocation *a, uint64_t users) {
  EACH_DEVICE (device, a->kind == IN_WINDOW ? users : 0)
    TRY(back(op, device, (byte_range){a->base, a->base + a->size}));
  return cudaSuccess;
}
