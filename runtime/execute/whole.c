// Launches on one device, which is the one that holds most of their data.
#include "runtime/execute/launch_op.h"

#include <math.h>

#include "runtime/execute/bounds.h"
#include "runtime/execute/reach.h"

static bool is_everything_on_device_0(void) {
  for (const allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (is_mirrored(a) && sets_union(&a->holders) & ~set_of(0)) return false;
  return devices.in_use < devices.capacity[0] / 2;
}

// Asking makes the host wait, so a launch on one device asks only if that may spare it a move.
static bool is_worth_asking(const launch_plan *s, bool may_split) {
  if (s->why_opaque) return may_split || !is_everything_on_device_0();
  uint64_t tolerated = settings.split == SPLIT_ALWAYS ? 16 * KIB : 4 * MIB, missing_bytes = 0;
  LIST_EACH (use, s->plan.uses) {
    if (is_mirrored(use->allocation) && !use_is_in_place(use) &&
        route_find(&use->route, use->allocation, &use->wanted))
      missing_bytes += bytemap_bytes(&use->route.missing);
  }
  return missing_bytes > tolerated;
}

static bool must_be_first(const launch_request *r, const launch_plan *s) {
  return r->kernel->traits.why_first || r->kernel->traits.may_wait || s->why_first ||
         s->needs_rebase || s->scene_epoch || r->attribute_count || r->cooperative ||
         (s->plan.uses_host_memory && devices.managed == PAGES_THRASH);
}

static cudaError_t place_whole(const launch_op *l, launch_plan *s) {
  if (s->why_opaque || devices.count == 1 || must_be_first(l->request, s) ||
      plan_is_in_place(&s->plan))
    return cudaSuccess;
  const launch_request *r = l->request;
  int best = plan_best_device(&s->plan);
  if (devices.architectures[best] != devices.architectures[0] &&
      (s->by_trips ||
       (best < devices.admitted &&
        !kernel_runs_on(r->kernel, AS_COMPILED, launch_block_threads(r), set_of(best)))))
    best = 0;
  if (plan_move(&s->plan, best)) return cudaSuccess;
  s->epoch--; // so that it is made again
  return cudaErrorMemoryAllocation;
}

// A kernel that has settled on scouted splits would be scanned only to price what it will not do.
static bool is_settled(const launch_op *l, purpose why) {
  return why != TO_RUN && l->operation.habit->has_split && profile_of(l)->scouting.made;
}

static cudaError_t whole_plan(const launch_op *l, purpose why, launch_plan **out) {
  TRY(shape_whole(l->shape, l->request, false, out));
  TRY(place_whole(l, *out));
  if (!(*out)->wanted_bounds && !(*out)->awaited) return cudaSuccess;
  if (!launch_plan_why_not(*out) && is_settled(l, why)) return cudaSuccess;
  if ((*out)->wanted_bounds && is_worth_asking(*out, why == TO_WEIGH))
    TRY(shape_whole(l->shape, l->request, true, out));
  // Gathering all the data would wait for the same work, and more.
  if ((*out)->why_opaque && (*out)->awaited && !is_everything_on_device_0() &&
      bounds_await((*out)->awaited))
    TRY(shape_whole(l->shape, l->request, true, out));
  return place_whole(l, *out);
}

// One that may touch anything gathers all the data, and cannot be weighed.
static cudaError_t observe_whole(launch_op *l, purpose why, launch_plan *s) {
  if (!observe_is_possible(l, s) || l->manner == CHECKED ||
      !(s->why_opaque ? why == TO_WEIGH || (why == TO_RUN && !is_everything_on_device_0())
                      : why == TO_RUN))
    return cudaSuccess;
  double all = (double)devices.in_use;
  move_cost gathering = {
      all, fmax(all / devices.speeds.link_bytes_per_second, l->operation.demand.work), 0};
  TRY(observe(l, NULL, s->why_opaque ? gathering : cost_of_mirroring(&s->plan), why, s));
  return place_whole(l, s);
}

static cudaError_t grouped_plan(const launch_op *l, purpose why, launch_plan **out) {
  layout cut = key_range_layout(&l->trips_shape->keys, devices.count);
  cut.gathered = true;
  TRY(shape_split(l->trips_shape, &l->trips_request, &cut, out));
  if (launch_plan_why_not(*out)) return shape_unasked(l->shape, l->request, out);
  return why == TO_CONFINE ? allocated(plan_move(&(*out)->plan, 0)) : place_whole(l, *out);
}

// The host waits to follow its pointers only if that may spare a move, or shows what a split would.
static cudaError_t propose_reach(launch_op *l, purpose why, proposal *out) {
  if (why == TO_CONFINE || devices.count == 1) return cudaSuccess;
  launch_plan_free(&l->reach);
  TRY(reach_plan(l->request,
                 program_policy.rehearsal.way || (why == TO_RUN && !is_everything_on_device_0()),
                 &l->reach));
  if (l->reach.plan.parts.count && !l->reach.plan.refusal) out->plan = &l->reach.plan;
  return cudaSuccess;
}

cudaError_t whole_propose(operation *o, purpose why, proposal *out) {
  launch_op *l = (launch_op *)o;
  launch_plan *s;
  if (!l->shape) return propose_reach(l, why, out);
  if (l->is_grouped)
    TRY(grouped_plan(l, why, &s));
  else
    TRY(why == TO_CONFINE ? shape_unasked(l->shape, l->request, &s) : whole_plan(l, why, &s));
  if (!l->is_grouped) TRY(observe_whole(l, why, s));
  out->plan = s->why_opaque || s->plan.refusal ? NULL : &s->plan;
  out->why_not = why == TO_DESCRIBE && (s->wanted_bounds || observe_is_possible(l, s))
                     ? NULL
                     : launch_plan_why_not(s);
  if (why == TO_WEIGH && !out->why_not) out->price = option_of(&s->plan);
  return s->why_opaque ? propose_reach(l, why, out) : cudaSuccess;
}

cudaError_t whole_fits(const launch_op *l, bool *out) {
  launch_plan *s;
  *out = devices.in_use <= devices.capacity[0];
  if (*out) return cudaSuccess;
  TRY(whole_plan(l, TO_RUN, &s));
  *out = !s->why_opaque && !s->plan.refusal && plan_fits(&s->plan);
  return cudaSuccess;
}
