// Opens the cuda back end on the chosen GPUs, or on lanes. Only the first GPU is started.
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/cuda/gpus.h"
#include "runtime/device/cuda/nvml.h"

#include <stdio.h>
#include <string.h>

#if CUDA_VERSION >= 12050
#define FINEST_DIVISION CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING
#else
#define FINEST_DIVISION 0
#endif

// The driver rounds a lane up to what the hardware can divide, so try smaller ones until all fit.
static cudaError_t divide_into_lanes(void) {
  static CUdevResource lane_resources[MAX_DEVICES];
  CUdevResource whole;
  TRY_DRIVER(cuDeviceGetDevResource(gpu_at(0), &whole, CU_DEV_RESOURCE_TYPE_SM));
  for (unsigned each = whole.sm.smCount / (unsigned)settings.lanes; each > 0; each--) {
    unsigned made = (unsigned)settings.lanes;
    CUresult result = driver.cuDevSmResourceSplitByCount(lane_resources, &made, &whole, NULL,
                                                         FINEST_DIVISION, each);
    if (result != CUDA_SUCCESS || made < (unsigned)settings.lanes) continue;
    while (devices.count < settings.count) cuda_add_device(0, &lane_resources[devices.count]);
    devices.are_lanes = true;
    devices.multiprocessors = (int)lane_resources[0].sm.smCount;
    return cudaSuccess;
  }
  notice("MGPU_DEVICES asks for %d lanes, but the GPU's %u multiprocessors cannot be so divided",
         settings.lanes, whole.sm.smCount);
  return cudaErrorInvalidDevice;
}

static int devices_on(CUdevice gpu) {
  int count = 0;
  for (int device = 0; device < devices.count; device++) count += cuda_gpu(device) == gpu;
  return count;
}

// Of a GPU that has not been started, this is an estimate until it is.
static cudaError_t find_capacities(void) {
  uint64_t free_on_first;
  TRY(cuda_start_first_gpu(&free_on_first));
  for (int device = 0; device < devices.count; device++) {
    CUdevice gpu = cuda_gpu(device);
    uint64_t total = gpu_memory(gpu), sharing = (uint64_t)devices_on(gpu);
    uint64_t taken =
        GPU_RESERVE + (devices.are_lanes ? 0 : (sharing - 1) * CONTEXT_BYTES) +
        (gpu == cuda_gpu(0) ? total - free_on_first : nvml_used_bytes(gpu) + CONTEXT_BYTES);
    devices.capacity[device] = (total - lesser(taken, total)) / greater(sharing, 1);
    if (device == 0) devices.first_memory = total / greater(sharing, 1);
  }
  return cudaSuccess;
}

// It is not said again after a reset.
static void say_what_is_left_out(const gpu_choice *choice) {
  static char said[1024];
  char text[sizeof said] = "";
  for (int ordinal = 0; ordinal < MAX_DEVICES; ordinal++)
    if (choice->why_not[ordinal])
      snprintf(text + strlen(text), sizeof text - strlen(text), "%sGPU %d is left out: %s",
               *text ? "; " : "", ordinal, choice->why_not[ordinal]);
  if (*text && strcmp(text, said) != 0) notice("%s", text);
  memcpy(said, text, sizeof said);
}

static void fill_entries(device_backend *entries) {
  *entries = (device_backend){.textures = &cuda_textures};
  cuda_add_contexts(entries);
  cuda_add_memory(entries);
  cuda_add_peers(entries);
  cuda_add_queues(entries);
  cuda_add_code(entries);
  cuda_add_preparations(entries);
  cuda_add_graphs(entries);
  cuda_add_submitters(entries);
}

static cudaError_t open_on(const gpu_choice *choice) {
  static device_backend entries;
  if (settings.kind == DEVICES_LANES) TRY(divide_into_lanes());
  for (int i = 0; i < choice->count; i++) cuda_add_device(choice->ordinals[i], NULL);
  if (!devices.are_lanes)
    devices.multiprocessors = gpu_attribute(cuda_gpu(0), CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  devices.gpu_count = gpus_count();
  memcpy(devices.why_left_out, choice->why_not, sizeof choice->why_not);
  fill_entries(&entries);
  cuda_describe_machine(entries.submit);
  bool straight_to_cuda = devices.count == 1 && !settings.cluster && !settings_need_the_runtime();
  cudaError_t status = straight_to_cuda ? cudaSuccess : find_capacities();
  entries.leave();
  if (status == cudaSuccess) {
    backend = &entries;
  } else {
    entries.close();
    devices_forget();
  }
  return status;
}

// CUDA too goes on to the next GPU, if the program has chosen none.
cudaError_t cuda_open(const gpu_wishes *wishes) {
  gpu_choice choice = {0};
  if (gpus_count() == 0) return cudaErrorNoDevice;
  if (settings.kind == DEVICES_LANES) return open_on(&choice);
  for (uint64_t failed = 0;;) {
    if (!gpus_choose(wishes, failed, &choice)) return cudaErrorInvalidDevice;
    cudaError_t status = open_on(&choice);
    if (status == cudaSuccess) say_what_is_left_out(&choice);
    failed |= set_of(choice.ordinals[0]);
    if (status == cudaSuccess || failed & set_of(gpus_first(wishes, failed))) return status;
  }
}
