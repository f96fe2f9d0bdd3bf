#include "runtime/memory/allocation.h"

#include "runtime/memory/bounds.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/window.h"

// Small allocations share chunks, in the first sixteenth of the window. Large ones have their own.
#define LARGE MIB
#define LARGE_GUARD (256 * KIB)
enum { ALIGNMENT = 512, SPARES_KEPT = 32 };

static LIST(allocation *) all;    // in order of address
static LIST(allocation *) spares; // freed, oldest first
static uint64_t in_use, epoch;
static uint64_t search_from[2]; // for small and for large ones: there is no room below

// The addresses on each side that name no other allocation. The odd amounts keep a pointer that is
// shifted by a multiple of the size from landing on a neighbour's start.
static uint64_t margin_for(uint64_t size) {
  return size < LARGE ? round_up(size / 2, ALIGNMENT) + 7 * (uint64_t)ALIGNMENT
                      : round_up(size, DEVICE_GRANULE) + 22 * MIB + LARGE_GUARD;
}

static byte_range extent_of(const allocation *a) {
  uint64_t margin = a->kind == IN_WINDOW ? margin_for(a->size) : 0;
  return (byte_range){a->base - margin, a->base + a->size + margin};
}

uint64_t allocation_guard(const allocation *a) {
  return lesser(margin_for(a->size), LARGE_GUARD);
}

