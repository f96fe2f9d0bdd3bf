// Windows through CUDA's virtual memory calls.
#include "runtime/base/settings.h"
#include "runtime/device/cuda/cuda.h"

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
static void grant_to_peers(CUdevice owner, uint64_t address, uint64_t size) {
  for (int device = 0; settings.peer && device < devices.count; device++)
    if (!devices.node[device] && cuda_gpu(device) != owner &&
        cuda_has_peer_access(cuda_gpu(device), owner) &&
        grant(cuda_gpu(device), address, size) != cudaSuccess)
      cuda_distrust_peers();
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
  TRY(cuda_enter(device));
  TRY_DRIVER(cuMemCreate(&memory, size, &kind, 0));
  cudaError_t status = cuda_status(driver.cuMemMap(address, size, 0, memory, 0));
  driver.cuMemRelease(memory); // the mapping keeps it
  TRY(status);
  status = grant(cuda_gpu(device), address, size);
  if (status == cudaSuccess)
    grant_to_peers(cuda_gpu(device), address, size);
  else
    driver.cuMemUnmap(address, size);
  return status;
}

static void unmap(int device, uint64_t address, uint64_t size) {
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

void cuda_add_memory(device_backend *entries) {
  SET_MEMORY_ENTRIES(entries);
}
