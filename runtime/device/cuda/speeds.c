// What the GPUs say of themselves, as a first description of the machine.
#include "runtime/base/settings.h"
#include "runtime/device/cuda/cuda.h"

#include <math.h>

static double bus_rate(CUdevice gpu) {
  return 2e3 * gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
         gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
}

static double instruction_rate(CUdevice gpu) {
  return 96e3 * gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_CLOCK_RATE) *
         gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

static const double link_rates[] = {[NVLINK] = 200e9, [PCIE] = 20e9, [THROUGH_THE_HOST] = 10e9};

// Devices on one GPU take turns on its bus, and even separate GPUs meet in the host's memory.
static int shared_links(bool one_gpu, bool has_peers) {
  if (has_peers) return one_gpu && !settings.link_rate ? 2 : 0;
  return one_gpu ? 1 : 2;
}

static double first_link_rate(bool one_gpu) {
  if (settings.link_rate) return settings.link_rate;
  if (one_gpu) return settings.peer ? bus_rate(cuda_gpu(0)) / 4 : link_rates[PCIE];
  return link_rates[devices.links[1][0]];
}

// A start includes the first mapping and the first load of code.
static device_speeds estimate_speeds(bool one_gpu, bool has_submitters) {
  const double to_pin_staging = 0.002;
  CUdevice gpu = cuda_gpu(0);
  double share = (double)devices.multiprocessors /
                 gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  bool has_peers = settings.peer && devices.links[1][0] != THROUGH_THE_HOST;
  return (device_speeds){
      .instructions_per_second = instruction_rate(gpu) * share,
      .memory_bytes_per_second = 0.9 * bus_rate(gpu) * share,
      .link_bytes_per_second = first_link_rate(one_gpu),
      .bus_bytes_per_second = 0.9 * bus_rate(gpu),
      .seconds_per_call = 4.5e-6 / (has_submitters ? speed_up_by_threads(devices.count) : 1),
      .shared_links = shared_links(one_gpu, has_peers),
      .calls_per_copy = has_peers ? 1.2 : 2.5,
      .seconds_to_start = (devices.are_lanes ? 0.003 : 0.15) + (has_peers ? 0 : to_pin_staging),
  };
}

// A GPU reaches another's page only as its peer, and heeds advice only if it can take faults.
static managed_manner manner_of_pages(void) {
  for (int device = 0; device < devices.count; device++)
    if (!gpu_attribute(cuda_gpu(device), CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) ||
        (device && devices.links[device][device - 1] == THROUGH_THE_HOST))
      return PAGES_THRASH;
  return PAGES_ARE_PLACED;
}

// Kernels are bound by the one or by the other, and tuning finds out which.
static float pace_of(CUdevice gpu, CUdevice first) {
  return (float)sqrt(bus_rate(gpu) / bus_rate(first) * instruction_rate(gpu) /
                     instruction_rate(first));
}

void cuda_describe_machine(bool has_submitters) {
  bool one_gpu = true;
  for (int device = 0; device < devices.count; device++) {
    CUdevice gpu = cuda_gpu(device);
    one_gpu &= gpu == cuda_gpu(0);
    devices.architectures[device] = gpu_architecture(gpu);
    devices.paces[device] = gpu == cuda_gpu(0) ? 1 : pace_of(gpu, cuda_gpu(0));
    for (int other = 0; other < device; other++)
      devices.links[device][other] = devices.links[other][device] =
          (uint8_t)(settings.peer ? gpu_link(gpu, cuda_gpu(other)) : THROUGH_THE_HOST);
  }
  devices.take_turns = one_gpu && !devices.are_lanes;
  devices.managed = one_gpu ? PAGES_ARE_SHARED : manner_of_pages();
  if (devices.speeds.measured) return;
  devices.speeds = estimate_speeds(one_gpu, has_submitters);
  for (link_class kind = NVLINK; kind < LINK_CLASSES && !one_gpu; kind++)
    devices.link_paces[kind] = (float)(link_rates[kind] / link_rates[devices.links[1][0]]);
}
