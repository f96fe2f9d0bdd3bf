#include "runtime/launch/choose.h"

#include "runtime/base/settings.h"
#include "runtime/launch/history.h"
#include "runtime/launch/run.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/service.h"

#include <math.h>

typedef struct {
  const launch_request *request;
  shape *shape;
  pace *pace;
} launch;

static const char would_not_pay[] = "splitting it would not pay";

// For the driver to compile a variant.
static const double seconds_to_compile = 0.05;

// The reasons that need no look at the arguments.
static const char *why_not_at_all(const launch_request *r) {
  const kernel *k = r->kernel;
  if (devices.count == 1) return "there is only one device";
  if (settings.split == SPLIT_NEVER) return "MGPU_SPLIT is never";
  if (k->traits.why_whole || k->why_first)
    return k->traits.why_whole ? k->traits.why_whole : k->why_first;
  if (r->cooperative) return "it is launched cooperatively";
  if (r->attribute_count) return "it is launched with attributes";
  return r->grid[0] == 1 && r->grid[1] == 1 && r->grid[2] == 1 ? "it has only one block" : NULL;
}

static bool fits(const plan *p) {
  EACH_DEVICE (device, p->devices) {
    if (allocations_in_use() > devices.capacity[device] / 2 &&
        plan_memory(p, device) + p->uses.count * DEVICE_GRANULE > devices.capacity[device])
      return false;
  }
  return true;
}

