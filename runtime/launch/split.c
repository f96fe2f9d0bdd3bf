#include "runtime/launch/split.h"

#include "runtime/base/settings.h"
#include "runtime/launch/doubt.h"
#include "runtime/launch/weigh.h"
#include "runtime/memory/service.h"

#include <math.h>

// For the driver to compile a variant.
static const double seconds_to_compile = 0.05;

static kernel_form form_for(const kernel *k, const survey *s) {
  if (s->needs_rebase) return WITH_REBASE;
  return k->signature.has_part && !k->traits.raw_block_index ? AS_COMPILED : WITH_OFFSETS;
}

double split_seconds_to_compile(const kernel *k, const survey *s) {
  kernel_form form = form_for(k, s);
  return form == AS_COMPILED || (k->code[form] && k->code[form]->tried) ? 0 : seconds_to_compile;
}

static double score(const pending_launch *l, const plan *p) {
  option o = option_of(p);
  return option_score(&o, l->pace->work.believed);
}

static cudaError_t try_layout(const pending_launch *l, const layout *cut, split *out) {
  *out = (split){.layout = *cut};
  TRY(shape_split(l->shape, l->request, cut, &out->survey));
  if ((out->why_not = survey_why_not(out->survey))) out->survey = NULL;
  return cudaSuccess;
}

// Work that its data makes uneven is dealt in turn from the first launch, which may be the only
// one, if moving that data would be little beside it.
static cudaError_t deal_if_uneven(const pending_launch *l, split *found) {
  const uint32_t *grid = l->request->grid;
  const plan *p = &found->survey->plan;
  double work = l->pace->work.believed * cost_of_work(p);
  if (settings.split != SPLIT_AUTO || !found->survey->uneven || p->merges.count ||
      l->pace->tuning.failed[DEAL_IN_TURN] ||
      !can_deal_in_turn(&found->layout, grid[found->layout.axis],
                        (uint64_t)grid[0] * grid[1] * grid[2], work) ||
      plan_data_bytes(p) / devices.speeds.link_bytes_per_second > work / 10)
    return cudaSuccess;
  double replicated = plan_replicated_bytes(p);
  split dealt;
  layout cut = found->layout;
  cut.rounds = MAX_ROUNDS;
  TRY(try_layout(l, &cut, &dealt));
  if (!dealt.survey || dealt.survey->plan.merges.count ||
      plan_replicated_bytes(&dealt.survey->plan) > replicated)
    cut.rounds = 1;
  return try_layout(l, &cut, found);
}

// False if the devices' data is as good as equal already, or too unlike for shares to mend.
static bool has_unequal_data(const plan *p, double bytes[MAX_DEVICES]) {
  double most = 0, mean = 0;
  EACH_DEVICE (device, p->devices) {
    bytes[device] = plan_device_bytes(p, device);
    mean += bytes[device] / size_of(p->devices);
    most = fmax(most, bytes[device]);
  }
  return most > 1.001 * mean && most < 1.5 * mean;
}

// Where some blocks have more data than others, equal shares of the blocks miss the equal shares of
// the data that other kernels leave, and the difference moves at every launch.
static cudaError_t share_data_equally(const pending_launch *l, split *found) {
  enum { TRIES = 3 };
  layout best = found->layout, cut = best;
  double to_beat = cost_of_mirroring(&found->survey->plan).bytes / 2, bytes[MAX_DEVICES] = {0};
  if (cut.weights[0] || cut.rounds > 1 || to_beat < MIB || l->pace->launches == l->pace->way_since)
    return cudaSuccess;
  for (int i = 0; i < TRIES && found->survey && has_unequal_data(&found->survey->plan, bytes);
       i++) {
    layout_rebalance(&cut, bytes);
    TRY(try_layout(l, &cut, found));
    double moved = found->survey ? cost_of_mirroring(&found->survey->plan).bytes : INFINITY;
    if (moved < to_beat) best = cut;
    to_beat = fmin(to_beat, moved);
  }
  return try_layout(l, &best, found);
}

