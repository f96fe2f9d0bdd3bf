#include "runtime/device/local/open.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/cuda/cuda.h"
#include "runtime/device/native/native.h"

static cudaError_t open_gpus(const gpu_wishes *wishes) {
  cudaError_t status = cuda_load_driver();
  if (status == cudaSuccess) status = cuda_open(wishes);
  // With one GPU, nothing is lost.
  if (settings.kind == DEVICES_ALL && (status == cudaErrorNoDevice || gpus_count() == 1))
    return status;
  if (status == cudaErrorNoDevice)
    notice("MGPU_DEVICES asks for a GPU, but none was found");
  else if (status == cudaErrorInsufficientDriver)
    notice("splitting is off: the NVIDIA driver is too old for it");
  else if (status != cudaSuccess && status != cudaErrorInvalidDevice)
    notice("splitting is off: the GPUs could not be opened (CUDA error %d)", status);
  return status;
}

cudaError_t devices_open_local(const gpu_wishes *wishes) {
  devices_forget();
  cudaError_t status = settings.kind != DEVICES_CPU ? open_gpus(wishes)
                       : settings.is_native
                           ? native_open(settings.count, wishes->local_rank, wishes->local_size)
                           : cpu_open(settings.count, NULL);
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

int devices_foresee(const gpu_wishes *wishes, int *first) {
  int count = settings.kind == DEVICES_ALL && cuda_load_driver() == cudaSuccess ? gpus_count() : 0;
  if (count > 1) *first = gpus_first(wishes, 0);
  return count;
}
