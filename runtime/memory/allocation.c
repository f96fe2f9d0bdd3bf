#include "runtime/memory/allocation.h"

#include "runtime/base/tree.h"
#include "runtime/memory/addresses.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/known_bounds.h"
#include "runtime/memory/window.h"
#include "runtime/order/hold.h"

enum { ALIGNMENT = 512, SPARES_KEPT = 32 };

static tree all = {order_by_end, NULL}; // by their extents
static allocation *last;
static LIST(allocation *) spares; // freed, oldest first
static uint64_t spare_bytes, epoch;

void (*allocations_observer)(const allocation *a);

static allocation *first_ending_above(uint64_t address) {
  return tree_from(&all, &(byte_range){.end = address + 1});
}

static allocation *whose_extent_has(uint64_t address) {
  allocation *a = first_ending_above(address);
  return a && a->live && a->extent.begin <= address ? a : NULL;
}

allocation *allocation_at(uint64_t address) {
  allocation *a = whose_extent_has(address);
  return a && address - a->base < a->size ? a : NULL;
}

allocation *allocation_near(uint64_t address) {
  allocation *a = whose_extent_has(address);
  return a ? a : allocation_at(address - 1);
}

static allocation *first_live(allocation *a) {
  while (a && !a->live) a = a->next;
  return a;
}

allocation *allocation_from(uint64_t address) {
  allocation *a = first_ending_above(address);
  return first_live(a && a->base + a->size <= address ? a->next : a);
}

allocation *allocation_after(const allocation *a) {
  return first_live(a->next);
}

uint64_t allocation_reach(const allocation *a) {
  if (a->kind != IN_WINDOW) return 0;
  return a->size > LARGEST_SMALL ? a->base - a->extent.begin : LARGEST_SMALL;
}

cudaError_t allocation_address(const allocation *a, int device, uint64_t *address) {
  if (a->kind == VARIABLE && device > 0) return a->locate(a, device, address);
  *address = a->base + (a->kind == IN_WINDOW ? window_shift(device) : 0);
  return cudaSuccess;
}

hazards *allocation_hazards(allocation *a, int device) {
  return a->kind == ON_HOST ? NULL : &a->hazards[a->kind == SHARED ? 0 : device];
}

uint64_t allocations_epoch(void) {
  return epoch;
}

static cudaError_t insert(allocation_kind kind, address_place at, uint64_t size, allocation **out) {
  allocation *a = calloc(1, sizeof *a + (size_t)devices.count * sizeof *a->hazards);
  TRY(allocated(a));
  allocation *next = first_ending_above(at.extent.begin);
  *a = (allocation){.extent = at.extent,
                    .next = next,
                    .previous = next ? next->previous : last,
                    .kind = kind,
                    .base = at.base,
                    .size = size,
                    .requested = size,
                    .crowded = at.crowded,
                    .live = true};
  if (!tree_add(&all, a)) {
    free(a);
    return cudaErrorMemoryAllocation;
  }
  if (a->previous) a->previous->next = a;
  *(next ? &next->previous : &last) = *out = a;
  return cudaSuccess;
}

static void destroy(void *record) {
  allocation *a = record;
  directory_free(a);
  bounds_forget(a);
  for (int device = 0; device < devices.count; device++) LIST_FREE(a->hazards[device]);
  free(a);
}

// A kernel may be reading a little outside a small allocation.
static bool is_needed(byte_range addresses) {
  const allocation *user = first_ending_above(addresses.begin - LARGEST_SMALL);
  return user && user->extent.begin < addresses.end + LARGEST_SMALL;
}

static void unmap_unused_chunks(int device, const allocation *gone) {
  const chunk_list *chunks = window_chunks(device);
  bool is_large = gone->size > LARGEST_SMALL;
  uint64_t around = is_large ? 0 : LARGEST_SMALL;
  size_t i = window_chunk_from(device, gone->extent.begin - around);
  while (i < chunks->count && chunks->items[i].range.begin < gone->extent.end + around)
    if (!is_large && is_needed(chunks->items[i].range))
      i++;
    else
      window_unmap(device, chunks->items[i].range.begin);
}

// A fault ends them too.
static bool uses_have_ended(const allocation *a, wait_mode mode) {
  for (int device = 0; device < devices.count; device++)
    LIST_EACH (h, a->hazards[device]) {
      if (ticket_finish(h->ticket, mode) == cudaErrorNotReady) return false;
    }
  return true;
}

static void release(allocation *a) {
  tree_remove(&all, a);
  if (a->previous) a->previous->next = a->next;
  *(a->next ? &a->next->previous : &last) = a->previous;
  epoch++;
  if (a->kind == IN_WINDOW) {
    uses_have_ended(a, BLOCK_LOCKED);
    for (int device = 0; device < devices.count; device++) unmap_unused_chunks(device, a);
    addresses_give_back(a->extent, a->size);
  }
  destroy(a);
}

