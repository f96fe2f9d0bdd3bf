// The one device that the program sees. It describes itself as the first device would, and answers
// to every ordinal below their number.
#include "runtime/api/wrap.h"

#include "runtime/api/capture.h"
#include "runtime/base/settings.h"

static _Thread_local int current_ordinal;

HANDLE_QUERY(cudaGetDeviceCount, (int *, count)) {
  TRY(valid(count));
  *count = 1;
  return cudaSuccess;
}

HANDLE_QUERY(cudaSetDevice, (int, ordinal)) {
  TRY(mode_check_ordinal(ordinal));
  current_ordinal = ordinal;
  mode_choose_gpu(ordinal);
  return CUDA_IF_GPU(cudaSetDevice, mode_gpu());
}

HANDLE_QUERY(cudaGetDevice, (int *, ordinal)) {
  TRY(valid(ordinal));
  *ordinal = 0; // never an alias: CUB refuses one that is not below the count
  return cudaSuccess;
}

HANDLE_QUERY(cudaInitDevice, (int, ordinal), (unsigned, device_flags), (unsigned, flags)) {
  TRY(mode_check_ordinal(ordinal));
  return CUDA_IF_GPU(cudaInitDevice, mode_gpu(), device_flags, flags);
}

HANDLE_QUERY(cudaSetValidDevices, (int *, ordinals), (int, count)) {
  TRY(valid(count == 0 || (count > 0 && ordinals)));
  for (int i = 0; i < count; i++) TRY(mode_check_ordinal(ordinals[i]));
  return cudaSuccess;
}

HANDLE_QUERY(cudaChooseDevice, (int *, ordinal), (const struct cudaDeviceProp *, wanted)) {
  TRY(valid(ordinal && wanted));
  *ordinal = 0;
  return cudaSuccess;
}

// Programs size their data by this, and a kernel that cannot be split must hold it on one device.
static uint64_t shown_total(void) {
  return settings.shows_all_memory ? machine_capacity(&devices) : devices.first_memory;
}

static uint64_t shown_free(void) {
  uint64_t capacity = settings.shows_all_memory ? machine_capacity(&devices) : devices.capacity[0];
  return capacity - lesser(devices.in_use, capacity);
}

HANDLE_QUERY(cudaGetDeviceProperties, (struct cudaDeviceProp *, properties), (int, ordinal)) {
  TRY(valid(properties));
  TRY(mode_check_ordinal(ordinal));
  if (settings.memory || settings.shows_all_memory) mode_commit();
  TRY(CUDA_OR_STAND_IN(cudaGetDeviceProperties, properties, mode_gpu()));
  if (mode_is_direct() || mode_is_pending()) return cudaSuccess;
  properties->totalGlobalMem = shown_total();
  properties->multiProcessorCount = devices.multiprocessors;
  return cudaSuccess;
}

HANDLE_QUERY(cudaDeviceGetAttribute, (int *, value), (enum cudaDeviceAttr, attribute),
             (int, ordinal)) {
  TRY(valid(value));
  TRY(mode_check_ordinal(ordinal));
  if (attribute == cudaDevAttrMultiProcessorCount && !mode_is_direct() && !mode_is_pending()) {
    *value = devices.multiprocessors;
    return cudaSuccess;
  }
  return CUDA_OR_STAND_IN(cudaDeviceGetAttribute, value, attribute, mode_gpu());
}

HANDLE(cudaMemGetInfo, (size_t *, available), (size_t *, total)) {
  if (available) *available = shown_free();
  if (total) *total = shown_total();
  return cudaSuccess;
}

HANDLE_QUERY(cudaDeviceGetPCIBusId, (char *, text), (int, size), (int, ordinal)) {
  TRY(valid(text && size > 0));
  TRY(mode_check_ordinal(ordinal));
  return CUDA_OR_STAND_IN(cudaDeviceGetPCIBusId, text, size, mode_gpu());
}

HANDLE_QUERY(cudaDeviceGetByPCIBusId, (int *, ordinal), (const char *, text)) {
  TRY(valid(ordinal && text));
  TRY(CUDA_OR_STAND_IN(cudaDeviceGetByPCIBusId, ordinal, text));
  *ordinal = 0;
  return cudaSuccess;
}

HANDLE_QUERY(cudaDriverGetVersion, (int *, version)) {
  TRY(valid(version));
  *version = CUDART_VERSION;
  return CUDA_IF_GPU(cudaDriverGetVersion, version);
}

// Two aliases of the device reach each other's memory, and none is its own peer.
static cudaError_t check_peers(int ordinal, int peer) {
  TRY(mode_check_ordinal(ordinal));
  TRY(mode_check_ordinal(peer));
  return ordinal == peer ? cudaErrorInvalidDevice : cudaSuccess;
}

HANDLE_QUERY(cudaDeviceCanAccessPeer, (int *, can), (int, ordinal), (int, peer)) {
  TRY(valid(can));
  TRY(ordinal == peer ? mode_check_ordinal(ordinal) : check_peers(ordinal, peer));
  *can = ordinal != peer;
  return cudaSuccess;
}

HANDLE_QUERY(cudaDeviceEnablePeerAccess, (int, peer), (unsigned, flags)) {
  TRY(valid(flags == 0));
  return peer == current_ordinal ? cudaErrorPeerAccessUnsupported : mode_check_ordinal(peer);
}

HANDLE_QUERY(cudaDeviceDisablePeerAccess, (int, peer)) {
  return check_peers(current_ordinal, peer);
}

HANDLE_QUERY(cudaDeviceGetP2PAttribute, (int *, value), (enum cudaDeviceP2PAttr, attribute),
             (int, ordinal), (int, peer)) {
  TRY(valid(value));
  TRY(check_peers(ordinal, peer));
  *value = attribute != cudaDevP2PAttrPerformanceRank;
  return cudaSuccess;
}

HANDLE(cudaDeviceSynchronize, (void, )) {
  TRY(captures_allow_device_wait());
  return queues_finish(BLOCK_UNLOCKED);
}

// CUDA's runtime keeps each GPU that the program's code was loaded on.
static cudaError_t reset(void) {
  TRY(call_is_nested() ? cudaErrorCudartUnloading : mode_failure());
  uint64_t others = 0;
  for (int device = 1; device < devices.admitted; device++)
    if (devices.ordinals[device] != mode_gpu()) others |= set_of(devices.ordinals[device]);
  mode_close();
  EACH_DEVICE (gpu, others) {
    TRY(CUDA(cudaSetDevice, gpu));
    TRY(CUDA(cudaDeviceReset, ));
  }
  if (others) TRY(CUDA(cudaSetDevice, mode_gpu()));
  TRY(CUDA_IF_GPU(cudaDeviceReset, ));
  mode_await_choice();
  return cudaSuccess;
}

// Not HANDLE, which would open the devices only to close them.
EXPORTED cudaError_t __wrap_cudaDeviceReset(void) {
  if (!call_begin(ONLY_ASKS)) call_claim(0);
  return call_end(reset());
}
