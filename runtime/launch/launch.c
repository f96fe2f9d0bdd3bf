#include "runtime/launch/launch.h"

#include "runtime/launch/choose.h"
#include "runtime/launch/history.h"
#include "runtime/memory/bounds.h"
#include "runtime/memory/service.h"
#include "runtime/memory/staging.h"
#include "runtime/memory/texture.h"
#include "runtime/order/span.h"

#include <cuda_runtime_api.h>

// CUDA 13 reports a bad configuration as it does any bad value.
#define BAD_CONFIGURATION                                                                          \
  (CUDART_VERSION >= 13000 ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration)

// A part is smaller than its grid, and might be accepted where the whole is not.
cudaError_t launch_validate(const launch_request *r) {
  static const uint32_t largest_grid[] = {INT32_MAX, 65535, 65535};
  static const uint32_t largest_block[] = {1024, 1024, 64};
  for (int axis = 0; axis < 3; axis++)
    if (r->grid[axis] - 1 >= largest_grid[axis] || r->block[axis] - 1 >= largest_block[axis])
      return BAD_CONFIGURATION;
  uint32_t threads = r->block[0] * r->block[1] * r->block[2];
  if (threads > 1024) return BAD_CONFIGURATION;
  device_limits limits;
  TRY(kernel_limits(r->kernel, &limits));
  if (threads > limits.max_threads)
    return threads * round_up(limits.registers, 8) > 64 * KIB ? cudaErrorLaunchOutOfResources
                                                              : cudaErrorInvalidValue;
  return r->shared_bytes > limits.max_dynamic_shared_bytes ? cudaErrorInvalidValue : cudaSuccess;
}

static report_row *row_of(kernel *k) {
  if (!k->row) k->row = report_add(k->name);
  return k->row;
}

cudaError_t launch_kernel(stream *s, const launch_request *request) {
  kernel *k = request->kernel;
  ptx_signature signature;
  launch_choice choice;
  TRY(queues_fault());
  TRY(launch_validate(request));
  if (!kernel_signature(k, &signature)) return cudaErrorInvalidDeviceFunction;
  TRY(kernel_study(k));
  TRY(allocated(row_of(k)));
  TRY(choose_launch(request, &choice));
  report_count(k->row, choice.why_not, request->file, request->line);
  return parts_launch(s, request, &choice);
}

void launch_count_direct(kernel *k, const char *file, int line, const char *why) {
  if (row_of(k)) report_count(k->row, why, file, line);
}

void launch_close_all(void) {
  queues_finish(BLOCK_LOCKED);
  spans_close();
  kernels_each(history_close);
  kernels_each(kernel_close);
  textures_close();
  modules_close();
  services_close();
  bounds_close();
  staging_close();
  allocations_close();
  streams_close();
  queues_close();
  devices.backend->close();
  devices = (device_set){0};
}
