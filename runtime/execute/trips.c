// Launches that are cut by trips: the derived kernel's request, its partials, and its finish.
#include "runtime/base/table.h"
#include "runtime/execute/launch_op.h"
#include "runtime/order/hold.h"
#include "runtime/plan/cost.h"
#include "runtime/policy/choice.h"
#include "runtime/policy/homes.h"

#include <math.h>
#include <string.h>

// A stream's order keeps its launches from using its partials at the same time. A group has the
// same share of them in every launch, so that share stays on its device.
static table partials_by_stream;

static void release(void *partials) {
  allocation_free(partials);
}

void launch_forget_stream(const stream *s) {
  allocation *partials = s ? table_take(&partials_by_stream, (uintptr_t)s) : NULL;
  if (partials) release(partials);
  if (!s) table_clear(&partials_by_stream, release);
}

// NULL for want of memory.
static allocation *partials_for(const stream *s, uint64_t group_bytes) {
  allocation *partials = table_get(&partials_by_stream, (uintptr_t)s);
  uint64_t size = round_up(group_bytes, 4 * KIB) * (uint64_t)devices.count;
  if (partials && partials->requested >= size) return partials;
  launch_forget_stream(s);
  if (allocation_new(size, BY_THE_RUNTIME, &partials) != cudaSuccess) return NULL;
  if (table_put(&partials_by_stream, (uintptr_t)s, partials)) return partials;
  release(partials);
  return NULL;
}

static double threads_of(const launch_request *r) {
  double threads = 1;
  for (int axis = 0; axis < 3; axis++) threads *= (double)r->grid[axis] * r->block[axis];
  return 8 * ceil(threads / 8);
}

double trips_partial_bytes(const launch_op *l) {
  return threads_of(l->request) * l->request->kernel->trips->rewritten.bytes_for_a_thread;
}

static cudaError_t make_request(launch_op *l, kernel *derived, const trip_arguments *own) {
  static _Alignas(64) uint8_t arguments[MAX_VARIANT_ARGUMENT_BYTES];
  const kernel *k = l->request->kernel;
  l->trips_request = *l->request;
  l->trips_request.kernel = derived;
  l->trips_request.arguments = memset(arguments, 0, derived->signature.bytes);
  memcpy(arguments, l->request->arguments, k->signature.bytes);
  memcpy(arguments + derived->signature.bytes - sizeof *own, own, sizeof *own);
  return parts_write_variables(k, &k->trips->variant, 0, arguments);
}

cudaError_t trips_prepare(launch_op *l, double data_bytes) {
  const launch_request *r = l->request;
  const kernel_trips *t = l->trips_shape ? NULL : kernel_find_trips(r->kernel);
  if (!t || !trips_suit_block(&t->rewritten, r->block) ||
      trips_partial_bytes(l) * devices.count > data_bytes / 8)
    return cudaSuccess;
  kernel *derived = kernel_derive(r->kernel);
  trip_arguments own = {.threads = (uint64_t)threads_of(r)};
  if (derived && t->rewritten.bytes_for_a_thread) {
    const allocation *partials =
        partials_for(l->operation.stream, (uint64_t)trips_partial_bytes(l));
    if (!partials) return cudaSuccess;
    own.partials = partials->base;
    own.group_bytes = partials->requested / (uint64_t)devices.count;
  }
  if (!derived || make_request(l, derived, &own) != cudaSuccess) return cudaSuccess;
  shape *s = history_shape(&l->trips_request);
  TRY(allocated(s));
  s->launches++;
  if (!s->keys.is_known) TRY(key_range_find(&l->trips_request, &s->keys));
  if (s->keys.layers >= (uint64_t)devices.count) l->trips_shape = s;
  return cudaSuccess;
}

const reason *trips_why_not_ready(const launch_op *l) {
  const launch_request *r = &l->trips_request;
  if (launch_validate(r) == cudaSuccess) return NULL;
  r->kernel->trips->is_unusable = true;
  return WHY(VARIANT_REGISTERS);
}

// Whether the groups share out its largest array in slabs, and little else has to be on them all.
static cudaError_t is_to_group(launch_op *l, bool *out) {
  launch_plan *whole, *groups;
  *out = false;
  TRY(shape_unasked(l->shape, l->request, &whole));
  if (launch_plan_why_not(whole) || !choice_is_to_group(&whole->plan, SHORTEST_GROUP_OF_TRIPS))
    return cudaSuccess;
  TRY(trips_prepare(l, plan_data_bytes(&whole->plan)));
  if (!l->trips_shape) return cudaSuccess;
  layout even = key_range_layout(&l->trips_shape->keys, devices.count);
  TRY(shape_split(l->trips_shape, &l->trips_request, &even, &groups));
  *out = !launch_plan_why_not(groups) && l->request->kernel->trips->rewritten.skips &&
         homes_count_slabs(&groups->plan) &&
         plan_replicated_bytes(&groups->plan) <= plan_data_bytes(&groups->plan) / 8;
  return cudaSuccess;
}

// How reals are grouped shows in their sum. So under `auto` the launch's shape alone decides that,
// and timings decide only whether the groups run on several devices or on one.
cudaError_t trips_fix_grouping(launch_op *l) {
  if (l->shape->grouping == UNKNOWN_GROUPING) {
    const kernel_trips *t = kernel_find_trips(l->request->kernel);
    bool groups = false;
    if (t && t->rewritten.regroups) TRY(is_to_group(l, &groups));
    l->shape->grouping = groups ? GROUPED : UNGROUPED;
  }
  if (l->shape->grouping == GROUPED) TRY(trips_prepare(l, INFINITY));
  if (l->shape->grouping != GROUPED || !l->trips_shape) return cudaSuccess;
  const kernel_code *code = l->trips_request.kernel->code[AS_COMPILED];
  l->is_grouped = ((code && code->functions[0]) || holds_end_soon()) && !trips_why_not_ready(l);
  return cudaSuccess;
}

cudaError_t trips_finish(const launch_op *l, uint32_t groups) {
  if (!l->request->kernel->trips->rewritten.has_finish) return cudaSuccess;
  launch_request finish = trip_request_as(&l->trips_request, FINISH, groups);
  return launch_kernel(l->operation.stream, &finish);
}
