// Windows through CUDA's virtual memory calls, and the places of managed memory.
#include "runtime/base/settings.h"
#include "runtime/base/table.h"
#include "runtime/device/cuda/cuda.h"

#include <string.h>

static table mappings[MAX_DEVICES]; // their sizes, by address
static uint64_t visitors[MAX_DEVICES];

static cudaError_t reserve(int device, uint64_t size, uint64_t *address) {
  (void)device; // all GPUs share one address space
  CUdeviceptr reserved;
  TRY(cuda_enter(0));
  TRY_DRIVER(cuMemAddressReserve(&reserved, size, DEVICE_GRANULE, 0, 0));
  *address = reserved;
  return cudaSuccess;
}

static void unreserve(int device, uint64_t address, uint64_t size) {
  (void)device;
  driver.cuMemAddressFree(address, size);
}

static cudaError_t grant(CUdevice gpu, uint64_t address, uint64_t size) {
  CUmemAccessDesc access = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu},
                            .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return cuda_status(driver.cuMemSetAccess(address, size, &access, 1));
}

// cuCtxEnablePeerAccess does not cover mapped memory: each mapping names the GPUs that may use it.
bool cuda_grant(int visitor, int owner) {
  for (size_t i = 0; i < mappings[owner].capacity; i++) {
    const table_slot *each = &mappings[owner].slots[i];
    if (each->value && grant(cuda_gpu(visitor), each->key.number, (uintptr_t)each->value))
      return false;
  }
  visitors[owner] |= set_of(visitor);
  return true;
}

static void grant_to_visitors(int owner, uint64_t address, uint64_t size) {
  EACH_DEVICE (visitor, visitors[owner]) {
    if (grant(cuda_gpu(visitor), address, size) == cudaSuccess) continue;
    visitors[owner] &= ~set_of(visitor);
    cuda_part_peers(visitor, owner);
  }
}

void cuda_forget_grants(void) {
  for (int device = 0; device < MAX_DEVICES; device++) table_clear(&mappings[device], NULL);
  memset(visitors, 0, sizeof visitors);
}

bool cuda_can_share_with_networks(CUdevice gpu) {
  return gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
}

static CUmemAllocationProp memory_on(CUdevice gpu) {
  return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                               .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu}};
}

bool cuda_can_map(CUdevice gpu) {
  CUmemAllocationProp kind = memory_on(gpu);
  size_t granule = DEVICE_GRANULE;
  return driver.cuMemGetAllocationGranularity(&granule, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM) ==
             CUDA_SUCCESS &&
         DEVICE_GRANULE % granule == 0;
}

static cudaError_t map(int device, uint64_t address, uint64_t size) {
  CUmemAllocationProp kind = memory_on(cuda_gpu(device));
  CUmemGenericAllocationHandle memory;
  kind.allocFlags.gpuDirectRDMACapable =
      settings.cluster && cuda_can_share_with_networks(cuda_gpu(device));
  TRY(cuda_enter(device));
  TRY_DRIVER(cuMemCreate(&memory, size, &kind, 0));
  cudaError_t status = cuda_status(driver.cuMemMap(address, size, 0, memory, 0));
  driver.cuMemRelease(memory); // the mapping keeps it
  TRY(status);
  status = grant(cuda_gpu(device), address, size);
  if (status == cudaSuccess)
    status = allocated(table_put(&mappings[device], address, (void *)size));
  if (status == cudaSuccess)
    grant_to_visitors(device, address, size);
  else
    driver.cuMemUnmap(address, size);
  return status;
}

static void unmap(int device, uint64_t address, uint64_t size) {
  table_take(&mappings[device], address);
  if (cuda_enter(device) == cudaSuccess) driver.cuMemUnmap(address, size);
}

static cudaError_t pin(uint64_t size, void **out) {
  TRY(cuda_enter(0));
  return cuda_status(
      driver.cuMemHostAlloc(out, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
}

static void unpin(void *memory) {
  if (cuda_enter(0) == cudaSuccess) driver.cuMemFreeHost(memory);
}

// With a preferred location, a peer that faults on a page maps it instead of taking it.
static cudaError_t place_pages(device_queue *queue, byte_range addresses, bool is_shared) {
  CUmemLocation here = {CU_MEM_LOCATION_TYPE_DEVICE, cuda_gpu(queue->device)};
  size_t size = addresses.end - addresses.begin;
  TRY(cuda_enter(queue->device));
  TRY_DRIVER(cuMemAdvise_v2(
      addresses.begin, size,
      is_shared ? CU_MEM_ADVISE_SET_READ_MOSTLY : CU_MEM_ADVISE_UNSET_READ_MOSTLY, here));
  if (!is_shared)
    TRY_DRIVER(cuMemAdvise_v2(addresses.begin, size, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, here));
  return cuda_status(driver.cuMemPrefetchAsync_v2(addresses.begin, size, here, 0, queue->stream));
}

void cuda_add_memory(device_backend *entries) {
  entries->place_pages = place_pages;
  SET_MEMORY_ENTRIES(entries);
}