static bool is_everything_on_device_0(void) {
  for (const allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (sets_union(&a->holders) & ~set_of(0)) return false;
  return allocations_in_use() < devices.capacity[0] / 2;
}

// Asking makes the host wait, so a launch on one device asks only if that may spare it a move.
static bool is_worth_asking(const survey *s, bool may_split) {
  if (s->why_opaque) return may_split || !is_everything_on_device_0();
  uint64_t tolerated = settings.split == SPLIT_ALWAYS ? 16 * KIB : 4 * MIB, missing_bytes = 0;
  bytemap missing = {0};
  LIST_EACH (use, s->plan.uses) {
    if (is_mirrored(use->allocation) && directory_missing(&missing, use->allocation, &use->wanted))
      missing_bytes += bytemap_bytes(&missing);
  }
  bytemap_free(&missing);
  return missing_bytes > tolerated;
}

static bool must_be_first(const launch_request *r, const survey *s) {
  return r->kernel->why_first || s->why_first || s->needs_rebase || r->attribute_count;
}

static cudaError_t place_whole(const launch *l, survey *s) {
  if (s->why_opaque || devices.count == 1 || must_be_first(l->request, s) ||
      plan_is_in_place(&s->plan))
    return cudaSuccess;
  if (plan_move(&s->plan, plan_best_device(&s->plan))) return cudaSuccess;
  s->epoch--; // so that it is made again
  return cudaErrorMemoryAllocation;
}

static cudaError_t survey_whole(const launch *l, bool may_split, survey **out) {
  TRY(shape_whole(l->shape, l->request, false, out));
  TRY(place_whole(l, *out));
  if (!(*out)->wanted_bounds || !is_worth_asking(*out, may_split)) return cudaSuccess;
  TRY(shape_whole(l->shape, l->request, true, out));
  return place_whole(l, *out);
}

// Split kernels whose results a launch on one device has to gather learn what they cost it.
static void assign_blame(const plan *p) {
  LIST_EACH (use, p->uses) {
    allocation *a = use->allocation;
    if (a->blame) *a->blame += cost_of_mirroring_use(use).seconds;
    a->blame = NULL;
  }
}

static void assign_all_blame(void) {
  for (allocation *a = allocation_from(0); a; a = allocation_after(a)) {
    if (a->blame) *a->blame += (double)a->size / devices.speeds.link_bytes_per_second;
    a->blame = NULL;
  }
}

static cudaError_t run_whole(const launch *l, const char *why_not, launch_choice *out) {
  survey *s;
  TRY(survey_whole(l, false, &s));
  bool opaque = s->why_opaque || s->plan.refusal;
  *out = (launch_choice){.survey = opaque ? NULL : s, .why_not = why_not};
  if (opaque)
    assign_all_blame();
  else
    assign_blame(&s->plan);
  return cudaSuccess;
}

static kernel_form form_for(const kernel *k, const survey *s) {
  if (s->needs_rebase) return WITH_REBASE;
  return k->signature.has_part && !k->traits.raw_block_index ? AS_COMPILED : WITH_OFFSETS;
}

static const char *why_not_like_this(const survey *s) {
  return s->why_opaque ? s->why_opaque : s->why_first ? s->why_first : s->plan.refusal;
}

// What a layout costs now, and a share of what it will go on costing if its inputs change.
static double score(const launch *l, const layout *cut, const plan *p) {
  move_cost moves = moves_added(cost_of_mirroring(p), cost_of_merging(p));
  moves.seconds += plan_replicated_bytes(p) / cut->width / devices.speeds.link_bytes_per_second / 4;
  double work = l->pace->slowness * cost_of_work(p);
  if (settings.split == SPLIT_AUTO) return cost_of_launch(p, work, moves) + (fits(p) ? 0 : 1e6);
  return (moves.bytes + plan_replicated_bytes(p) / 4 + 64 * moves.calls + 1) *
             pow((double)devices.count / cut->width, 3) +
         (fits(p) ? 0 : 1e18);
}

typedef struct {
  layout layout;
  survey *survey;
  const char *why_not;
} split;

// The slowest-varying axis comes first and wins ties, since it usually gives contiguous parts.
static cudaError_t find_best_split(const launch *l, int width, split *out) {
  double best = INFINITY;
  *out = (split){0};
  for (int axis = 2; axis >= 0; axis--) {
    layout cut = {axis, (int)lesser((uint64_t)width, l->request->grid[axis])};
    survey *s;
    if (cut.width < 2) continue;
    TRY(shape_split(l->shape, l->request, &cut, &s));
    const char *why_not = why_not_like_this(s);
    double cost = why_not ? INFINITY : score(l, &cut, &s->plan);
    if (why_not && !out->survey) out->why_not = why_not;
    if (cost * 1.02 < best) {
      best = cost;
      *out = (split){cut, s, NULL};
    }
  }
  // Looking at a later axis may have outdated the survey.
  return out->survey ? shape_split(l->shape, l->request, &out->layout, &out->survey) : cudaSuccess;
}

static bool is_power_of_two_or_zero(uint64_t n) {
  return !has_several(n);
}

// Data that has settled keeps its layout the best, so the others are looked at ever more seldom.
static cudaError_t find_split(const launch *l, int width, split *out) {
  const layout *last = &l->pace->layout;
  uint64_t launches = l->pace->launches - l->pace->way_since;
  if (last->width == width && l->request->grid[last->axis] >= (uint32_t)width &&
      !is_power_of_two_or_zero(launches)) {
    *out = (split){.layout = *last};
    TRY(shape_split(l->shape, l->request, last, &out->survey));
    if (!why_not_like_this(out->survey) && (l->shape->launches || fits(&out->survey->plan)))
      return cudaSuccess;
  }
  return find_best_split(l, width, out);
}

static cudaError_t run_split(const launch *l, split found, launch_choice *out) {
  kernel *k = l->request->kernel;
  const uint32_t *block = l->request->block;
  const char *why_not = found.survey ? why_not_like_this(found.survey) : found.why_not;
  if (!why_not)
    why_not = kernel_try_form(k, form_for(k, found.survey), block[0] * block[1] * block[2]);
  if (!why_not && found.survey->plan.merges.count && !services_available())
    why_not = "the driver is too old for the kernels that merge";
  if (why_not) return run_whole(l, why_not, out);
  *out = (launch_choice){.survey = found.survey, .form = form_for(k, found.survey)};
  l->pace->layout = found.layout;
  LIST_EACH (use, found.survey->plan.uses) {
    if (use->owners.count && settings.split == SPLIT_AUTO) use->allocation->blame = &l->pace->blame;
  }
  return cudaSuccess;
}

static double seconds_to_prepare(const kernel *k, const survey *s) {
  kernel_form form = form_for(k, s);
  bool compiled = form == AS_COMPILED || (k->code[form] && k->code[form]->tried);
  return (compiled ? 0 : seconds_to_compile) +
         size_of(s->plan.devices & ~queues_devices()) * devices.speeds.seconds_to_start;
}

static cudaError_t weigh(const launch *l, const char **why_not) {
  survey *whole;
  split found;
  TRY(survey_whole(l, true, &whole));
  if ((*why_not = why_not_like_this(whole))) {
    pace_settle(l->pace, ON_ONE);
    return cudaSuccess;
  }
  *why_not = would_not_pay;
  option options[2] = {
      {&whole->plan, cost_of_work(&whole->plan), cost_of_mirroring(&whole->plan), 0}};
  double on_one = cost_of_launch(&whole->plan, l->pace->slowness * options[ON_ONE].work,
                                 options[ON_ONE].mirroring);
  bool must_split = !fits(&whole->plan);
  if (!must_split && on_one < devices.count * devices.speeds.seconds_per_call) {
    pace_settle(l->pace, ON_ONE);
    return cudaSuccess;
  }
  TRY(find_split(l, devices.count, &found));
  if (!found.survey || must_split) {
    *why_not = found.why_not;
    pace_settle(l->pace, found.survey ? ON_SEVERAL : ON_ONE);
    return cudaSuccess;
  }
  const plan *p = &found.survey->plan;
  options[ON_SEVERAL] = (option){p, cost_of_work(p), cost_of_mirroring(p),
                                 seconds_to_prepare(l->request->kernel, found.survey)};
  l->pace->layout = found.layout;
  pace_weigh(l->pace, options);
  return cudaSuccess;
}

static cudaError_t choose_by_pace(const launch *l, launch_choice *out) {
  split found;
  if (pace_is_due(l->pace) || allocations_in_use() > devices.capacity[0] / 2)
    TRY(weigh(l, &l->pace->why_not));
  if (l->pace->way == ON_ONE) {
    TRY(run_whole(l, l->pace->why_not, out));
  } else {
    TRY(find_split(l, devices.count, &found));
    TRY(run_split(l, found, out));
  }
  if (out->survey) out->stopwatch = pace_stopwatch(l->pace, &out->survey->plan);
  return cudaSuccess;
}

cudaError_t choose_launch(const launch_request *request, launch_choice *out) {
  if (request->kernel->traits.why_opaque) {
    *out = (launch_choice){.why_not = request->kernel->traits.why_opaque};
    assign_all_blame();
    return cudaSuccess;
  }
  launch l = {request, history_shape(request), history_pace(request)};
  TRY(allocated(l.shape && l.pace));
  const char *why_not = why_not_at_all(request);
  split found;
  if (why_not) {
    TRY(run_whole(&l, why_not, out));
  } else if (settings.split == SPLIT_AUTO) {
    TRY(choose_by_pace(&l, out));
  } else {
    TRY(find_split(&l, devices.count, &found));
    TRY(run_split(&l, found, out));
  }
  l.shape->launches++;
  l.pace->launches++;
  return cudaSuccess;
}
