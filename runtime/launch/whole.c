#include "runtime/launch/whole.h"

#include "runtime/base/settings.h"
#include "runtime/memory/directory.h"

static bool is_everything_on_device_0(void) {
  for (const allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (sets_union(&a->holders) & ~set_of(0)) return false;
  return allocations_in_use() < devices.capacity[0] / 2;
}

// Asking makes the host wait, so a launch on one device asks only if that may spare it a move.
static bool is_worth_asking(const survey *s, bool may_split) {
  if (s->why_opaque) return may_split || !is_everything_on_device_0();
  uint64_t tolerated = settings.split == SPLIT_ALWAYS ? 16 * KIB : 4 * MIB, missing_bytes = 0;
  LIST_EACH (use, s->plan.uses) {
    if (is_mirrored(use->allocation) && !use_is_in_place(use) &&
        route_find(&use->route, use->allocation, &use->wanted))
      missing_bytes += bytemap_bytes(&use->route.missing);
  }
  return missing_bytes > tolerated;
}

static bool must_be_first(const launch_request *r, const survey *s) {
  return r->kernel->why_first || r->kernel->traits.may_wait || s->why_first || s->needs_rebase ||
         r->attribute_count;
}

static cudaError_t place_whole(const pending_launch *l, survey *s) {
  if (s->why_opaque || devices.count == 1 || must_be_first(l->request, s) ||
      plan_is_in_place(&s->plan))
    return cudaSuccess;
  if (plan_move(&s->plan, plan_best_device(&s->plan))) return cudaSuccess;
  s->epoch--; // so that it is made again
  return cudaErrorMemoryAllocation;
}

cudaError_t whole_survey(const pending_launch *l, bool may_split, survey **out) {
  TRY(shape_whole(l->shape, l->request, false, out));
  TRY(place_whole(l, *out));
  if (!(*out)->wanted_bounds || !is_worth_asking(*out, may_split)) return cudaSuccess;
  TRY(shape_whole(l->shape, l->request, true, out));
  return place_whole(l, *out);
}

static launch_choice choice_of(survey *s, const char *why_not) {
  return (launch_choice){.survey = s->why_opaque || s->plan.refusal ? NULL : s, .why_not = why_not};
}

cudaError_t whole_choose(const pending_launch *l, const char *why_not, launch_choice *out) {
  survey *s;
  TRY(whole_survey(l, false, &s));
  *out = choice_of(s, why_not);
  return cudaSuccess;
}

cudaError_t whole_fits(const pending_launch *l, bool *out) {
  survey *s;
  *out = allocations_in_use() <= devices.capacity[0];
  if (*out) return cudaSuccess;
  TRY(whole_survey(l, false, &s));
  *out = choice_of(s, NULL).survey && plan_fits(&s->plan);
  return cudaSuccess;
}

cudaError_t whole_confine(const pending_launch *l, const char *why_not, launch_choice *out) {
  survey *s;
  TRY(shape_unasked(l->shape, l->request, &s));
  *out = choice_of(s, why_not);
  return cudaSuccess;
}
