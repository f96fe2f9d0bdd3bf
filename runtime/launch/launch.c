#include "runtime/launch/launch.h"

#include "runtime/base/stack.h"
#include "runtime/launch/check.h"
#include "runtime/launch/choose.h"
#include "runtime/launch/history.h"
#include "runtime/launch/split.h"
#include "runtime/memory/bounds.h"
#include "runtime/memory/service.h"
#include "runtime/memory/staging.h"
#include "runtime/memory/texture.h"
#include "runtime/order/hold.h"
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

static cudaError_t run_chosen(stream *s, const pending_launch *l, launch_choice *choice) {
  cudaError_t status = choice->manner == CHECKED   ? check_launch(s, l, choice)
                       : choice->manner == IN_TURN ? launch_in_turn(s, l, choice)
                                                   : parts_launch(s, l->request, choice);
  if (status != DECLINED) return status;
  if (!choice->may_decline) return launch_in_turn(s, l, choice); // only its check found no room
  l->pace->declined_at = greater(allocations_in_use(), 1);
  TRY(whole_choose(l, NO_ROOM_TO_SPLIT, choice));
  return parts_launch(s, l->request, choice);
}

typedef struct {
  stream *stream;
  const launch_request *request;
} launch_call;

static cudaError_t launch(void *data) {
  stream *s = ((const launch_call *)data)->stream;
  const launch_request *request = ((const launch_call *)data)->request;
  kernel *k = request->kernel;
  ptx_signature signature;
  pending_launch l;
  launch_choice choice;
  if (k->module->gone) return cudaErrorInvalidDeviceFunction; // as a graph may find
  TRY(queues_fault());
  TRY(launch_validate(request));
  if (!kernel_signature(k, &signature)) return cudaErrorInvalidDeviceFunction;
  TRY(kernel_study(k));
  TRY(allocated(row_of(k)));
  TRY(choose_launch(request, &l, &choice));
  cudaError_t status = run_chosen(s, &l, &choice);
  report_count(k->row, choice.why_not, request->file, request->line);
  return status;
}

cudaError_t launch_kernel(stream *s, const launch_request *request) {
  return stack_run(launch, &(launch_call){s, request});
}

void launch_count_direct(kernel *k, const char *file, int line, const char *why) {
  if (row_of(k)) report_count(k->row, why, file, line);
}

void launch_unload(module *m) {
  if (!holds_end_soon()) return;
  queues_finish(BLOCK_LOCKED);
  kernels_each(m, history_close);
  kernels_each(m, kernel_unload);
  module_unload(m);
}

void launch_close_all(void) {
  queues_finish(BLOCK_LOCKED);
  spans_close();
  kernels_each(NULL, history_close);
  kernels_each(NULL, kernel_close);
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
