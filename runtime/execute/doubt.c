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
      l->shape->layers[axis] = s->why_opaque || s->plan.crosses || s->plan.marked->allocation
                                   ? CROSSING_LAYERS
                                   : INDEPENDENT_LAYERS;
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

cudaError_t doubt_split(launch_op *l, purpose why, split *found) {
  doubts d = {.axis = found->layout.axis, .races = found->planned->plan.crosses};
  bool fits, must_check;
  l->manner = AS_PLANNED;
  l->doubts = (doubts){0};
  if (found->planned->by_trips || found->layout.repeated)
    return cudaSuccess; // it would have been refused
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
  collect(h, why == TO_RUN);
  evidence_note_data(&h->evidence, renewal_of(p));
  d.sums = d.sums && fits && !h->evidence.sums_vary;
  l->doubts = d;
  const reason *why_not = evidence_judge(&h->evidence, d, profile_of(l)->launches + 1, &must_check);
  if (why != TO_RUN && why_not == WHY(AWAITS_CHECK)) why_not = NULL;
  if (must_check) why_not = why_unchecked(p);
  l->manner = why_not ? IN_TURN : must_check ? CHECKED : AS_PLANNED;
  found->why_not = fits ? why_not : NULL;
  return cudaSuccess;
}
