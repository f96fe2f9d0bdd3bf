// Launches on several devices: whether the best cut can run now, and at what price.
#include "runtime/execute/launch_op.h"

#include "runtime/execute/marks.h"
#include "runtime/execute/start.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/policy/choice.h"

#include <math.h>

// A launch that may race is checked only now and then, which a small gain is not worth.
static const double least_gain_of_a_race = 50e-6;

static kernel_form form_for(kernel *k, const launch_plan *s) {
  kernel_form form =
      (s->needs_rebase ? WITH_REBASE : 0) | (s->plan.marked->allocation ? WITH_MARKS : 0);
  return form || (k->signature.has_part && !k->traits.raw_block_index &&
                  !kernel_differs_on(k, s->plan.devices))
             ? form
             : WITH_OFFSETS;
}

// The driver is asked for the code ahead of time, if the program's width changes.
static double seconds_to_compile(kernel *k, kernel_form form) {
  const char *text = kernel_text_to_load(k, form);
  return text && !start_wants_code(text) ? SECONDS_TO_COMPILE : 0;
}

static bool is_cut_by_blocks(const split *found) {
  return found->planned && !found->planned->by_trips && !found->layout.repeated &&
         has_several(found->planned->plan.devices);
}

// Loose footprints may have refused every cut, or led to a poor one. The plainest is scouted then.
static cudaError_t observe_cut(launch_op *l, int width, purpose why, split *found) {
  const launch_request *r = l->request;
  int axis = launch_slowest_axis(r);
  bool is_own = is_cut_by_blocks(found);
  layout cut = is_own ? found->layout
                      : layout_fair(&devices, axis, (int)lesser((uint64_t)width, r->grid[axis]));
  launch_plan *s = found->planned;
  if ((s && !observe_is_possible(l, s)) || l->is_grouped) return cudaSuccess;
  move_cost at_stake =
      s ? moves_added(cost_of_mirroring(&s->plan), cost_of_merging(&s->plan))
        : (move_cost){INFINITY, fmax(l->operation.demand.work, SECONDS_TO_SPLIT), 0};
  if (!is_own) TRY(shape_split(l->shape, r, &cut, &s));
  bool is_possible = observe_is_possible(l, s);
  if (is_possible) TRY(observe(l, &cut, at_stake, why, s));
  if (is_own) return cudaSuccess;
  if (is_possible && s->plan.is_scouted) l->shape->cut.width = 0;
  return found->planned || s->plan.is_scouted ? cut_find_best(l, width, found) : cudaSuccess;
}

static cudaError_t find_with_room(launch_op *l, int width, purpose why, split *out) {
  bool has_room_whole;
  TRY(cut_find_best(l, width, out));
  TRY(observe_cut(l, width, why, out));
  bool was_declined = profile_of(l)->declined_at && devices.in_use >= profile_of(l)->declined_at;
  if (!out->planned || (plan_fits(&out->planned->plan) && !was_declined)) return cudaSuccess;
  TRY(whole_fits(l, &has_room_whole));
  if (has_room_whole) *out = (split){.why_not = WHY(NO_ROOM)};
  return cudaSuccess;
}

// Loading code may make the driver wait for all work.
static bool is_loaded(kernel *k, const launch_plan *s) {
  const kernel_code *code = k->code[form_for(k, s)];
  EACH_DEVICE (device, s->plan.devices) {
    if (!code || !code->functions[device]) return false;
  }
  return true;
}

static const reason *why_not_ready(const launch_op *l, const launch_plan *s) {
  kernel *k = request_for(l, s)->kernel;
  uint32_t threads = launch_block_threads(l->request);
  if (!is_loaded(k, s) && !holds_end_soon()) return WHY(HOLD);
  const reason *why_not = s->plan.merges.count ? builtins_why_not(s->plan.devices) : NULL;
  if (!why_not && s->by_trips) why_not = trips_why_not_ready(l);
  if (!why_not && s->plan.marked->allocation && !marks_can_reach(s->plan.devices))
    return WHY(NO_PEERS);
  if (!why_not && s->plan.counted->allocation)
    why_not = kernel_try_form(k, counting_form(form_for(k, s)), threads);
  if (!why_not && !s->by_trips) why_not = kernel_try_form(k, form_for(k, s), threads);
  if (why_not) return why_not;
  return kernel_runs_on(k, form_for(k, s), threads, s->plan.devices) ? NULL
                                                                     : WHY(OTHER_ARCHITECTURE);
}

// It runs whole as well, and its data is gathered for that and spread again.
static double seconds_to_check(const launch_op *l, const plan *p) {
  return (l->doubts.sums ? 2 : 1) * l->operation.demand.work +
         2 * plan_data_bytes(p) / devices.speeds.link_bytes_per_second;
}

cudaError_t split_propose(operation *o, int width, purpose why, proposal *out) {
  launch_op *l = (launch_op *)o;
  split found;
  TRY(find_with_room(l, width, why, &found));
  if (found.planned && !has_several(found.planned->plan.devices))
    found.why_not = WHY(AT_HOME);
  else if (found.planned && why == TO_RUN)
    found.why_not = why_not_ready(l, found.planned);
  if (!found.why_not) TRY(doubt_split(l, why, &found));
  if ((out->why_not = found.why_not)) return cudaSuccess;
  out->plan = &found.planned->plan;
  out->price.width = width;
  kernel *k = request_for(l, found.planned)->kernel;
  l->split_form = form_for(k, found.planned);
  const layout *start = &l->shape->cut.start;
  profile_use_layout(profile_of(l), start, !layout_same(start, &found.layout));
  if (why != TO_WEIGH) cut_note_run(l, out->plan);
  if (why == TO_RUN) return whole_fits(l, &l->fits_whole);
  out->price = cut_price(l, found.planned);
  if (!found.planned->by_trips)
    out->price.share = fmax(out->price.share, launch_least_share(l->request, 1));
  if (l->doubts.races) out->price.merging.seconds += least_gain_of_a_race;
  if (l->manner == CHECKED) out->price.preparation += seconds_to_check(l, out->plan);
  out->price.preparation += seconds_to_compile(k, l->split_form);
  if (out->plan->counted->allocation)
    out->price.preparation += seconds_to_compile(k, counting_form(l->split_form));
  return cudaSuccess;
}