// The slowest-varying axis comes first and wins ties, since it usually gives contiguous parts.
static cudaError_t find_best(const pending_launch *l, int width, split *out) {
  const layout *last = &l->pace->layout;
  double best = INFINITY;
  *out = (split){0};
  for (int axis = 2; axis >= 0; axis--) {
    layout cut = layout_even(axis, (int)lesser((uint64_t)width, l->request->grid[axis]));
    split tried;
    if (cut.width < 2) continue;
    TRY(try_layout(l, last->axis == axis && last->width == cut.width ? last : &cut, &tried));
    if (tried.survey && !plan_fits(&tried.survey->plan)) TRY(try_layout(l, &cut, &tried));
    double cost = tried.survey ? score(l, &tried.survey->plan) : INFINITY;
    if (cost * 1.02 < best || best == INFINITY) *out = tried;
    best = fmin(best, cost);
  }
  if (!out->survey) return cudaSuccess;
  layout chosen = out->layout;
  TRY(try_layout(l, &chosen, out)); // a later survey may have outdated this one
  if (out->survey) TRY(share_data_equally(l, out));
  return out->survey ? deal_if_uneven(l, out) : cudaSuccess;
}

static bool moves_much(const plan *p) {
  move_cost mirroring = cost_of_mirroring(p);
  return mirroring.bytes > MIB && mirroring.bytes > plan_data_bytes(p) / 8;
}

// Data that has settled keeps its layout the best, so the others are looked at ever more seldom.
// Data that has not, as in a loop of transposes, may want another axis at each launch.
static cudaError_t find(const pending_launch *l, int width, split *out) {
  const layout *last = &l->pace->layout;
  bool is_time_to_look = !has_several(l->pace->launches - l->pace->way_since);
  if (last->width == width && l->request->grid[last->axis] >= (uint32_t)width && !is_time_to_look) {
    TRY(try_layout(l, last, out));
    if (out->survey && plan_fits(&out->survey->plan) && !moves_much(&out->survey->plan))
      return cudaSuccess;
  }
  return find_best(l, width, out);
}

cudaError_t split_find(const pending_launch *l, int width, split *out) {
  bool has_room_whole;
  TRY(find(l, width, out));
  bool was_declined = l->pace->declined_at && allocations_in_use() >= l->pace->declined_at;
  if (!out->survey || (plan_fits(&out->survey->plan) && !was_declined)) return cudaSuccess;
  TRY(whole_fits(l, &has_room_whole));
  if (has_room_whole) *out = (split){.why_not = NO_ROOM_TO_SPLIT};
  return cudaSuccess;
}

// Loading code may make the driver wait for all work.
static bool is_loaded(const kernel *k, const survey *s) {
  const kernel_code *code = k->code[form_for(k, s)];
  EACH_DEVICE (device, s->plan.devices) {
    if (!code || !code->functions[device]) return false;
  }
  return true;
}

static const char *why_not_ready(const pending_launch *l, const survey *s) {
  kernel *k = l->request->kernel;
  const uint32_t *block = l->request->block;
  if (!devices.strict && !is_loaded(k, s) && !holds_end_soon()) return BEHIND_A_HOLD;
  if (s->plan.merges.count && !services_available())
    return "the driver is too old for the kernels that merge";
  return kernel_try_form(k, form_for(k, s), block[0] * block[1] * block[2]);
}

cudaError_t split_choose(const pending_launch *l, split *found, launch_choice *out) {
  const char *why_not = found->survey ? why_not_ready(l, found->survey) : found->why_not;
  if (why_not) return whole_choose(l, why_not, out);
  TRY(doubt_split(l, found, out));
  if (out->why_not) return whole_choose(l, out->why_not, out);
  out->survey = found->survey;
  out->form = form_for(l->request->kernel, found->survey);
  TRY(whole_fits(l, &out->may_decline));
  pace_use_layout(l->pace, &found->layout);
  return cudaSuccess;
}
