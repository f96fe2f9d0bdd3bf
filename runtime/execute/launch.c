#include "runtime/execute/launch.h"

#include "runtime/base/stack.h"
#include "runtime/execute/launch_op.h"
#include "runtime/execute/reach.h"
#include "runtime/execute/record.h"
#include "runtime/execute/scene.h"
#include "runtime/execute/start.h"
#include "runtime/execute/weigh.h"
#include "runtime/memory/texture.h"
#include "runtime/order/replay.h"

#include <cuda_runtime_api.h>
#include <math.h>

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
  uint32_t threads = launch_block_threads(r);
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

static cudaError_t run_split(launch_op *l, launch_plan *planned) {
  if (l->manner == IN_TURN) return launch_in_turn(l, 0);
  cudaError_t status = l->manner == CHECKED
                           ? check_launch(l, planned)
                           : parts_run(l, planned, l->split_form, l->fits_whole ? MAY_DECLINE : 0);
  if (status == DECLINED && !l->fits_whole)
    return launch_in_turn(l, 0); // only its check found no room
  if (status == DECLINED) profile_of(l)->declined_at = greater(devices.in_use, 1);
  return status;
}

// Hazards do not follow the heap, so a launch that may use it keeps its stream's order.
static cudaError_t run_whole(launch_op *l, launch_plan *planned) {
  const kernel *k = l->request->kernel;
  bool is_opaque = !planned || planned == &l->reach;
  bool changes_scene = scene_may_change(l->request, !is_opaque);
  if (changes_scene) scene_begin_change(l->operation.stream, l->request);
  if (is_opaque) reach_note_launch(l->request);
  l->operation.visible |= is_opaque;
  cudaError_t status = parts_run(l, planned, AS_COMPILED, 0);
  if (changes_scene) scene_end_change();
  const kernel_origins *o = is_opaque && k->analysis ? analysis_origins(k->analysis) : NULL;
  if (is_opaque && status == cudaSuccess && (!o || o->uses_surfaces)) arrays_note_stores();
  return status;
}

static cudaError_t run(operation *o, proposal *chosen) {
  launch_op *l = (launch_op *)o;
  launch_plan *planned = (launch_plan *)chosen->plan;
  weigh_plan(o, chosen->plan, chosen->why_not || l->manner == AS_PLANNED);
  profile_of(l)->scouting.served += planned && planned->plan.is_scouted;
  uint32_t groups = planned && planned->by_trips ? (uint32_t)planned->plan.parts.count : 0;
  TRY(chosen->why_not ? run_whole(l, planned) : run_split(l, planned));
  return groups ? trips_finish(l, groups) : cudaSuccess;
}

static const reason *why_whole(const launch_request *r) {
  const ptx_instruction *at;
  const reason *why_not = traits_why_not(&r->kernel->traits, &at);
  if (why_not) return why_not;
  if (r->cooperative) return WHY(COOPERATIVE);
  if (r->attribute_count) return WHY(ATTRIBUTES);
  return r->grid[0] == 1 && r->grid[1] == 1 && r->grid[2] == 1 ? WHY(ONE_BLOCK) : NULL;
}

double launch_least_share(const launch_request *r, uint32_t threads_to_fill) {
  double blocks_to_fill = fmax(1, floor((double)threads_to_fill / launch_block_threads(r)));
  return 1 / ceil((double)r->grid[0] * r->grid[1] * r->grid[2] / devices.multiprocessors /
                  blocks_to_fill);
}

// A kernel that may touch anything is timed too, but all its launches are alike.
static cudaError_t recall_history(launch_op *l) {
  const launch_request *r = l->request;
  operation *o = &l->operation;
  TRY(allocated((o->timed = history_profile(r))));
  o->habit = history_habit(r->kernel);
  o->demand.least_share = launch_least_share(r, 1);
  if (r->kernel->traits.why_opaque) return cudaSuccess;
  TRY(allocated((l->shape = history_shape(r))));
  o->recurs = l->shape->launches++;
  o->habit = &l->shape->habit;
  if (settings.split != SPLIT_AUTO || devices.count == 1 || o->why_whole) return cudaSuccess;
  TRY(trips_fix_grouping(l));
  o->demand.needs_all = l->is_grouped;
  if (o->demand.least_share * devices.count > 1 && kernel_find_trips(r->kernel))
    o->demand.least_share = 0;
  return cudaSuccess;
}

static cudaError_t launch(void *data) {
  launch_op *l = data;
  operation *o = &l->operation;
  kernel *k = l->request->kernel;
  ptx_signature signature;
  if (k->module->gone) return cudaErrorInvalidDeviceFunction; // as a graph may find
  TRY(queues_fault());
  TRY(launch_validate(l->request));
  if (!kernel_signature(k, &signature)) return cudaErrorInvalidDeviceFunction;
  TRY(kernel_study(k));
  TRY(allocated((o->row = row_of(k))));
  o->name = o->row->name;
  o->is_sequel = kernel_is_derived(k);
  o->prints = k->traits.prints;
  o->holds = k->traits.may_wait ? HOLD : k->traits.lingers ? DELAY : NO_HOLD;
  o->why_whole = why_whole(l->request);
  TRY(recall_history(l));
  if (record_is_open()) TRY(launch_record(l));
  cudaError_t status = operation_run(o);
  launch_plan_free(&l->reach);
  return status;
}

cudaError_t launch_kernel(stream *s, const launch_request *request) {
  static const operation_kind kind = {
      whole_propose, split_propose,           run, slice_try, parts_load,
      parts_prepare, .run_part = parts_launch};
  bool is_first = !request->kernel->studied;
  record_begin();
  cudaError_t status =
      stack_run(launch, &(launch_op){{&kind, s, .file = request->file, .line = request->line},
                                     .request = request});
  record_end(is_first);
  return status;
}

void launch_count_direct(kernel *k, const char *file, int line, const reason *why) {
  if (row_of(k)) report_count(k->row, why, file, line);
}

void launch_unload(module *m) {
  if (!holds_end_soon()) return;
  queues_finish(BLOCK_LOCKED);
  start_forget();
  replay_forget();
  scene_forget(m);
  kernels_each(m, history_close);
  kernels_each(m, kernel_unload);
  module_unload(m);
}
