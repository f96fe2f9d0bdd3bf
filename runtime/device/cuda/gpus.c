#include "runtime/device/cuda/gpus.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/cuda/nvml.h"

int gpus_count(void) {
  int count = 0;
  return driver.cuDeviceGetCount && driver.cuDeviceGetCount(&count) == CUDA_SUCCESS ? count : 0;
}

CUdevice gpu_at(int ordinal) {
  CUdevice gpu = -1;
  driver.cuDeviceGet(&gpu, ordinal);
  return gpu;
}

int gpu_attribute(CUdevice gpu, CUdevice_attribute attribute) {
  int value = 0;
  driver.cuDeviceGetAttribute(&value, attribute, gpu);
  return value;
}

int gpu_architecture(CUdevice gpu) {
  return 10 * gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
         gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

uint64_t gpu_memory(CUdevice gpu) {
  size_t total = 0;
  driver.cuDeviceTotalMem(&total, gpu);
  return total;
}

// PCIe carries no atomics of every kind.
link_class gpu_link(CUdevice visitor, CUdevice owner) {
  int has_access = 0, has_atomics = 0;
  if (visitor == owner) return NVLINK;
  if (driver.cuDeviceCanAccessPeer(&has_access, visitor, owner) || !has_access)
    return THROUGH_THE_HOST;
  driver.cuDeviceGetP2PAttribute(&has_atomics, CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                                 visitor, owner);
  return has_atomics ? NVLINK : PCIE;
}

static const char *why_unwilling(CUdevice gpu) {
  if (gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_PROHIBITED)
    return "its compute mode prohibits it";
  if (gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT))
    return "a display's watchdog limits its kernels";
  if (nvml_is_busy(gpu)) return IS_BUSY;
  return nvml_used_bytes(gpu) + CONTEXT_BYTES + GPU_RESERVE + LEAST_CAPACITY > gpu_memory(gpu)
             ? IS_FULL
             : NULL;
}

static bool can_map(CUdevice gpu) {
  return gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED) &&
         cuda_can_map(gpu);
}

static const char *why_unable(const gpu_wishes *wishes, CUdevice gpu, CUdevice first) {
  if (!can_map(first)) return "the first GPU cannot map memory in pieces of 2 MiB";
  if (!can_map(gpu)) return "it cannot map memory in pieces of 2 MiB";
  bool differs = gpu_architecture(gpu) != gpu_architecture(first);
  return differs && wishes->why_not_on ? wishes->why_not_on(gpu_architecture(gpu)) : NULL;
}

static uint64_t own_gpus(const gpu_wishes *wishes) {
  int count = (int)lesser((uint64_t)gpus_count(), MAX_DEVICES);
  if (count < 1) return 0;
  return wishes->share ? wishes->share(count) : set_below(count);
}

static bool can_stand_in(CUdevice gpu, CUdevice usual) {
  CUdevice_attribute size = CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
  return gpu_architecture(gpu) == gpu_architecture(usual) && gpu_memory(gpu) >= gpu_memory(usual) &&
         gpu_attribute(gpu, size) >= gpu_attribute(usual, size);
}

// The one that the original would use is passed over only for one that is as good.
int gpus_first(const gpu_wishes *wishes, uint64_t failed) {
  uint64_t own = own_gpus(wishes);
  if (settings.kind == DEVICES_LISTED) return settings.ordinals[0];
  if (wishes->chosen >= 0 && size_of(own) == gpus_count()) return wishes->chosen;
  if (!(own &= ~failed)) return lowest_of(failed);
  EACH_DEVICE (ordinal, has_several(own) ? own : 0) {
    if (can_stand_in(gpu_at(ordinal), gpu_at(lowest_of(own))) && !why_unwilling(gpu_at(ordinal)))
      return ordinal;
  }
  return lowest_of(own);
}

static int distance(int one, int other) {
  enum { FARTHEST = 100 };
  link_class kind = gpu_link(gpu_at(one), gpu_at(other));
  return FARTHEST * (int)kind + (kind == NVLINK ? 0 : nvml_distance(gpu_at(one), gpu_at(other)));
}

// Neighbouring parts exchange most, and a narrow split uses the first few.
static void add_by_nearness(gpu_choice *out, uint64_t rest) {
  while (rest) {
    int last = out->ordinals[out->count - 1], nearest = lowest_of(rest), least = INT32_MAX;
    EACH_DEVICE (ordinal, has_several(rest) ? rest : 0) {
      int apart = distance(last, ordinal);
      if (apart < least) nearest = ordinal;
      least = apart < least ? apart : least;
    }
    out->ordinals[out->count++] = nearest;
    rest &= ~set_of(nearest);
  }
}

static bool choose_listed(const gpu_wishes *wishes, gpu_choice *out) {
  for (int i = 0; i < settings.count; i++) {
    int ordinal = settings.ordinals[i];
    if (ordinal >= gpus_count() || ordinal >= MAX_DEVICES) {
      notice("MGPU_DEVICES names GPU %d, but there are only %d", ordinal, gpus_count());
      return false;
    }
    const char *why = i ? why_unable(wishes, gpu_at(ordinal), gpu_at(out->ordinals[0])) : NULL;
    if (why)
      out->why_not[ordinal] = why;
    else
      out->ordinals[out->count++] = ordinal;
  }
  return true;
}

bool gpus_choose(const gpu_wishes *wishes, uint64_t failed, gpu_choice *out) {
  *out = (gpu_choice){0};
  if (settings.kind == DEVICES_LISTED) return choose_listed(wishes, out);
  int first = out->ordinals[out->count++] = gpus_first(wishes, failed);
  uint64_t others = own_gpus(wishes) & ~set_of(first), rest = 0;
  EACH_DEVICE (ordinal, others) {
    const char *why = failed & set_of(ordinal) ? CANNOT_START : why_unwilling(gpu_at(ordinal));
    if (!(out->why_not[ordinal] = why ? why : why_unable(wishes, gpu_at(ordinal), gpu_at(first))))
      rest |= set_of(ordinal);
  }
  add_by_nearness(out, rest);
  return true;
}
