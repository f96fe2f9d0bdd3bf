// Launches on several devices: finds the layout that moves least.
#include "runtime/execute/launch_op.h"

#include "runtime/memory/builtin_kernels.h"
#include "runtime/policy/choice.h"

#include <math.h>

static kernel_form form_for(const kernel *k, const launch_plan *s) {
  if (s->needs_rebase) return WITH_REBASE;
  return k->signature.has_part && !k->traits.raw_block_index ? AS_COMPILED : WITH_OFFSETS;
}

static double seconds_to_compile(const kernel *k, const launch_plan *s) {
  const double for_the_driver = 0.05;
  kernel_form form = form_for(k, s);
  return form == AS_COMPILED || (k->code[form] && k->code[form]->tried) ? 0 : for_the_driver;
}

static cudaError_t try_layout(const launch_op *l, const layout *cut, split *out) {
  *out = (split){.layout = *cut};
  TRY(shape_split(l->shape, l->request, cut, &out->planned));
  if ((out->why_not = launch_plan_why_not(out->planned))) out->planned = NULL;
  return cudaSuccess;
}

// Work that its data makes uneven is dealt in turn from the first launch, which may be the only
// one, if moving that data would be little beside it.
static cudaError_t deal_if_uneven(const launch_op *l, split *found) {
  const uint32_t *grid = l->request->grid;
  const plan *p = &found->planned->plan;
  double work = profile_of(l)->work.believed * cost_of_work(p);
  if (settings.split != SPLIT_AUTO || !found->planned->uneven || p->merges.count ||
      profile_of(l)->tuning.failed[DEAL_IN_TURN] ||
      !can_deal_in_turn(&devices, &found->layout, grid[found->layout.axis],
                        (uint64_t)grid[0] * grid[1] * grid[2], work) ||
      plan_data_bytes(p) / devices.speeds.link_bytes_per_second > work / 10)
    return cudaSuccess;
  double replicated = plan_replicated_bytes(p);
  split dealt;
  layout cut = found->layout;
  cut.rounds = MAX_ROUNDS;
  TRY(try_layout(l, &cut, &dealt));
  if (!dealt.planned || dealt.planned->plan.merges.count ||
      plan_replicated_bytes(&dealt.planned->plan) > replicated)
    cut.rounds = 1;
  return try_layout(l, &cut, found);
}

// Where some blocks have more data than others, equal shares of the blocks miss the equal shares of
// the data that other kernels leave, and the difference moves at every launch.
static cudaError_t share_data_equally(const launch_op *l, split *found) {
  enum { TRIES = 3 };
  layout best = found->layout, cut = best;
  double to_beat = cost_of_mirroring(&found->planned->plan).bytes / 2, bytes[MAX_DEVICES] = {0};
  if (cut.weights[0] || cut.rounds > 1 || to_beat < MIB ||
      profile_of(l)->launches == profile_of(l)->way_since)
    return cudaSuccess;
  for (int i = 0; i < TRIES && found->planned && has_unequal_data(&found->planned->plan, bytes);
       i++) {
    layout_rebalance(&cut, bytes);
    TRY(try_layout(l, &cut, found));
    double moved = found->planned ? cost_of_mirroring(&found->planned->plan).bytes : INFINITY;
    if (moved < to_beat) best = cut;
    to_beat = fmin(to_beat, moved);
  }
  return try_layout(l, &best, found);
}

