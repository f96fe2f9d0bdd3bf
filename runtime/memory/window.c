#include "runtime/memory/window.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static uint64_t size, epoch;

static struct {
  uint64_t base;
  chunk_list chunks;
  uint64_t mapped, peak;
} windows[MAX_DEVICES];

static void unreserve_all(uint64_t each) {
  for (int device = 0; device < MAX_DEVICES; device++) { // some may have been dropped
    if (windows[device].base) backend->unreserve(device, windows[device].base, each);
    windows[device].base = 0;
  }
}

static cudaError_t reserve_all(uint64_t each) {
  for (int device = 0; device < devices.count; device++) {
    uint64_t base;
    TRY(backend->reserve(device, each, &base));
    windows[device].base = base;
  }
  return cudaSuccess;
}

// Under a limit on the address space, most of what is left stays the host's.
static uint64_t addresses_to_spare(void) {
  struct rlimit limit;
  unsigned long pages = 0;
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return UINT64_MAX;
  FILE *sizes = fopen("/proc/self/statm", "re");
  if (sizes && fscanf(sizes, "%lu", &pages) != 1) pages = 0;
  if (sizes) fclose(sizes);
  return (limit.rlim_cur - lesser(limit.rlim_cur, pages * (uint64_t)getpagesize())) / 3;
}

cudaError_t windows_open(void) {
  if (size) return cudaSuccess;
  uint64_t count = (uint64_t)devices.count;
  uint64_t wanted = lesser(16384 / greater(count, 4) * GIB, addresses_to_spare() / count);
  cudaError_t status = cudaErrorMemoryAllocation;
  for (; status != cudaSuccess && wanted >= DEVICE_GRANULE; wanted /= 2) {
    uint64_t each = round_down(wanted, DEVICE_GRANULE);
    status = reserve_all(each);
    if (status == cudaSuccess)
      size = each;
    else
      unreserve_all(each);
  }
  return status;
}

void windows_close(void) {
  for (int device = 0; device < devices.count; device++) {
    chunk_list *chunks = &windows[device].chunks;
    while (chunks->count) window_unmap(device, chunks->items[chunks->count - 1].range.begin);
    LIST_FREE(*chunks);
  }
  unreserve_all(size);
  size = 0;
}

byte_range window_first(void) {
  return (byte_range){windows[0].base, windows[0].base + size};
}
uint64_t window_shift(int device) {
  return windows[device].base - windows[0].base;
}
const chunk_list *window_chunks(int device) {
  return &windows[device].chunks;
}
uint64_t window_room(int device) {
  return devices.capacity[device] - lesser(windows[device].mapped, devices.capacity[device]);
}
uint64_t window_peak(int device) {
  return windows[device].peak;
}
uint64_t windows_epoch(void) {
  return epoch;
}

size_t window_chunk_from(int device, uint64_t address) {
  const chunk_list *chunks = &windows[device].chunks;
  size_t low = 0, high = chunks->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (chunks->items[middle].range.end <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

uint64_t window_stamp(int device, byte_range range, uint64_t claim) {
  chunk_list *chunks = &windows[device].chunks;
  uint64_t missing = range.end - range.begin;
  for (size_t i = window_chunk_from(device, range.begin);
       i < chunks->count && chunks->items[i].range.begin < range.end; i++) {
    chunk *c = &chunks->items[i];
    c->claimed = greater(c->claimed, claim);
    missing -= lesser(c->range.end, range.end) - greater(c->range.begin, range.begin);
  }
  return missing;
}

uint64_t window_mapped_until(int device, byte_range range) {
  const chunk_list *chunks = &windows[device].chunks;
  uint64_t at = range.begin;
  for (size_t i = window_chunk_from(device, at);
       at < range.end && i < chunks->count && chunks->items[i].range.begin <= at; i++)
    at = chunks->items[i].range.end;
  return lesser(at, range.end);
}

// Mapping costs the same at any size, but a chunk can only be given up whole.
static uint64_t largest_chunk(int device) {
  return greater(DEVICE_GRANULE,
                 round_down(lesser(GIB, devices.capacity[device] / 32), DEVICE_GRANULE));
}

bool window_hole(int device, byte_range range, byte_range *hole) {
  const chunk_list *chunks = &windows[device].chunks;
  uint64_t end = round_up(range.end, DEVICE_GRANULE);
  uint64_t at =
      window_mapped_until(device, (byte_range){round_down(range.begin, DEVICE_GRANULE), end});
  size_t i = window_chunk_from(device, at);
  if (i < chunks->count) end = lesser(end, chunks->items[i].range.begin);
  *hole = (byte_range){at, lesser(end, at + largest_chunk(device))};
  return at < end;
}

cudaError_t window_map(int device, byte_range hole, uint64_t claim) {
  chunk_list *chunks = &windows[device].chunks;
  uint64_t bytes = hole.end - hole.begin;
  size_t index = window_chunk_from(device, hole.begin);
  TRY(allocated(LIST_INSERT(*chunks, index, (chunk){hole, claim})));
  cudaError_t status = backend->map(device, hole.begin + window_shift(device), bytes);
  if (status != cudaSuccess) {
    LIST_REMOVE(*chunks, index);
    return status;
  }
  windows[device].mapped += bytes;
  windows[device].peak = greater(windows[device].peak, windows[device].mapped);
  return cudaSuccess;
}

void window_unmap(int device, uint64_t address) {
  chunk_list *chunks = &windows[device].chunks;
  size_t index = window_chunk_from(device, address);
  uint64_t bytes = chunks->items[index].range.end - address;
  backend->unmap(device, address + window_shift(device), bytes);
  LIST_REMOVE(*chunks, index);
  windows[device].mapped -= bytes;
  epoch++;
}
