// Lets a split go ahead only as far as the evidence allows: see policy/evidence.h.
#include "runtime/execute/launch_op.h"

#include "runtime/memory/builtin_kernels.h"
#include "runtime/plan/cost.h"

// A cut along a faster axis brings the layers of a slower one closer together in time, so a race
// between those may be lost within one device.
static cudaError_t slower_layers_cross(const launch_op *l, int cut_axis, bool *out) {
  *out = false;
  for (int axis = cut_axis + 1; axis < 3; axis++) {
    if (l->request->grid[axis] < 2) continue;
    if (l->shape->layers[axis] == UNKNOWN_LAYERS) {
      launch_plan *s;
      layout cut = layout_even(axis, (int)lesser((uint64_t)devices.count, l->request->grid[axis]));
      TRY(shape_split(l->shape, l->request, &cut, &s));
      l->shape->layers[axis] =
          s->why_opaque || s->plan.crosses ? CROSSING_LAYERS : INDEPENDENT_LAYERS;
    }
    *out |= l->shape->layers[axis] == CROSSING_LAYERS;
  }
  return cudaSuccess;
}

// The host may be using the bytes beside those that the kernel really writes.
static bool writes_host_memory(const plan *p) {
  LIST_EACH (use, p->uses) {
    if (use->allocation->kind == ON_HOST && use->owners.count) return true;
  }
  return false;
}

static uint64_t renewal_of(const plan *p) {
  uint64_t renewal = 0;
  LIST_EACH (use, p->uses) renewal += use->allocation->renewal;
  return renewal;
}

static const reason *why_unchecked(const plan *p) {
  if (writes_host_memory(p)) return WHY(RACE_ON_HOST);
  return check_fits(p) ? builtins_why_not(p->devices) : WHY(NO_ROOM_TO_CHECK);
}

// Reads the latest check if it has ended. With `patient`, waits for it unless a hold is in the way.
static void collect(check_history *h, bool patient) {
  run_result results[RUNS];
  if (!h->evidence.is_pending) return;
  if (!(patient && holds_end_soon()) && !tickets_end_within(&h->done_when, 0)) return;
  bool has_results = tickets_finish(&h->done_when, BLOCK_LOCKED) == cudaSuccess;
  for (check_run run = SPLIT_RUN; run < RUNS; run++)
    results[run] =
        (run_result){digest_value(&h->digests[run].plain), digest_value(&h->digests[run].sums)};
  evidence_conclude(&h->evidence, has_results ? results : NULL);
}

cudaError_t doubt_split(launch_op *l, split *found) {
  doubts d = {.axis = found->layout.axis, .races = found->planned->plan.crosses};
  bool fits, must_check;
  l->manner = AS_PLANNED;
  if (found->planned->by_trips) return cudaSuccess; // it would have been refused
  if (!d.races) {
    TRY(slower_layers_cross(l, d.axis, &d.races));
    TRY(shape_split(l->shape, l->request, &found->layout, &found->planned));
    if ((found->why_not = launch_plan_why_not(found->planned))) return cudaSuccess;
  }
  const plan *p = &found->planned->plan;
  d.sums = settings.split == SPLIT_AUTO && plan_merges_reals(p);
  if (!d.races && !d.sums) return cudaSuccess;
  TRY(whole_fits(l, &fits));
  check_history *h = history_checks(l->request);
  TRY(allocated(h));
  collect(h, settings.split == SPLIT_ALWAYS || !fits);
  evidence_note_data(&h->evidence, renewal_of(p));
  d.sums = d.sums && fits && !h->evidence.sums_vary;
  l->doubts = d;
  const reason *why_not = evidence_judge(&h->evidence, d, profile_of(l)->launches + 1, &must_check);
  if (must_check) why_not = why_unchecked(p);
  l->manner = why_not ? IN_TURN : must_check ? CHECKED : AS_PLANNED;
  found->why_not = fits ? why_not : NULL;
  return cudaSuccess;
}

// Until its first check is read it runs whole, and its split begins only then.
bool doubt_awaits_first_check(const launch_op *l) {
  profile *p = profile_of(l);
  bool must_check;
  check_history *h = p->way == ON_SEVERAL ? history_checks(l->request) : NULL;
  if (!h || !h->evidence.is_pending || devices.in_use > devices.capacity[0]) return false;
  if (evidence_judge(&h->evidence, h->evidence.checked, 0, &must_check) != WHY(AWAITS_CHECK))
    return false;
  p->way_since = p->launches;
  collect(h, false);
  return h->evidence.is_pending;
}
