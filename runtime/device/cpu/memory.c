// The memory of CPU devices, and their copies and fills.
#include "runtime/base/settings.h"
#include "runtime/device/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

// For each reserved address, who has mapped it: 1 + a device, or UNMAPPED.
static bytemap owners;
enum { UNMAPPED = MAX_DEVICES + 1 };

static void *remap(uint64_t address, uint64_t size, int protection) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
  return mmap((void *)address, size, protection, flags, -1, 0);
}

static bool set_owner(uint64_t address, uint64_t size, uint64_t owner) {
  return bytemap_set(&owners, (byte_range){address, address + size}, owner);
}

static void unreserve(int device, uint64_t address, uint64_t size) {
  (void)device;
  munmap((void *)address, size);
  set_owner(address, size, 0);
}

static cudaError_t reserve(int device, uint64_t size, uint64_t *address) {
  char *start = remap(0, size + DEVICE_GRANULE, PROT_NONE);
  TRY(allocated(start != MAP_FAILED));
  *address = round_up((uintptr_t)start, DEVICE_GRANULE);
  uint64_t before = *address - (uintptr_t)start;
  if (before) munmap(start, before);
  munmap(start + before + size, DEVICE_GRANULE - before);
  if (set_owner(*address, size, UNMAPPED)) return cudaSuccess;
  unreserve(device, *address, size);
  return cudaErrorMemoryAllocation;
}

static cudaError_t map(int device, uint64_t address, uint64_t size) {
  return allocated(remap(address, size, PROT_READ | PROT_WRITE) != MAP_FAILED &&
                   set_owner(address, size, 1 + (uint64_t)device));
}

static void unmap(int device, uint64_t address, uint64_t size) {
  (void)device;
  remap(address, size, PROT_NONE);
  set_owner(address, size, UNMAPPED);
}

static cudaError_t pin(uint64_t size, void **out) {
  *out = malloc(size);
  return allocated(*out);
}

static void unpin(void *memory) {
  free(memory);
}

static bool are_peers(int to, int from, bool may_test) {
  (void)to, (void)from, (void)may_test;
  return settings.peer;
}

static bool can_reach(int device, int other, bool may_test) {
  return other == HOST || other == device || are_peers(device, other, may_test);
}

// Outside the windows lie the host's memory and module variables, which are not checked here.
static bool belongs_there(device_place place, uint64_t width, uint64_t rows) {
  uint64_t end = place.address + (rows - 1) * place.pitch + width;
  byte_range run;
  if (!bytemap_at(&owners, place.address, &run)) return true;
  for (uint64_t at = place.address; at < end; at = run.end)
    if (place.device == HOST || bytemap_at(&owners, at, &run) != 1 + (uint64_t)place.device)
      return false;
  return true;
}

static cudaError_t run_copy(void *data) {
  const device_copy *c = data;
  for (uint64_t row = 0; row < c->rows; row++)
    memmove((void *)(c->to.address + row * c->to.pitch),
            (const void *)(c->from.address + row * c->from.pitch), c->width);
  return cudaSuccess;
}

static cudaError_t check_copy(int device, const device_copy *c) {
  int to = c->to.device, from = c->from.device;
  if (to != device && from != device && (to != HOST || from != HOST))
    return cpu_refuse("a copy is in another device's queue");
  if (to != HOST && from != HOST && to != from && !settings.peer)
    return cpu_refuse("a copy is between devices that are not peers");
  if (!belongs_there(c->to, c->width, c->rows) || !belongs_there(c->from, c->width, c->rows))
    return cpu_refuse("a copy touches memory that its device has not mapped");
  return cudaSuccess;
}

static cudaError_t copy(device_queue *queue, const device_copy *c) {
  TRY(check_copy(cpu_queue_device(queue), c));
  device_copy *task = malloc(sizeof *task + (c->borrowed ? c->width * c->rows : 0));
  TRY(allocated(task));
  *task = *c;
  if (c->borrowed) {
    task->from = (device_place){HOST, (uintptr_t)(task + 1), c->width};
    run_copy(&(device_copy){task->from, c->from, c->width, c->rows, false});
  }
  return cpu_enqueue(queue, run_copy, free, task);
}

typedef struct {
  byte_rect addresses;
  uint8_t value;
} fill_task;

static cudaError_t run_fill(void *data) {
  const fill_task *task = data;
  byte_rect r = task->addresses;
  for (uint64_t row = 0; row < r.rows; row++)
    memset((void *)(r.offset + row * r.pitch), task->value, r.width);
  return cudaSuccess;
}

static cudaError_t fill(device_queue *queue, byte_rect r, uint8_t value) {
  if (!belongs_there((device_place){cpu_queue_device(queue), r.offset, r.pitch}, r.width, r.rows))
    return cpu_refuse("a fill touches memory that its device has not mapped");
  fill_task *task = malloc(sizeof *task);
  TRY(allocated(task));
  *task = (fill_task){r, value};
  return cpu_enqueue(queue, run_fill, free, task);
}

void cpu_add_memory(device_backend *entries) {
  SET_MEMORY_ENTRIES(entries);
  entries->are_peers = are_peers;
  entries->can_reach = can_reach;
  entries->copy = copy;
  entries->fill = fill;
}
