// Launches on one device, which is the one that holds most of their data.
#include "runtime/execute/launch_op.h"

#include "runtime/execute/bounds.h"

static bool is_everything_on_device_0(void) {
  for (const allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (sets_union(&a->holders) & ~set_of(0)) return false;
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
         s->needs_rebase || r->attribute_count;
}

static cudaError_t place_whole(const launch_op *l, launch_plan *s) {
  if (s->why_opaque || devices.count == 1 || must_be_first(l->request, s) ||
      plan_is_in_place(&s->plan))
    return cudaSuccess;
  if (plan_move(&s->plan, plan_best_device(&s->plan))) return cudaSuccess;
  s->epoch--; // so that it is made again
  return cudaErrorMemoryAllocation;
}

// `may_split` makes it worth waiting for values in memory to learn what the launch touches.
static cudaError_t whole_plan(const launch_op *l, bool may_split, launch_plan **out) {
  TRY(shape_whole(l->shape, l->request, false, out));
  TRY(place_whole(l, *out));
  if (!(*out)->wanted_bounds && !(*out)->awaited) return cudaSuccess;
  if ((*out)->wanted_bounds && is_worth_asking(*out, may_split))
    TRY(shape_whole(l->shape, l->request, true, out));
  // Gathering all the data would wait for the same work, and more.
  if ((*out)->why_opaque && (*out)->awaited && !is_everything_on_device_0() &&
      bounds_await((*out)->awaited))
    TRY(shape_whole(l->shape, l->request, true, out));
  return place_whole(l, *out);
}

static cudaError_t grouped_plan(const launch_op *l, purpose why, launch_plan **out) {
  layout cut = key_range_layout(&l->trips_shape->keys, devices.count);
  cut.gathered = true;
  TRY(shape_split(l->trips_shape, &l->trips_request, &cut, out));
  if (launch_plan_why_not(*out)) return shape_unasked(l->shape, l->request, out);
  return why == TO_CONFINE ? allocated(plan_move(&(*out)->plan, 0)) : place_whole(l, *out);
}

cudaError_t whole_propose(operation *o, purpose why, proposal *out) {
  const launch_op *l = (const launch_op *)o;
  launch_plan *s;
  if (!l->shape) return cudaSuccess;
  if (l->is_grouped)
    TRY(grouped_plan(l, why, &s));
  else
    TRY(why == TO_CONFINE ? shape_unasked(l->shape, l->request, &s)
                          : whole_plan(l, why == TO_WEIGH, &s));
  out->plan = s->why_opaque || s->plan.refusal ? NULL : &s->plan;
  out->why_not = why == TO_DESCRIBE && s->wanted_bounds ? NULL : launch_plan_why_not(s);
  if (why == TO_WEIGH && !out->why_not) out->price = option_of(&s->plan);
  return cudaSuccess;
}

cudaError_t whole_fits(const launch_op *l, bool *out) {
  launch_plan *s;
  *out = devices.in_use <= devices.capacity[0];
  if (*out) return cudaSuccess;
  TRY(whole_plan(l, false, &s));
  *out = !s->why_opaque && !s->plan.refusal && plan_fits(&s->plan);
  return cudaSuccess;
}
