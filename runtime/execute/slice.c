// A launch that may be the program's only one is begun with a slice of its blocks on one device,
// whose time says whether the others should join. One GPU would start those blocks first too.
#include "runtime/execute/launch_op.h"
#include "runtime/execute/weigh.h"

#include <math.h>

// A slice fills the device several times, so that its start and end count for little, and is a
// small share of the launch.
enum { THREADS_IN_A_SLICE = 4 * 2048, LEAST_SLICES = 16, MOST_SLICES = 1024 };

static cudaError_t run_parts(launch_op *l, const part *parts, size_t count, bool is_slice) {
  launch_plan own;
  TRY(launch_plan_make(l->request, parts, count, true, &own));
  cudaError_t status = DECLINED;
  if (!launch_plan_why_not(&own) && !own.needs_rebase && !own.plan.crosses) {
    if (!is_slice) weigh_plan(&l->operation, &own.plan, false);
    status = parts_run(l, &own, AS_COMPILED,
                       is_slice    ? MAY_DECLINE | UNREPORTED
                       : count > 1 ? MAY_DECLINE
                                   : 0);
  }
  launch_plan_free(&own);
  return status;
}

static bool is_idle_within(const stream *s, double seconds) {
  ticket_set work = {0};
  bool is_idle = stream_mark(s, &work) == cudaSuccess && tickets_end_within(&work, seconds);
  LIST_FREE(work);
  return is_idle;
}

static int slowest_axis(const launch_request *r) {
  return r->grid[2] > 1 ? 2 : r->grid[1] > 1;
}

cudaError_t slice_try(operation *o, const proposal *split_up, double patience) {
  launch_op *l = (launch_op *)o;
  const launch_plan *planned = (const launch_plan *)split_up->plan;
  const launch_request *r = l->request;
  int axis = slowest_axis(r);
  double estimate = o->habit->estimate, seconds;
  part slice = part_whole(r);
  slice.count[axis] = (uint32_t)ceil(
      r->grid[axis] * fmax(launch_least_share(r, THREADS_IN_A_SLICE), 1.0 / MOST_SLICES));
  if (slice.count[axis] > r->grid[axis] / LEAST_SLICES || planned->by_trips ||
      planned->plan.merges.count || l->split_form != AS_COMPILED || l->doubts.races ||
      o->holds != NO_HOLD || o->prints || !is_idle_within(o->stream, patience))
    return cudaSuccess;
  stopwatch *watch = o->watch = &o->timed->work;
  cudaError_t status = run_parts(l, &slice, 1, true);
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

part slice_rest(const launch_op *l) {
  part rest = part_whole(l->request);
  rest.first[slowest_axis(l->request)] = l->sliced;
  rest.count[slowest_axis(l->request)] -= l->sliced;
  return rest;
}

// The other blocks are cut as all of them would have been, so that the data goes to its homes.
cudaError_t slice_finish(launch_op *l, proposal *chosen) {
  const launch_plan *planned = (const launch_plan *)chosen->plan;
  if (!chosen->why_not &&
      (planned->by_trips || l->manner != AS_PLANNED || l->split_form != AS_COMPILED))
    return DECLINED;
  part parts[MAX_PARTS], whole = slice_rest(l);
  const part *all = chosen->why_not ? &whole : planned->plan.parts.items;
  size_t count = 0;
  int axis = slowest_axis(l->request);
  for (const part *p = all; p < all + (chosen->why_not ? 1 : planned->plan.parts.count); p++) {
    uint32_t first = (uint32_t)greater(p->first[axis], l->sliced),
             end = p->first[axis] + p->count[axis];
    if (first >= end) continue;
    parts[count] = *p;
    parts[count].first[axis] = first;
    parts[count++].count[axis] = end - first;
  }
  cudaError_t status = run_parts(l, parts, count, false);
  return status == DECLINED && chosen->why_not ? parts_run(l, NULL, AS_COMPILED, 0) : status;
}
