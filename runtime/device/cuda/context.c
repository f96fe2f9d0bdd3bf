// Chooses the GPUs, and makes a context for each device when it is first used.
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/cuda/cuda.h"

#include <pthread.h>
#include <string.h>

typedef enum { PRIMARY, EXTRA, LANE } context_kind;

static struct {
  context_kind kind;
  CUdevice gpu;
  _Atomic CUcontext context; // once it is ready
  CUgreenCtx lane;
} contexts[MAX_DEVICES];

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER; // also guards the limits
static CUdevResource lane_resources[MAX_DEVICES];
static CUcontext first_primary; // retained for as long as the devices are open

enum { LIMIT_KINDS = 8 };
static struct {
  bool set;
  size_t value;
} limits[LIMIT_KINDS];

static _Thread_local bool entered;
static _Thread_local CUcontext callers_context, current_context;

CUcontext cuda_context(int device) {
  return contexts[device].context;
}
CUdevice cuda_gpu(int device) {
  return contexts[device].gpu;
}

static void remember_callers_context(void) {
  if (entered) return;
  callers_context = NULL;
  driver.cuCtxGetCurrent(&callers_context);
  current_context = callers_context;
  entered = true;
}

static cudaError_t make_current(CUcontext context) {
  remember_callers_context();
  if (context != current_context) TRY_DRIVER(cuCtxSetCurrent(context));
  current_context = context;
  return cudaSuccess;
}

static void leave(void) {
  if (entered && current_context != callers_context) driver.cuCtxSetCurrent(callers_context);
  entered = false;
}

static cudaError_t make_context(int device, CUcontext *context) {
  CUdevice gpu = contexts[device].gpu;
  if (contexts[device].kind == PRIMARY)
    return cuda_status(driver.cuDevicePrimaryCtxRetain(context, gpu));
  if (contexts[device].kind == EXTRA) {
    // A new context is pushed on the thread's stack, and setting none pops it again.
    TRY_DRIVER(create_context(context, 0, gpu));
    return cuda_status(driver.cuCtxSetCurrent(NULL));
  }
  CUdevResourceDesc description;
  TRY_DRIVER(cuDevResourceGenerateDesc(&description, &lane_resources[device], 1));
  TRY_DRIVER(
      cuGreenCtxCreate(&contexts[device].lane, description, gpu, CU_GREEN_CTX_DEFAULT_STREAM));
  return cuda_status(driver.cuCtxFromGreenCtx(context, contexts[device].lane));
}

// Lanes have the limits of their GPU's primary context.
static cudaError_t apply_limits(int device, CUcontext context) {
  for (int limit = 0; limit < LIMIT_KINDS && contexts[device].kind != LANE; limit++) {
    if (!limits[limit].set) continue;
    TRY(make_current(context));
    TRY_DRIVER(cuCtxSetLimit((CUlimit)limit, limits[limit].value));
  }
  return cudaSuccess;
}

cudaError_t cuda_start(int device) {
  CUcontext context = NULL;
  pthread_mutex_lock(&starting);
  remember_callers_context();
  cudaError_t status = contexts[device].context ? cudaSuccess : make_context(device, &context);
  if (context && status == cudaSuccess) {
    status = apply_limits(device, context);
    contexts[device].context = context;
  }
  pthread_mutex_unlock(&starting);
  return status;
}

cudaError_t cuda_enter(int device) {
  cuda_settle(device);
  if (!contexts[device].context) TRY(cuda_start(device));
  return make_current(contexts[device].context);
}

cudaError_t cuda_enter_first_gpu(void) {
  return first_primary ? make_current(first_primary) : cuda_enter(0);
}

static cudaError_t set_limit(enum cudaLimit limit, size_t value) {
  if ((unsigned)limit >= LIMIT_KINDS) return cudaErrorUnsupportedLimit;
  TRY(cuda_enter_first_gpu());
  TRY_DRIVER(cuCtxSetLimit((CUlimit)limit, value));
  pthread_mutex_lock(&starting);
  limits[limit].set = true;
  limits[limit].value = value;
  pthread_mutex_unlock(&starting);
  for (int device = 1; device < devices.count; device++)
    if (contexts[device].context && contexts[device].kind != LANE) {
      TRY(cuda_enter(device));
      TRY_DRIVER(cuCtxSetLimit((CUlimit)limit, value));
    }
  return cudaSuccess;
}

