// Chooses the back end.
#include "runtime/device/device.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/backends.h"

#include <stdlib.h>

device_set devices;

enum { CPU_DEVICES_WITHOUT_A_GPU = 4 };

static cudaError_t open_gpus(void) {
  // Streams beyond the driver's 8 connections wait for one another, and lanes need more.
  if (settings.kind == DEVICES_LANES) setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", false);
  cudaError_t status = cuda_load_driver();
  if (status == cudaSuccess) {
    cluster_share_gpus();
    status = cuda_open();
  }
  if (status == cudaErrorNoDevice && settings.kind == DEVICES_ALL) {
    static bool told;
    if (!told)
      notice("no GPU was found, so the program runs on %d CPU devices", CPU_DEVICES_WITHOUT_A_GPU);
    told = true;
    return cpu_open(CPU_DEVICES_WITHOUT_A_GPU);
  }
  if (status == cudaErrorNoDevice)
    notice("MGPU_DEVICES asks for a GPU, but none was found");
  else if (status == cudaErrorInsufficientDriver)
    notice("the NVIDIA driver is older than the CUDA toolkit that cu2mgpu was built with");
  else if (status != cudaSuccess && status != cudaErrorInvalidDevice)
    notice("the GPUs could not be opened: CUDA error %d", status);
  return status;
}

cudaError_t devices_open_own(void) {
  devices = (device_set){0};
  cudaError_t status = settings.kind == DEVICES_CPU ? cpu_open(settings.count) : open_gpus();
  if (status != cudaSuccess) devices = (device_set){0};
  for (int device = 0; device < devices.count; device++) {
    uint64_t *capacity = &devices.capacity[device];
    *capacity = round_down(settings.memory ? lesser(*capacity, settings.memory) : *capacity,
                           DEVICE_GRANULE);
  }
  return status;
}

cudaError_t devices_open(void) {
  return cluster_open();
}
