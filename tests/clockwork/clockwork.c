// Linked into a copy of the runtime that only tests use. Its devices are those of the model back
// end, on a made-up machine, and a kernel takes the same time for each of its threads. So the
// choices of MGPU_SPLIT=auto can be tested with no GPU, and come out the same in every run.
//
//   CLOCKWORK_LINK=BYTES     that a device's link carries in a second; the runtime is not told
//   CLOCKWORK_SHARED=1       all devices take turns on one link; nor is it told that
//   CLOCKWORK_START=SECONDS  that a device takes to start
#include "runtime/base/settings.h"
#include "runtime/device/model/model.h"
#include "runtime/execute/launch.h"

#include <stdlib.h>

cudaError_t __real_devices_open(void);
cudaError_t __real_launch_kernel(stream *s, const launch_request *r);

static const double each_thread = 50e-12;

cudaError_t __wrap_launch_kernel(stream *s, const launch_request *r) {
  model.work.seconds = each_thread;
  for (int axis = 0; axis < 3; axis++) model.work.seconds *= (double)r->grid[axis] * r->block[axis];
  return __real_launch_kernel(s, r);
}

static double number_from(const char *variable, double preset) {
  const char *text = getenv(variable);
  return text ? strtod(text, NULL) : preset;
}

cudaError_t __wrap_devices_open(void) {
  TRY(__real_devices_open());
  model_machine described = {devices, number_from("CLOCKWORK_LINK", 300e9), 2e-6,
                             (int)number_from("CLOCKWORK_SHARED", 0), settings.peer};
  described.told.multiprocessors = 16;
  described.told.speeds = (device_speeds){
      .instructions_per_second = 3e12,
      .memory_bytes_per_second = 500e9,
      .link_bytes_per_second = 20e9,
      .seconds_per_call = 2e-6,
      .calls_per_copy = settings.peer ? 1.2 : 2.5,
      .seconds_to_start = number_from("CLOCKWORK_START", settings.peer ? 0.002 : 0.004)};
  model_open(&described);
  return cudaSuccess;
}
