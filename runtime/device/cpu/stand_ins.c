// What CPU devices answer in CUDA's place.
#include "runtime/device/cpu/cpu.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { PAGE = 4096, LIMITS = cudaLimitPersistingL2CacheSize + 1 };
static const char bus_id[] = "0000:00:00.0";
static size_t limits[LIMITS];

static cudaError_t get_properties(struct cudaDeviceProp *out, int ordinal) {
  (void)ordinal;
  cpu_properties(out);
  return cudaSuccess;
}

static cudaError_t get_bus_id(char *text, int size, int ordinal) {
  (void)ordinal;
  snprintf(text, (size_t)size, "%s", bus_id);
  return cudaSuccess;
}

static cudaError_t find_bus_id(int *ordinal, const char *text) {
  *ordinal = 0;
  return strcmp(text, bus_id) == 0 ? cudaSuccess : cudaErrorInvalidDevice;
}

void cpu_reset_limits(void) {
  static const size_t defaults[LIMITS] = {[cudaLimitStackSize] = KIB,
                                          [cudaLimitPrintfFifoSize] = MIB,
                                          [cudaLimitMallocHeapSize] = 8 * MIB,
                                          [cudaLimitDevRuntimePendingLaunchCount] = 2048,
                                          [cudaLimitMaxL2FetchGranularity] = 64};
  memcpy(limits, defaults, sizeof limits);
}

static cudaError_t set_limit(enum cudaLimit limit, size_t value) {
  TRY(valid((unsigned)limit < LIMITS));
  limits[limit] = value;
  return cudaSuccess;
}

static cudaError_t get_limit(size_t *value, enum cudaLimit limit) {
  TRY(valid(value && (unsigned)limit < LIMITS));
  *value = limits[limit];
  return cudaSuccess;
}

// The page before a block holds its size.
static cudaError_t allocate(void **out, size_t size, unsigned flags) {
  (void)flags;
  size = lesser(size, SIZE_MAX / 2) + PAGE;
  size_t *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  TRY(allocated(start != MAP_FAILED));
  *start = size;
  *out = (char *)start + PAGE;
  return cudaSuccess;
}

static cudaError_t release(void *block) {
  size_t *start = (void *)((char *)block - PAGE);
  return valid(munmap(start, *start) == 0);
}

static cudaError_t get_attributes(struct cudaFuncAttributes *out, const void *function) {
  const stand_in_kernel *k = function;
  interpreter_needs needs = interpreter_kernel_needs(k->code);
  TRY(valid(out));
  *out = (struct cudaFuncAttributes){
      .sharedSizeBytes = needs.static_shared_bytes,
      .localSizeBytes = needs.local_bytes,
      .maxThreadsPerBlock = (int)k->limits.max_threads,
      .numRegs = 32, // so few that they never limit occupancy
      .ptxVersion = ptx_architecture(k->program),
      .binaryVersion = 90,
      .maxDynamicSharedSizeBytes = (int)k->limits.max_dynamic_shared_bytes,
      .preferredShmemCarveout = cudaSharedmemCarveoutDefault,
  };
  return cudaSuccess;
}

static cudaError_t occupancy(int *blocks, const void *function, int threads, size_t shared,
                             unsigned flags) {
  struct cudaDeviceProp device;
  struct cudaFuncAttributes attributes;
  (void)flags;
  TRY(valid(blocks && threads > 0));
  get_attributes(&attributes, function);
  cpu_properties(&device);
  *blocks = 0;
  if (threads > attributes.maxThreadsPerBlock ||
      shared > (size_t)attributes.maxDynamicSharedSizeBytes)
    return cudaSuccess;
  shared += attributes.sharedSizeBytes + device.reservedSharedMemPerBlock;
  uint64_t by_threads = device.maxThreadsPerMultiProcessor / round_up(threads, device.warpSize);
  uint64_t by_memory = device.sharedMemPerMultiprocessor / shared;
  *blocks = (int)lesser(device.maxBlocksPerMultiProcessor, lesser(by_threads, by_memory));
  return cudaSuccess;
}

static cudaError_t available_shared(size_t *shared, const void *function, int blocks, int threads) {
  struct cudaDeviceProp device;
  struct cudaFuncAttributes attributes;
  int most;
  TRY(occupancy(&most, function, threads, 0, 0));
  TRY(valid(shared && blocks > 0 && blocks <= most));
  get_attributes(&attributes, function);
  cpu_properties(&device);
  size_t fixed = attributes.sharedSizeBytes + device.reservedSharedMemPerBlock;
  *shared = lesser(device.sharedMemPerMultiprocessor / blocks - fixed,
                   attributes.maxDynamicSharedSizeBytes);
  return cudaSuccess;
}

// In the order of STAND_INS.
const cuda_stand_ins cpu_stand_ins = {
    get_properties, cpu_attribute, get_bus_id, find_bus_id,    set_limit, get_limit,       allocate,
    allocate,       release,       release,    get_attributes, occupancy, available_shared};
