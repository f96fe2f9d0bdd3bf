// Windows through CUDA's virtual memory calls, and which pairs of devices may copy directly.
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/cuda.h"

#include <string.h>

static uint64_t tested[MAX_DEVICES], working[MAX_DEVICES]; // for each destination, sets of sources

static bool grant_refused;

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

static bool has_peer_access(CUdevice visitor, CUdevice owner) {
  int can = 0;
  return visitor == owner ||
         (driver.cuDeviceCanAccessPeer(&can, visitor, owner) == CUDA_SUCCESS && can);
}

static cudaError_t grant(CUdevice gpu, uint64_t address, uint64_t size) {
  CUmemAccessDesc access = {.location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu},
                            .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  return cuda_status(driver.cuMemSetAccess(address, size, &access, 1));
}

// cuCtxEnablePeerAccess does not cover mapped memory: each mapping names the GPUs that may use it.
// Where that is refused, the driver's peer copies still work, through the host.
static void grant_to_peers(CUdevice owner, uint64_t address, uint64_t size) {
  for (int device = 0; settings.peer && device < devices.count; device++)
    if (!devices.machine[device] && cuda_gpu(device) != owner &&
        has_peer_access(cuda_gpu(device), owner))
      grant_refused |= grant(cuda_gpu(device), address, size) != cudaSuccess;
}

static cudaError_t map(int device, uint64_t address, uint64_t size) {
  CUmemAllocationProp kind = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, cuda_gpu(device)}};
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

static cudaError_t copy_and_wait(int device, device_place to, device_place from, uint64_t size) {
  device_queue *queue;
  TRY(devices.backend->queue_new(device, 0, &queue));
  cudaError_t status = devices.backend->copy(queue, &(device_copy){to, from, size, 1, false});
  cuda_settle(device);
  if (status == cudaSuccess) status = cuda_status(driver.cuStreamSynchronize(queue->stream));
  devices.backend->queue_free(queue);
  return status;
}

// Some machines report success for peer copies that corrupt the data.
static bool pattern_arrives(device_place to, device_place from) {
  enum { WORDS = 16384 };
  static uint32_t sent[WORDS], received[WORDS];
  static uint32_t next = 1;
  for (int i = 0; i < WORDS; i++) sent[i] = next = next * 1664525 + 1013904223;
  device_place out = {HOST, (uintptr_t)sent, 0}, back = {HOST, (uintptr_t)received, 0};
  return copy_and_wait(from.device, from, out, sizeof sent) == cudaSuccess &&
         copy_and_wait(to.device, to, from, sizeof sent) == cudaSuccess &&
         copy_and_wait(to.device, back, to, sizeof sent) == cudaSuccess &&
         memcmp(sent, received, sizeof sent) == 0;
}

static bool test_pair(int to, int from) {

  uint64_t first, size = DEVICE_GRANULE;
  if (reserve(to, 2 * size, &first) != cudaSuccess) return false;
  bool works = false;
  if (map(to, first, size) == cudaSuccess) {
    if (map(from, first + size, size) == cudaSuccess) {
      works = pattern_arrives((device_place){to, first, 0}, (device_place){from, first + size, 0});

      if (!works)
        notice("a test copy from device %d to device %d failed, so data goes through the host",
               from, to);
      unmap(from, first + size, size);
    }
    unmap(to, first, size);
  }
  unreserve(to, first, 2 * size);
  return works;
}

static bool are_peers(int to, int from) {
  if (!settings.peer || devices.share_variables) return settings.peer;
  if (!(tested[to] & set_of(from)) && has_peer_access(cuda_gpu(to), cuda_gpu(from)) &&
      test_pair(to, from))
    working[to] |= set_of(from);
  tested[to] |= set_of(from);
  return working[to] & set_of(from);
}

static bool can_reach(int device, int other) {

  return other == HOST || other == device || (are_peers(device, other) && !grant_refused);
}

void cuda_forget_peers(void) {
  grant_refused = false;
  memset(tested, 0, sizeof tested);
  memset(working, 0, sizeof working);
}

void cuda_add_memory(device_backend *backend) {
  backend->reserve = reserve;
  backend->unreserve = unreserve;
  backend->map = map;
  backend->unmap = unmap;
  backend->pin = pin;
  backend->unpin = unpin;
  backend->are_peers = are_peers;
  backend->can_reach = can_reach;
}
