#include "runtime/device/native/native.h"

#include <sys/mman.h>
#include <unistd.h>

static device_backend checked; // the entries of cpu/

// A grid's strides would miss the address cache at every step.
static cudaError_t map(int device, uint64_t address, uint64_t size) {
  TRY(checked.map(device, address, size));
  madvise((void *)address, size, MADV_HUGEPAGE);
  return cudaSuccess;
}

static void close_backend(void) {
  checked.close();
  blocks_close();
  teams_close();
}

cudaError_t native_open(int count, int rank, int ranks) {
  static device_backend entries;
  cpu_set_t shares[MAX_DEVICES];
  TRY(cpu_open(count, &native_engine));
  cores_divide(count, rank, ranks, shares);
  teams_open(count, shares);
  entries = checked = *backend;
  entries.audit = NULL;
  entries.map = map;
  entries.close = close_backend;
  backend = &entries;

  uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() / (uint64_t)count;
  int cores = team_size(0);
  devices.multiprocessors = (int)greater((uint64_t)cores, INTERPRETER_MULTIPROCESSORS);
  devices.first_memory = memory;
  devices.speeds.instructions_per_second = 5e10 * cores;
  devices.speeds.memory_bytes_per_second = 1e10 * cores;
  for (int device = 0; device < count; device++) {
    devices.capacity[device] = memory;
    devices.paces[device] = (float)team_size(device) / (float)cores;
  }
  return cudaSuccess;
}
