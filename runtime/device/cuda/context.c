// Makes a context for each device when it is first used, and drops a device that cannot have one.
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/cuda/cuda.h"
#include "runtime/device/cuda/gpus.h"
#include "runtime/device/cuda/nvml.h"

#include <pthread.h>
#include <string.h>

typedef enum { PRIMARY, EXTRA, LANE } context_kind;

static int context_count;
static struct {
  context_kind kind;
  CUdevice gpu;
  _Atomic CUcontext context; // once it is ready
  CUgreenCtx lane;
  CUdevResource lane_resource;
  const char *why_not; // it could not be started
  uint64_t free_bytes; // of its GPU, once it had been
} contexts[MAX_DEVICES];

static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER; // also guards the limits
static CUcontext first_primary; // retained for as long as the devices are open

enum { LIMIT_KINDS = CACHE_OF_DEVICE + 1 };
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
  if (contexts[device].kind == PRIMARY) {
    unsigned flags;
    int is_active;
    if (device && !driver.cuDevicePrimaryCtxGetState(contexts[0].gpu, &flags, &is_active))
      driver.cuDevicePrimaryCtxSetFlags(gpu, flags & CU_CTX_SCHED_MASK); // how the host waits
    return cuda_status(driver.cuDevicePrimaryCtxRetain(context, gpu));
  }
  if (contexts[device].kind == EXTRA) {
    // A new context is pushed on the thread's stack, and setting none pops it again.
    TRY_DRIVER(create_context(context, 0, gpu));
    return cuda_status(driver.cuCtxSetCurrent(NULL));
  }
  CUdevResourceDesc description;
  TRY_DRIVER(cuDevResourceGenerateDesc(&description, &contexts[device].lane_resource, 1));
  TRY_DRIVER(
      cuGreenCtxCreate(&contexts[device].lane, description, gpu, CU_GREEN_CTX_DEFAULT_STREAM));
  return cuda_status(driver.cuCtxFromGreenCtx(context, contexts[device].lane));
}

static void release_context(int device, CUcontext context) {
  if (entered && context == current_context) make_current(NULL);
  if (contexts[device].kind == PRIMARY)
    driver.cuDevicePrimaryCtxRelease(contexts[device].gpu);
  else if (contexts[device].kind == EXTRA)
    driver.cuCtxDestroy(context);
  else
    driver.cuGreenCtxDestroy(contexts[device].lane);
}

static cudaError_t apply_limit(enum cudaLimit limit, size_t value) {
  return cuda_status(limit == CACHE_OF_DEVICE ? driver.cuCtxSetCacheConfig((CUfunc_cache)value)
                                              : driver.cuCtxSetLimit((CUlimit)limit, value));
}

// Lanes have the limits of their GPU's primary context.
static cudaError_t set_up(int device, CUcontext context) {
  size_t available, total;
  if (contexts[device].kind == LANE) return cudaSuccess;
  TRY(make_current(context));
  for (int limit = 0; limit < LIMIT_KINDS; limit++)
    if (limits[limit].set) TRY(apply_limit((enum cudaLimit)limit, limits[limit].value));
  TRY_DRIVER(cuMemGetInfo(&available, &total));
  contexts[device].free_bytes = available;
  return cudaSuccess;
}

// A GPU may have been taken since the program began.
static const char *try_to_start(int device) {
  CUcontext context;
  if (device && settings.kind == DEVICES_ALL && nvml_is_busy(contexts[device].gpu)) return IS_BUSY;
  cudaError_t status = make_context(device, &context);
  if (status == cudaSuccess) {
    status = set_up(device, context);
    if (!status && device && contexts[device].kind != LANE &&
        contexts[device].free_bytes < GPU_RESERVE + LEAST_CAPACITY)
      status = cudaErrorMemoryAllocation;
    if (status)
      release_context(device, context);
    else
      contexts[device].context = context;
  }
  if (status == cudaErrorDevicesUnavailable) return "another process has it in exclusive mode";
  return status == cudaErrorMemoryAllocation ? IS_FULL : status ? CANNOT_START : NULL;
}