static void close_contexts(void) {
  cuda_forget_preparations();
  leave();
  for (int device = 0; device < devices.count; device++) {
    if (!contexts[device].context) continue;
    if (contexts[device].kind == PRIMARY)
      driver.cuDevicePrimaryCtxRelease(contexts[device].gpu);
    else if (contexts[device].kind == EXTRA)
      driver.cuCtxDestroy(contexts[device].context);
    else
      driver.cuGreenCtxDestroy(contexts[device].lane);
  }
  if (first_primary) driver.cuDevicePrimaryCtxRelease(contexts[0].gpu);
  first_primary = NULL;
  memset(contexts, 0, sizeof contexts);
  memset(limits, 0, sizeof limits);
  cuda_forget_peers();
}

static int attribute_of(CUdevice gpu, CUdevice_attribute attribute) {
  int value = 0;
  driver.cuDeviceGetAttribute(&value, attribute, gpu);
  return value;
}

static int architecture_of(CUdevice gpu) {
  return 10 * attribute_of(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         attribute_of(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

static int devices_on(CUdevice gpu) {
  int count = 0;
  for (int device = 0; device < devices.count; device++) count += contexts[device].gpu == gpu;
  return count;
}

// Footprints come from the PTX of one architecture, so every GPU must run the same code.
static bool can_join(CUdevice gpu, int ordinal) {
  if (devices.count == 0) return true;
  CUdevice_attribute mapping = CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED;
  if (architecture_of(gpu) != architecture_of(contexts[0].gpu))
    notice("GPU %d is left out: it is sm_%d, and the first is sm_%d", ordinal, architecture_of(gpu),
           architecture_of(contexts[0].gpu));
  else if (!attribute_of(gpu, mapping) || !attribute_of(contexts[0].gpu, mapping))
    notice("GPU %d is left out: virtual memory management is not supported", ordinal);
  else if (!cuda_can_map(gpu) || !cuda_can_map(contexts[0].gpu))
    notice("GPU %d is left out: memory cannot be mapped in pieces of 2 MiB", ordinal);
  else
    return true;
  return false;
}

static cudaError_t choose_gpus(void) {
  bool listed = settings.kind == DEVICES_LISTED;
  int wanted = listed ? settings.count : (int)lesser(devices.gpu_count, MAX_DEVICES);
  devices.first_ordinal = listed ? settings.ordinals[0] : 0;
  for (int i = 0; i < wanted; i++) {
    int ordinal = listed ? settings.ordinals[i] : i;
    CUdevice gpu;
    if (driver.cuDeviceGet(&gpu, ordinal) != CUDA_SUCCESS) {
      notice("MGPU_DEVICES names GPU %d, but there are only %d", ordinal, devices.gpu_count);
      return cudaErrorInvalidDevice;
    }
    if (!can_join(gpu, ordinal)) continue;
    contexts[devices.count].kind = devices_on(gpu) ? EXTRA : PRIMARY;
    contexts[devices.count++].gpu = gpu;
  }
  devices.multiprocessors = attribute_of(contexts[0].gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  return cudaSuccess;
}

#if CUDA_VERSION >= 12050
#define FINEST_DIVISION CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING
#else
#define FINEST_DIVISION 0
#endif

// The driver rounds a lane up to what the hardware can divide, so try smaller ones until all fit.
static cudaError_t divide_into_lanes(void) {
  CUdevice gpu;
  CUdevResource whole;
  TRY_DRIVER(cuDeviceGet(&gpu, 0));
  TRY_DRIVER(cuDeviceGetDevResource(gpu, &whole, CU_DEV_RESOURCE_TYPE_SM));
  for (unsigned each = whole.sm.smCount / (unsigned)settings.lanes; each > 0; each--) {
    unsigned made = (unsigned)settings.lanes;
    CUresult result = driver.cuDevSmResourceSplitByCount(lane_resources, &made, &whole, NULL,
                                                         FINEST_DIVISION, each);
    if (result != CUDA_SUCCESS || made < (unsigned)settings.lanes) continue;
    for (; devices.count < settings.count; devices.count++) {
      contexts[devices.count].kind = LANE;
      contexts[devices.count].gpu = gpu;
    }
    devices.are_lanes = true;
    devices.multiprocessors = (int)lane_resources[0].sm.smCount;
    return cudaSuccess;
  }
  notice("MGPU_DEVICES asks for %d lanes, but the GPU's %u multiprocessors cannot be so divided",
         settings.lanes, whole.sm.smCount);
  return cudaErrorInvalidDevice;
}

// Asking a GPU what is free would start it, so the others are taken to be as busy as the first.
static cudaError_t measure_capacities(void) {
  const uint64_t for_code_and_stacks = 256 * MIB, for_a_context = 640 * MIB;
  size_t available, total;
  TRY_DRIVER(cuDevicePrimaryCtxRetain(&first_primary, contexts[0].gpu));
  TRY(make_current(first_primary));
  TRY_DRIVER(cuMemGetInfo(&available, &total));
  uint64_t in_use = total - available;
  for (int device = 0; device < devices.count; device++) {
    TRY_DRIVER(cuDeviceTotalMem(&total, contexts[device].gpu));
    uint64_t sharing = greater(1, (uint64_t)devices_on(contexts[device].gpu));
    uint64_t taken = in_use + for_code_and_stacks;
    if (contexts[device].kind != LANE) taken += (sharing - 1) * for_a_context;
    devices.capacity[device] = (total - lesser(taken, total)) / sharing;
    if (device == 0) devices.first_memory = total / sharing;
  }
  return cudaSuccess;
}

// Devices on one GPU take turns on its bus, and even separate GPUs meet in the host's memory.
static int shared_links(bool one_gpu) {
  if (settings.peer) return one_gpu && !settings.link_rate ? 2 : 0;
  return one_gpu ? 1 : 2;
}

// PCIe carries no atomics of every kind. Asking starts neither GPU.
static bool has_nvlink(void) {
  int has_atomics = 0;
  driver.cuDeviceGetP2PAttribute(&has_atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                 contexts[0].gpu, contexts[1].gpu);
  return has_atomics;
}

// A start includes the first mapping and the first load of code.
static device_speeds estimate_speeds(void) {
  const double to_pin_staging = 0.002;
  CUdevice gpu = contexts[0].gpu;
  double share =
      (double)devices.multiprocessors / attribute_of(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  double clock = 1e3 * attribute_of(gpu, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
  double bus = 2e3 * attribute_of(gpu, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
               attribute_of(gpu, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  bool one_gpu = devices_on(gpu) == devices.count;
  return (device_speeds){
      .instructions_per_second = 96 * clock * devices.multiprocessors,
      .memory_bytes_per_second = 0.9 * bus * share,
      .link_bytes_per_second = settings.link_rate ? settings.link_rate
                               : !settings.peer   ? 20e9
                               : one_gpu          ? bus / 4
                               : has_nvlink()     ? 200e9
                                                  : 20e9,
      .bus_bytes_per_second = 0.9 * bus,
      .seconds_per_call = 4.5e-6,
      .shared_links = shared_links(one_gpu),
      .calls_per_copy = settings.peer ? 1.2 : 2.5,
      .seconds_to_start = (devices.are_lanes ? 0.003 : 0.15) + (settings.peer ? 0 : to_pin_staging),
  };
}

cudaError_t cuda_open(void) {
  static device_backend entries;
  entries = (device_backend){
      .set_limit = set_limit, .textures = &cuda_textures, .leave = leave, .close = close_contexts};
  cuda_add_memory(&entries);
  cuda_add_peers(&entries);
  cuda_add_queues(&entries);
  cuda_add_code(&entries);
  cuda_add_preparations(&entries);
  cuda_add_graphs(&entries);
  TRY_DRIVER(cuDeviceGetCount(&devices.gpu_count));
  if (devices.gpu_count == 0) return cudaErrorNoDevice;
  TRY(settings.kind == DEVICES_LANES ? divide_into_lanes() : choose_gpus());
  devices.speeds = estimate_speeds();
  devices.take_turns = !devices.are_lanes && devices_on(contexts[0].gpu) == devices.count;
  cuda_add_submitters(&entries);
  backend = &entries;
  bool straight_to_cuda = devices.count == 1 && !settings.cluster && !settings_need_the_runtime();
  cudaError_t status = straight_to_cuda ? cudaSuccess : measure_capacities();
  leave();
  return status;
}