static allocation *take_spare(size_t index) {
  allocation *a = spares.items[index];
  LIST_REMOVE(spares, index);
  spare_bytes -= a->size;
  return a;
}

void allocations_trim(wait_mode mode) {
  for (size_t i = spares.count; i-- > 0;)
    if (uses_have_ended(spares.items[i], mode)) release(take_spare(i));
}

// A spare keeps its hazards, so its new user waits for its last one. Confined work heeds none.
static bool can_reuse(const allocation *a) {
  return !holds_confine() || uses_have_ended(a, JUST_ASK);
}

static cudaError_t reuse_or_make(uint64_t size, allocation **out) {
  for (size_t i = spares.count; i > 0 && i + SPARES_KEPT > spares.count; i--)
    if (spares.items[i - 1]->size == size && can_reuse(spares.items[i - 1])) {
      *out = take_spare(i - 1);
      holds_note_hazard();
      return cudaSuccess;
    }
  address_place at;
  if (addresses_take(size, &at) != cudaSuccess) {
    allocations_trim(BLOCK_LOCKED);
    TRY(addresses_take(size, &at));
  }
  cudaError_t status = insert(IN_WINDOW, at, size, out);
  if (status != cudaSuccess) addresses_give_back(at.extent, size);
  return status;
}

static uint64_t cost_of(const allocation *a) {
  return a->kind == IN_WINDOW && a->use == BY_THE_PROGRAM ? addresses_cost(a->extent, a->size) : 0;
}

bool allocations_have_room(uint64_t size) {
  return size <= machine_capacity(&devices) - lesser(devices.in_use, machine_capacity(&devices));
}

cudaError_t allocation_new(uint64_t size, allocation_use use, allocation **out) {
  // Past this, new data is spread over all the devices.
  if (use != BY_THE_RUNTIME && allocations_have_room(size) &&
      devices.in_use + size > devices.capacity[0] / 2)
    devices_admit(devices.count);
  TRY(allocated(use == BY_THE_PROGRAM ? allocations_have_room(size)
                                      : size <= machine_capacity(&devices)));
  allocation *a;
  TRY(reuse_or_make(round_up(greater(size, 1), ALIGNMENT), &a));
  if (!directory_start(a)) {
    release(a);
    return cudaErrorMemoryAllocation;
  }
  a->requested = size;
  a->live = true;
  a->use = use;
  a->owner = NULL;
  devices.in_use += cost_of(a);
  if (allocations_observer) allocations_observer(a);
  *out = a;
  return cudaSuccess;
}

void allocation_set_use(allocation *a, allocation_use use) {
  if (use == a->use) return;
  devices.in_use -= cost_of(a);
  a->use = use;
  devices.in_use += cost_of(a);
  if (use != DORMANT || holds_confine()) return;
  holds_note_hazard();
  directory_start(a); // or else it keeps its bytes
}

// Work that is already queued may have written a variable that was unknown until now.
static cudaError_t follow_all_work(allocation *a) {
  ticket_set pending = {0};
  cudaError_t status = allocated(tickets_add_everything(&pending));
  LIST_EACH (t, pending) {
    if (status == cudaSuccess && t->queue->device == 0)
      status = allocated(LIST_ADD(a->hazards[0], (hazard){{0, a->size}, true, *t}));
  }
  LIST_FREE(pending);
  return status;
}

cudaError_t allocation_adopt(allocation_kind kind, uint64_t base, uint64_t size, allocation **out) {
  const allocation *next = first_ending_above(base);
  if (size == 0 || (next && next->extent.begin < base + size)) return cudaErrorInvalidValue;
  TRY(insert(kind, (address_place){{base, base + size}, base, false}, size, out));
  cudaError_t status = allocated(directory_start(*out));
  if (status == cudaSuccess && kind != ON_HOST) status = follow_all_work(*out);
  if (status != cudaSuccess)
    release(*out);
  else if (allocations_observer)
    allocations_observer(*out);
  return status;
}

static bool too_many_spares(void) {
  return spares.count > SPARES_KEPT || spare_bytes > machine_capacity(&devices) / 8;
}

void allocation_free(allocation *a) {
  devices.in_use -= cost_of(a);
  a->live = false;
  if (allocations_observer) allocations_observer(a);
  if (a->kind == IN_WINDOW && LIST_ADD(spares, a))
    spare_bytes += a->size;
  else
    release(a);
  while (too_many_spares() && uses_have_ended(spares.items[0], JUST_ASK)) release(take_spare(0));
}

void allocations_close(void) {
  tree_clear(&all, destroy);
  last = NULL;
  LIST_FREE(spares);
  addresses_close();
  devices.in_use = spare_bytes = 0;
  epoch++;
}
