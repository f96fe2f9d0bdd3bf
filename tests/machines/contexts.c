// The driver's devices, contexts and peers.
#include "tests/machines/machine.h"

#include <stdio.h>

#define OF_GPU(name, ordinal)                                                                      \
  played_gpu *(name) = gpu_of(ordinal);                                                            \
  if (!(name)) return CUDA_ERROR_INVALID_DEVICE

#define CONTEXT_BYTES (512 * MIB)

_Thread_local CUcontext current;

CUresult cuInit(unsigned flags) {
  return flags ? CUDA_ERROR_INVALID_VALUE : visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version) {
  *version = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  *count = visible_count;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  OF_GPU(gpu, ordinal);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  OF_GPU(gpu, device);
  snprintf(name, (size_t)size, "Made-up GPU %d", gpu->index);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device) {
  OF_GPU(gpu, device);
  snprintf(text, (size_t)size, "0000:%02x:00.0", gpu->index);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  OF_GPU(gpu, device);
  *bytes = (size_t)gpu->memory * MIB;
  return CUDA_SUCCESS;
}

// The clocks give about the interpreter's speed.
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  OF_GPU(gpu, device);
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = gpu->sm / 10; break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = gpu->sm % 10; break;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = gpu->size; break;
  case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: *value = 1300; break;
  case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: *value = 80000 * gpu->size; break;
  case CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT: *value = gpu->watchdog; break;
  case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: *value = !gpu->no_faults; break;
  case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: *value = 1; break;
  case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED: *value = !gpu->no_rdma; break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_MODE:
    *value = gpu->prohibited  ? CU_COMPUTEMODE_PROHIBITED
             : gpu->exclusive ? CU_COMPUTEMODE_EXCLUSIVE_PROCESS
                              : CU_COMPUTEMODE_DEFAULT;
    break;
  default: return (CUresult)cpu_attribute(value, (enum cudaDeviceAttr)attribute, device);
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
  OF_GPU(one, device);
  OF_GPU(other, peer);
  *can = can_be_peers(one, other);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetP2PAttribute(int *value, CUdevice_P2PAttribute attribute, CUdevice device,
                                 CUdevice peer) {
  OF_GPU(one, device);
  OF_GPU(other, peer);
  if (one == other) return CUDA_ERROR_INVALID_DEVICE;
  *value = can_be_peers(one, other) &&
           (attribute != CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED || one->nvlink);
  return CUDA_SUCCESS;
}

static uint64_t free_bytes(const played_gpu *gpu) {
  return (uint64_t)(gpu->memory - gpu->used) * MIB - gpu->allocated;
}

static CUresult make_context(played_gpu *gpu, CUcontext *out) {
  if (gpu->prohibited || (gpu->exclusive && (gpu->busy || gpu->contexts)))
    return CUDA_ERROR_DEVICE_UNAVAILABLE;
  if (gpu->broken) return CUDA_ERROR_ECC_UNCORRECTABLE;
  if (free_bytes(gpu) < CONTEXT_BYTES) return CUDA_ERROR_OUT_OF_MEMORY;
  CUcontext made = *out = new_zeroed(sizeof *made), callers = current;
  *made = (struct CUctx_st){gpu, .limits = {1024, MIB, 8 * MIB}};
  gpu->allocated += CONTEXT_BYTES;
  gpu->contexts++;
  note("start", gpu, ", \"flags\": %u", gpu->primary_flags);
  current = made;
  CUresult result = cuStreamCreateWithPriority(&made->null_stream, 0, 0);
  current = callers;
  return result;
}

CUresult drain_context(CUcontext context) {
  REQUIRE(!context->is_stuck, CUDA_ERROR_UNKNOWN, "this would never return");
  CUresult result = CUDA_SUCCESS;
  for (size_t i = 0;; i++) {
    lock_machine();
    CUstream each = i < context->streams.count ? context->streams.items[i] : NULL;
    unlock_machine(NULL);
    if (!each) return result;
    result = cuStreamSynchronize(each);
  }
}

CUresult cuCtxDestroy(CUcontext context) {
  if (drain_context(context) == CUDA_ERROR_UNKNOWN) return CUDA_ERROR_UNKNOWN;
  LOCKED;
  context->is_gone = true;
  context->gpu->allocated -= CONTEXT_BYTES;
  context->gpu->contexts--;
  if (context->gpu->primary == context) context->gpu->primary = NULL;
  if (current == context) current = NULL;
  note("stop", context->gpu, "%s", "");
  return CUDA_SUCCESS;
}

#undef cuCtxCreate
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) {
  LOCKED;
  OF_GPU(gpu, device);
  (void)flags;
  TRY_CU(make_context(gpu, context));
  current = *context;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  LOCKED;
  OF_GPU(gpu, device);
  if (!gpu->primary) TRY_CU(make_context(gpu, &gpu->primary));
  gpu->retains++;
  *context = gpu->primary;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  OF_GPU(gpu, device);
  REQUIRE(gpu->retains, CUDA_ERROR_INVALID_CONTEXT, "the context has not been retained");
  return --gpu->retains || !gpu->primary ? CUDA_SUCCESS : cuCtxDestroy(gpu->primary);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active) {
  OF_GPU(gpu, device);
  *flags = gpu->primary_flags;
  *is_active = gpu->primary != NULL;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  OF_GPU(gpu, device);
  gpu->primary_flags = flags;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = current;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
  REQUIRE(current, CUDA_ERROR_INVALID_CONTEXT, "no context is current");
  return drain_context(current);
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
  IN_A_CONTEXT;
  if (limit >= CU_LIMIT_MAX) return CUDA_ERROR_UNSUPPORTED_LIMIT;
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE && value > free_bytes(current->gpu))
    return CUDA_ERROR_OUT_OF_MEMORY;
  current->limits[limit] = value;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCacheConfig(CUfunc_cache cache) {
  IN_A_CONTEXT;
  current->cache = cache;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t *available, size_t *total) {
  IN_A_CONTEXT;
  *available = free_bytes(current->gpu);
  return cuDeviceTotalMem(total, ordinal_of(current->gpu));
}

bool context_has_peer(CUcontext context, CUcontext peer) {
  LIST_EACH (each, context->peers) {
    if (*each == peer) return true;
  }
  return false;
}

// Without NVSwitch, a GPU has at most eight peers.
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  enum { MOST_PEERS = 8 };
  IN_A_CONTEXT;
  REQUIRE(peer && !flags, CUDA_ERROR_INVALID_VALUE, "the peer or the flags are wrong");
  if (!can_be_peers(current->gpu, peer->gpu)) return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
  if (context_has_peer(current, peer)) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
  if (!current->gpu->nvlink && current->peers.count == MOST_PEERS) return CUDA_ERROR_TOO_MANY_PEERS;
  if (!current->peers.items) // kernels read it meanwhile, so it must never move
    current->peers.items = new_zeroed(MAX_DEVICES * sizeof(CUcontext));
  current->peers.items[current->peers.count] = peer;
  current->peers.count++;
  return CUDA_SUCCESS;
}
