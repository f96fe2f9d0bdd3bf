// Launches on several devices: whether the best cut can run now, and at what price.
#include "runtime/execute/launch_op.h"

#include "runtime/execute/start.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/policy/choice.h"

#include <math.h>

// A launch that may race is checked only now and then, which a small gain is not worth.
static const double least_gain_of_a_race = 50e-6;

static kernel_form form_for(const kernel *k, const launch_plan *s) {
  if (s->needs_rebase) return WITH_REBASE;
  return k->signature.has_part && !k->traits.raw_block_index ? AS_COMPILED : WITH_OFFSETS;
}

// The driver is asked for the code ahead of time, if the program's width changes.
static double seconds_to_compile(kernel *k, const launch_plan *s) {
  const double for_the_driver = 0.05;
  const char *text = kernel_text_to_load(k, form_for(k, s));
  return text && !start_wants_code(text) ? for_the_driver : 0;
}

static cudaError_t find_with_room(launch_op *l, int width, split *out) {
  bool has_room_whole;
  TRY(cut_find_best(l, width, out));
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
  kernel *k = request_for(l, s)->kernel;
  const uint32_t *block = l->request->block;
  if (!is_loaded(k, s) && !holds_end_soon()) return WHY(HOLD);
  const reason *why_not = s->plan.merges.count ? builtins_why_not(s->plan.devices) : NULL;
  if (!why_not && s->by_trips) return trips_why_not_ready(l);
  return why_not ? why_not : kernel_try_form(k, form_for(k, s), block[0] * block[1] * block[2]);
}

// It runs whole as well, and its data is gathered for that and spread again.
static double seconds_to_check(const launch_op *l, const plan *p) {
  return (l->doubts.sums ? 2 : 1) * l->operation.demand.work +
         2 * plan_data_bytes(p) / devices.speeds.link_bytes_per_second;
}

cudaError_t split_propose(operation *o, int width, purpose why, proposal *out) {
  launch_op *l = (launch_op *)o;
  split found;
  TRY(find_with_room(l, width, &found));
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
  out->price.preparation += seconds_to_compile(k, found.planned);
  return cudaSuccess;
}
