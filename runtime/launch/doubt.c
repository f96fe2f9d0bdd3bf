#include "runtime/launch/doubt.h"

#include "runtime/base/settings.h"
#include "runtime/launch/check.h"
#include "runtime/memory/service.h"

// A cut along a faster axis brings the layers of a slower one closer together in time, so a race
// between those may be lost within one device.
static cudaError_t slower_layers_cross(const pending_launch *l, int cut_axis, bool *out) {
  *out = false;
  for (int axis = cut_axis + 1; axis < 3; axis++) {
    if (l->request->grid[axis] < 2) continue;
    if (l->shape->layers[axis] == UNKNOWN_LAYERS) {
      survey *s;
      layout cut = layout_even(axis, (int)lesser((uint64_t)devices.count, l->request->grid[axis]));
      TRY(shape_split(l->shape, l->request, &cut, &s));
      l->shape->layers[axis] =
          s->why_opaque || s->plan.crosses ? CROSSING_LAYERS : INDEPENDENT_LAYERS;
    }
    *out |= l->shape->layers[axis] == CROSSING_LAYERS;
  }
  return cudaSuccess;
}

static bool merges_sums(const plan *p) {
  LIST_EACH (m, p->merges) {
    if (m->reduces && (m->type == REDUCE_F32 || m->type == REDUCE_F64)) return true;
  }
  return false;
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

static const char *why_unchecked(const plan *p) {
  if (writes_host_memory(p)) return "its blocks may race, and it writes managed or mapped memory";
  if (!services_available()) return "the driver is too old for the kernels that compare";
  return check_fits(p) ? NULL : "its blocks may race, and there is no room to check its split";
}

static const char *const reasons[] = {
    [AWAITS_A_CHECK] = AWAITING_A_CHECK,
    [RACES_SHOW] = "its result depends on the order of its blocks",
    [SUMS_SHOW] =
        "its floating-point atomics give the same bits at every run, and others when split"};

cudaError_t doubt_split(const pending_launch *l, split *found, launch_choice *out) {
  doubts d = {.axis = found->layout.axis, .races = found->survey->plan.crosses};
  bool fits;
  *out = (launch_choice){0};
  if (!d.races) {
    TRY(slower_layers_cross(l, d.axis, &d.races));
    TRY(shape_split(l->shape, l->request, &found->layout, &found->survey));
    if ((out->why_not = survey_why_not(found->survey))) return cudaSuccess;
  }
  const plan *p = &found->survey->plan;
  d.sums = settings.split == SPLIT_AUTO && merges_sums(p);
  if (!d.races && !d.sums) return cudaSuccess;
  TRY(whole_fits(l, &fits));
  evidence *e = history_evidence(l->request);
  TRY(allocated(e));
  evidence_update(e, settings.split == SPLIT_ALWAYS || !fits);
  evidence_note_data(e, renewal_of(p));
  d.sums = d.sums && fits && !e->sums_vary;
  judgement verdict = evidence_judge(e, d, l->pace->launches + 1);
  out->doubts = d;
  out->why_not = verdict == MUST_CHECK ? why_unchecked(p) : reasons[verdict];
  out->manner = verdict == MUST_CHECK ? CHECKED : AS_PLANNED;
  if (out->why_not && !fits) *out = (launch_choice){.manner = IN_TURN};
  return cudaSuccess;
}