static size_t first_ending_above(uint64_t address) {
  size_t low = 0, high = all.count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (extent_of(all.items[middle]).end <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static allocation *whose_extent_has(uint64_t address) {
  size_t i = first_ending_above(address);
  allocation *a = i < all.count ? all.items[i] : NULL;
  return a && a->live && extent_of(a).begin <= address ? a : NULL;
}

allocation *allocation_at(uint64_t address) {
  allocation *a = whose_extent_has(address);
  return a && address - a->base < a->size ? a : NULL;
}

allocation *allocation_near(uint64_t address) {
  allocation *a = whose_extent_has(address);
  return a ? a : allocation_at(address - 1);
}

allocation *allocation_from(uint64_t address) {
  for (size_t i = first_ending_above(address); i < all.count; i++)
    if (all.items[i]->live && all.items[i]->base + all.items[i]->size > address)
      return all.items[i];
  return NULL;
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
uint64_t allocations_in_use(void) {
  return in_use;
}

uint64_t allocations_capacity(void) {
  uint64_t total = 0;
  for (int device = 0; device < devices.count; device++) total += devices.capacity[device];
  return total;
}

static cudaError_t find_place(uint64_t size, uint64_t *base) {
  bool large = size >= LARGE;
  byte_range window = window_first();
  uint64_t boundary = window.begin + (window.end - window.begin) / 16;
  uint64_t step = large ? DEVICE_GRANULE : ALIGNMENT, extent = size + 2 * margin_for(size);
  uint64_t at = round_up(greater(search_from[large], large ? boundary : window.begin), step);
  for (size_t i = first_ending_above(at);
       i < all.count && extent_of(all.items[i]).begin < at + extent; i++)
    at = round_up(extent_of(all.items[i]).end, step);
  TRY(allocated(at + extent <= (large ? window.end : boundary)));
  search_from[large] = at + extent;
  *base = at + margin_for(size);
  return cudaSuccess;
}

static cudaError_t insert(allocation_kind kind, uint64_t base, uint64_t size, allocation **out) {
  allocation *a = calloc(1, sizeof *a + (size_t)devices.count * sizeof *a->hazards);
  size_t index = first_ending_above(base);
  if (!a || !LIST_INSERT(all, index, a)) {
    free(a);
    return cudaErrorMemoryAllocation;
  }
  *a = (allocation){.kind = kind, .base = base, .size = size, .requested = size, .live = true};
  *out = a;
  return cudaSuccess;
}

static void destroy(allocation *a) {
  directory_free(a);
  bounds_forget(a);
  for (int device = 0; device < devices.count; device++) LIST_FREE(a->hazards[device]);
  free(a);
}

static void unmap_unused_chunks(int device, byte_range range) {
  const chunk_list *chunks = window_chunks(device);
  size_t i = window_chunk_from(device, range.begin);
  while (i < chunks->count && chunks->items[i].range.begin < range.end) {
    byte_range c = chunks->items[i].range;
    size_t user = first_ending_above(c.begin);
    if (user < all.count && extent_of(all.items[user]).begin < c.end)
      i++;
    else
      window_unmap(device, c.begin);
  }
}

static void finish_uses(const allocation *a) {
  for (int device = 0; device < devices.count; device++)
    LIST_EACH (h, a->hazards[device]) {
      ticket t = h->ticket;
      tickets_finish(&(ticket_set){&t, 1, 1}, BLOCK_LOCKED); // a fault ends them too
    }
}

static void release(allocation *a) {
  size_t index = first_ending_above(a->base);
  while (all.items[index] != a) index++;
  LIST_REMOVE(all, index);
  epoch++;
  if (a->kind == IN_WINDOW) {
    byte_range extent = extent_of(a);
    bool large = a->size >= LARGE;
    search_from[large] = lesser(search_from[large], extent.begin);
    finish_uses(a);
    for (int device = 0; device < devices.count; device++) unmap_unused_chunks(device, extent);
  }
  destroy(a);
}

static allocation *take_spare(size_t index) {
  allocation *a = spares.items[index];
  LIST_REMOVE(spares, index);
  return a;
}

cudaError_t allocations_trim(void) {
  while (spares.count) release(take_spare(0));
  return cudaSuccess;
}

// A spare keeps its hazards, so its new user waits for its last one.
static cudaError_t reuse_or_make(uint64_t size, allocation **out) {
  for (size_t i = spares.count; i-- > 0;)
    if (spares.items[i]->size == size) {
      *out = take_spare(i);
      return cudaSuccess;
    }
  uint64_t base;
  TRY(windows_open());
  if (find_place(size, &base) != cudaSuccess) {
    allocations_trim();
    search_from[0] = search_from[1] = 0;
    TRY(find_place(size, &base));
  }
  return insert(IN_WINDOW, base, size, out);
}

cudaError_t allocation_new(uint64_t size, bool internal, allocation **out) {
  uint64_t available = allocations_capacity() - (internal ? 0 : in_use);
  uint64_t rounded = round_up(greater(size, 1), ALIGNMENT);
  TRY(allocated(size <= available && rounded <= available));
  allocation *a;
  TRY(reuse_or_make(rounded, &a));
  if (!directory_start(a)) {
    release(a);
    return cudaErrorMemoryAllocation;
  }
  a->requested = size;
  a->live = true;
  a->internal = internal;
  a->owner = NULL;
  a->blame = NULL;
  in_use += internal ? 0 : rounded;
  *out = a;
  return cudaSuccess;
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
  size_t next = first_ending_above(base);
  if (size == 0 || (next < all.count && extent_of(all.items[next]).begin < base + size))
    return cudaErrorInvalidValue;
  TRY(insert(kind, base, size, out));
  cudaError_t status = allocated(directory_start(*out));
  if (status == cudaSuccess && kind != ON_HOST) status = follow_all_work(*out);
  if (status != cudaSuccess) release(*out);
  return status;
}

static bool too_many_spares(void) {
  uint64_t bytes = 0;
  LIST_EACH (a, spares) {
    bytes += (*a)->size;
  }
  return spares.count > SPARES_KEPT || bytes > allocations_capacity() / 8;
}

void allocation_free(allocation *a) {
  in_use -= a->kind == IN_WINDOW && !a->internal ? a->size : 0;
  a->live = false;
  if (a->kind != IN_WINDOW || !LIST_ADD(spares, a)) release(a);
  while (too_many_spares()) release(take_spare(0));
}

void allocations_close(void) {
  LIST_EACH (a, all) {
    destroy(*a);
  }
  LIST_FREE(all);
  LIST_FREE(spares);
  windows_close();
  in_use = search_from[0] = search_from[1] = 0;
  epoch++;
}
