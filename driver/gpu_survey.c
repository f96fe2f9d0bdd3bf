#include "driver/gpu_survey.h"
#include "driver/devices.h"
#include "runtime/base/clock.h"
#include "runtime/device/cuda/cuda.h"
#include "runtime/device/local/open.h"
#include <stdio.h>

#define TIMED_BYTES (16 * MIB)

// In GB/s, or 0 if it fails. The first copy also sets the link up.
static double speed_of(int device, device_place to, device_place from) {
  device_queue *queue;
  double seconds = 0;
  if (backend->queue_new(device, 0, &queue)) return 0;
  for (int round = 0; round < 2; round++) {
    double start = clock_seconds();
    bool has_failed = backend->copy(queue, &(device_copy){to, from, TIMED_BYTES, 1, false}) ||
                      driver.cuStreamSynchronize(queue->stream);
    seconds = has_failed ? 0 : clock_seconds() - start;
  }
  backend->queue_free(queue);
  return seconds > 0 ? TIMED_BYTES / seconds / 1e9 : 0;
}

static void print_gpu(int ordinal) {
  char name[100] = "";
  CUdevice gpu = gpu_at(ordinal);
  int device = 0;
  driver.cuDeviceGetName(name, sizeof name, gpu);
  printf("GPU %-6d %s, sm_%d, %d multiprocessors, %.0f GiB\n%-10s ", ordinal, name,
         gpu_architecture(gpu), gpu_attribute(gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
         (double)gpu_memory(gpu) / GIB, "");
  while (device < devices.count && devices.ordinals[device] != ordinal) device++;
  const char *why = devices.why_left_out[ordinal];
  if (device == devices.count)
    printf("not used: %s\n", why ? why : "MGPU_DEVICES does not name it");
  else
    printf("used as device %d%s\n", device,
           devices.architectures[device] != devices.architectures[0]
               ? ", by a program that has code for it"
               : "");
}

static void print_link(int device, int other, const device_place *buffers) {
  bool could_be_peers = devices.links[device][other] != THROUGH_THE_HOST;
  printf("%-10s GPUs %d and %d: ", "link", devices.ordinals[other], devices.ordinals[device]);
  if (backend->are_peers(device, other, true))
    printf("peer access over %s, %.0f GB/s\n",
           devices.links[device][other] == NVLINK ? "NVLink" : "PCIe",
           speed_of(device, buffers[device], buffers[other]));
  else
    printf("through the host%s\n", could_be_peers ? ", since peer access does not work" : "");
}

static bool is_repeated(int device) {
  for (int other = 0; other < device; other++)
    if (devices.ordinals[other] == devices.ordinals[device]) return true;
  return false;
}

// What it maps goes with the contexts.
static bool print_links(void) {
  device_place buffers[MAX_DEVICES], host = {HOST, 0, 0};
  if (backend->pin(TIMED_BYTES, (void **)&host.address)) return false;
  for (int device = 0; device < devices.count && cuda_can_map(cuda_gpu(0)); device++) {
    device_place *own = &buffers[device];
    *own = (device_place){device, 0, 0};
    if (is_repeated(device)) continue;
    if (backend->reserve(device, TIMED_BYTES, &own->address) ||
        backend->map(device, own->address, TIMED_BYTES))
      return false;
    printf("%-10s GPU %d: %.0f GB/s from the host, %.0f GB/s to it\n", "link",
           devices.ordinals[device], speed_of(device, *own, host), speed_of(device, host, *own));
    for (int other = 0; other < device; other++)
      if (!is_repeated(other)) print_link(device, other, buffers);
  }
  return true;
}

gpu_survey survey_gpus(arena *memory) {
  int version = 0;
  if (driver.cuDriverGetVersion) driver.cuDriverGetVersion(&version);
  printf("%-10s for CUDA %d.%d\n", "driver", version / 1000, version % 1000 / 10);
  fflush(stdout);
  if (settings.kind != DEVICES_LISTED) settings.kind = DEVICES_ALL;
  cudaError_t status = devices_open_local(&(gpu_wishes){.chosen = -1});
  if (status == cudaErrorInsufficientDriver)
    return (gpu_survey){
        .problem = "the driver is too old, so programs run on one GPU, as the originals do"};
  if (status) return (gpu_survey){.problem = "the GPUs could not be opened"};
  devices.admitted = 1;
  devices_admit(devices.count);
  gpu_survey found = {NULL, devices_on_gpus(memory, devices.ordinals, devices.count),
                      devices.architectures[0]};
  for (int ordinal = 0; ordinal < devices.gpu_count && ordinal < MAX_DEVICES; ordinal++)
    print_gpu(ordinal);
  for (int device = 1; device < devices.count; device++)
    if (devices.architectures[device] < found.oldest) found.oldest = devices.architectures[device];
  if (!print_links()) found.problem = "a test of the GPUs failed";
  backend->close();
  devices_forget();
  return found;
}