// The slowest-varying axis comes first and wins ties, since it usually gives contiguous parts.
static cudaError_t find_best(const launch_op *l, int width, split *out) {
  const layout *last = &profile_of(l)->layout;
  double best = INFINITY;
  *out = (split){0};
  for (int axis = 2; axis >= 0; axis--) {
    layout cut = layout_even(axis, (int)lesser((uint64_t)width, l->request->grid[axis]));
    split tried;
    if (cut.width < 2) continue;
    TRY(try_layout(l, last->axis == axis && last->width == cut.width ? last : &cut, &tried));
    if (tried.planned && !plan_fits(&tried.planned->plan)) TRY(try_layout(l, &cut, &tried));
    double cost =
        tried.planned ? choice_score(profile_of(l), option_of(&tried.planned->plan), 1) : INFINITY;
    if (cost * 1.02 < best || best == INFINITY) *out = tried;
    best = fmin(best, cost);
  }
  if (!out->planned) return cudaSuccess;
  layout chosen = out->layout;
  TRY(try_layout(l, &chosen, out)); // a later plan may have outdated this one
  if (out->planned) TRY(share_data_equally(l, out));
  return out->planned ? deal_if_uneven(l, out) : cudaSuccess;
}

// Data that has settled keeps its layout the best, so the others are looked at ever more seldom.
// Data that has not, as in a loop of transposes, may want another axis at each launch.
static cudaError_t find(const launch_op *l, int width, split *out) {
  const layout *last = &profile_of(l)->layout;
  bool is_time_to_look = !has_several(profile_of(l)->launches - profile_of(l)->way_since);
  if (last->width == width && l->request->grid[last->axis] >= (uint32_t)width && !is_time_to_look) {
    TRY(try_layout(l, last, out));
    if (out->planned && plan_fits(&out->planned->plan) && !moves_much(&out->planned->plan))
      return cudaSuccess;
  }
  return find_best(l, width, out);
}

static cudaError_t find_with_room(const launch_op *l, int width, split *out) {
  bool has_room_whole;
  TRY(find(l, width, out));
  bool was_declined = profile_of(l)->declined_at && devices.in_use >= profile_of(l)->declined_at;
  if (!out->planned || (plan_fits(&out->planned->plan) && !was_declined)) return cudaSuccess;
  TRY(whole_fits(l, &has_room_whole));
  if (has_room_whole) *out = (split){.why_not = WHY(NO_ROOM)};
  return cudaSuccess;
}

// Loading code may make the driver wait for all work.
static bool is_loaded(const kernel *k, const launch_plan *s) {
  const kernel_code *code = k->code[form_for(k, s)];
  EACH_DEVICE (device, s->plan.devices) {
    if (!code || !code->functions[device]) return false;
  }
  return true;
}

static const reason *why_not_ready(const launch_op *l, const launch_plan *s) {
  kernel *k = l->request->kernel;
  const uint32_t *block = l->request->block;
  if (!is_loaded(k, s) && !holds_end_soon()) return WHY(HOLD);
  const reason *why_not = s->plan.merges.count ? builtins_why_not(s->plan.devices) : NULL;
  return why_not ? why_not : kernel_try_form(k, form_for(k, s), block[0] * block[1] * block[2]);
}

// It runs whole as well, and its data is gathered for that and spread again.
static double seconds_to_check(const launch_op *l, const plan *p) {
  return (l->doubts.sums ? 2 : 1) * profile_of(l)->work.believed * cost_of_work(p) *
             size_of(p->devices) +
         2 * plan_data_bytes(p) / devices.speeds.link_bytes_per_second;
}

cudaError_t split_propose(operation *o, int width, purpose why, proposal *out) {
  launch_op *l = (launch_op *)o;
  split found;
  TRY(find_with_room(l, width, &found));
  if (found.planned && why == TO_RUN) found.why_not = why_not_ready(l, found.planned);
  if (!found.why_not) TRY(doubt_split(l, &found));
  if ((out->why_not = found.why_not)) return cudaSuccess;
  out->plan = &found.planned->plan;
  out->price.width = width;
  l->split_form = form_for(l->request->kernel, found.planned);
  profile_use_layout(profile_of(l), &found.layout);
  if (why == TO_RUN) return whole_fits(l, &l->fits_whole);
  out->price = option_of(out->plan);
  if (l->manner == CHECKED && profile_of(l)->way == ON_ONE)
    out->price.preparation += seconds_to_check(l, out->plan);
  out->price.preparation += seconds_to_compile(l->request->kernel, found.planned);
  return cudaSuccess;
}