cudaError_t cuda_start(int device) {
  pthread_mutex_lock(&starting);
  remember_callers_context();
  if (device < context_count && !contexts[device].context && !contexts[device].why_not)
    contexts[device].why_not = try_to_start(device);
  bool is_ready = contexts[device].context;
  pthread_mutex_unlock(&starting);
  return is_ready ? cudaSuccess : cudaErrorDevicesUnavailable;
}

static void withdraw(int device) {
  notice("GPU %d is left out: %s", devices.ordinals[device], contexts[device].why_not);
  devices.why_left_out[devices.ordinals[device]] = contexts[device].why_not;
  pthread_mutex_lock(&starting);
  size_t later = (size_t)(--context_count - device);
  memmove(&contexts[device], &contexts[device + 1], later * sizeof *contexts);
  memset(&contexts[context_count], 0, sizeof *contexts);
  pthread_mutex_unlock(&starting);
  memmove(&devices.ordinals[device], &devices.ordinals[device + 1],
          later * sizeof *devices.ordinals);
  memmove(&devices.capacity[device], &devices.capacity[device + 1],
          later * sizeof *devices.capacity);
  devices.count--;
  cuda_describe_machine(backend->submit);
}

static void admit(int width) {
  while (devices.admitted < width && devices.admitted < devices.count) {
    int device = devices.admitted;
    if (cuda_start(device) != cudaSuccess) {
      withdraw(device);
      continue;
    }
    if (contexts[device].kind != LANE)
      devices.capacity[device] =
          lesser(devices.capacity[device],
                 round_down(contexts[device].free_bytes - GPU_RESERVE, DEVICE_GRANULE));
    devices.admitted++;
  }
}

void cuda_add_device(int ordinal, const CUdevResource *lane) {
  CUdevice gpu = contexts[context_count].gpu = gpu_at(ordinal);
  for (int device = 0; device < context_count; device++)
    if (contexts[device].gpu == gpu) contexts[context_count].kind = EXTRA;
  if (lane) {
    contexts[context_count].kind = LANE;
    contexts[context_count].lane_resource = *lane;
  }
  devices.ordinals[context_count++] = ordinal;
  devices.count = context_count;
}

cudaError_t cuda_start_first_gpu(uint64_t *free_bytes) {
  size_t available, total;
  CUcontext primary;
  TRY_DRIVER(cuDevicePrimaryCtxRetain(&primary, contexts[0].gpu));
  TRY(make_current(first_primary = primary));
  TRY_DRIVER(cuMemGetInfo(&available, &total));
  *free_bytes = available;
  devices.admitted = 1;
  return cudaSuccess;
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
  TRY(apply_limit(limit, value));
  pthread_mutex_lock(&starting);
  limits[limit].set = true;
  limits[limit].value = value;
  pthread_mutex_unlock(&starting);
  for (int device = 1; device < context_count; device++)
    if (contexts[device].context && contexts[device].kind != LANE) {
      TRY(cuda_enter(device));
      TRY(apply_limit(limit, value));
    }
  return cudaSuccess;
}

static void close_contexts(void) {
  cuda_forget_preparations();
  for (int device = 0; device < context_count; device++)
    if (contexts[device].context && !cuda_is_stuck(device))
      release_context(device, contexts[device].context);
  leave();
  if (first_primary) driver.cuDevicePrimaryCtxRelease(contexts[0].gpu);
  first_primary = NULL;
  context_count = 0;
  memset(contexts, 0, sizeof contexts);
  memset(limits, 0, sizeof limits);
  cuda_forget_peers();
}

void cuda_add_contexts(device_backend *entries) {
  entries->admit = admit;
  entries->set_limit = set_limit;
  entries->leave = leave;
  entries->close = close_contexts;
}
