// A launch that may be the program's only one is begun with a slice of its blocks on one device,
// whose time says whether the others should join. One GPU would start those blocks first too.
#include "runtime/execute/launch_op.h"

#include <math.h>

// A slice fills the device several times, so that its start and end count for little, and is a
// small share of the launch.
enum { THREADS_IN_A_SLICE = 4 * 2048, LEAST_SLICES = 16, MOST_SLICES = 1024 };

static cudaError_t run_slice(launch_op *l, const part *slice) {
  launch_plan own;
  TRY(launch_plan_make(l->request, slice, 1, true, &own));
  cudaError_t status = launch_plan_why_not(&own)
                           ? DECLINED
                           : parts_run(l, &own, AS_COMPILED, MAY_DECLINE | UNREPORTED);
  launch_plan_free(&own);
  return status;
}

static bool is_idle_within(const stream *s, double seconds) {
  ticket_set work = {0};
  bool is_idle = stream_mark(s, &work) == cudaSuccess && tickets_end_within(&work, seconds);
  LIST_FREE(work);
  return is_idle;
}

cudaError_t slice_try(operation *o, const proposal *split_up, double patience) {
  launch_op *l = (launch_op *)o;
  const launch_plan *planned = (const launch_plan *)split_up->plan;
  const launch_request *r = l->request;
  int axis = launch_slowest_axis(r);
  double estimate = o->habit->estimate, seconds;
  part slice = part_whole(r);
  slice.count[axis] = (uint32_t)ceil(
      r->grid[axis] * fmax(launch_least_share(r, THREADS_IN_A_SLICE), 1.0 / MOST_SLICES));
  if (slice.count[axis] > r->grid[axis] / LEAST_SLICES || planned->by_trips ||
      planned->plan.merges.count || planned->plan.parts.items->is_repeated ||
      l->split_form != AS_COMPILED || l->doubts.races || o->holds != NO_HOLD || o->prints ||
      !is_idle_within(o->stream, patience))
    return cudaSuccess;
  stopwatch *watch = o->watch = &o->timed->work;
  cudaError_t status = run_slice(l, &slice);
  o->watch = NULL;
  watch->running = 0;
  if (status != cudaSuccess) return status == DECLINED ? cudaSuccess : status;
  l->sliced = slice.count[axis];
  if (!is_idle_within(o->stream, patience) || timer_read(&watch->each[0], &seconds) != cudaSuccess)
    seconds = patience;
  if (seconds > 0)
    profile_assume(&o->timed->profile, estimate, seconds * r->grid[axis] / slice.count[axis]);
  return cudaSuccess;
}

// The plan for all the blocks holds for the others too, since it lets any block write nothing.
part slice_rest_of(const launch_op *l, part p) {
  int axis = launch_slowest_axis(l->request);
  uint32_t done = (uint32_t)lesser(p.count[axis], l->sliced - lesser(l->sliced, p.first[axis]));
  p.first[axis] += done;
  p.count[axis] -= done;
  return p;
}
