#include "runtime/device/local/open.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/cpu/cpu.h"
#include "runtime/device/cuda/cuda.h"

static cudaError_t open_gpus(void (*share_gpus)(void)) {
  cudaError_t status = cuda_load_driver();
  if (status == cudaSuccess) {
    share_gpus();
    status = cuda_open();
  }
  if (status == cudaErrorNoDevice && settings.kind == DEVICES_ALL) return status;
  if (status == cudaErrorNoDevice)
    notice("MGPU_DEVICES asks for a GPU, but none was found");
  else if (status == cudaErrorInsufficientDriver)
    notice("the NVIDIA driver is older than the CUDA toolkit that cu2mgpu was built with");
  else if (status != cudaSuccess && status != cudaErrorInvalidDevice)
    notice("the GPUs could not be opened: CUDA error %d", status);
  return status;
}

cudaError_t devices_open_local(void (*share_gpus)(void)) {
  devices_forget();
  cudaError_t status =
      settings.kind == DEVICES_CPU ? cpu_open(settings.count) : open_gpus(share_gpus);
  if (status != cudaSuccess) devices_forget();
  for (int device = 0; device < devices.count; device++) {
    uint64_t *capacity = &devices.capacity[device];
    *capacity = round_down(settings.memory ? lesser(*capacity, settings.memory) : *capacity,
                           DEVICE_GRANULE);
  }
  devices.may_exceed_capacity =
      devices.count && has_cuda() && !settings.memory && !settings.cluster;
  if (settings.memory) devices.first_memory = devices.capacity[0];
  return status;
}
