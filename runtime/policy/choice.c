#include "runtime/policy/choice.h"

#include <math.h>

// With less work than this, an estimate is not trusted until the program's own speed is known.
static const double surely_worth_splitting = 1e-3;
static const double least_gain = 1.25;
enum { LAUNCHES_TO_WAIT_FOR_A_BASELINE = 12 };

static bool stays_whole(profile *p, const option *whole, double least_share) {
  policy *all = p->policy;
  double work = p->work.believed * whole->work, at_best;
  if (step_time_shows_a_loss(&p->steps))
    all->least_work_to_split = fmax(all->least_work_to_split, 2 * work);
  p->width = cost_best_width(all->machine, work, least_share, &at_best);
  bool in_place = whole->mirroring.bytes == 0;
  if (work < all->least_work_to_split && (in_place || p->steps.seen[false])) return true;
  if (p->way == ON_SEVERAL) return false;
  return cost_of_option(all->machine, whole, p->work.believed, whole->mirroring) <
             least_gain * at_best ||
         (in_place && work < surely_worth_splitting && !step_time_has_baseline(&p->steps) &&
          p->launches < LAUNCHES_TO_WAIT_FOR_A_BASELINE);
}

bool choice_needs_split(profile *p, const option *whole, double least_share) {
  if (whole->fits && stays_whole(p, whole, least_share)) {
    profile_settle(p, WHY(NO_GAIN));
    return false;
  }
  if (!whole->fits) p->width = p->policy->machine->count;
  if (p->width < p->policy->widest) p->width = p->policy->widest;
  return true;
}

// That starts a device, so it waits until a split would pay if the links were as fast as can be.
bool choice_needs_links(const profile *p, const option options[2]) {
  option hoped[2] = {options[ON_ONE], options[ON_SEVERAL]};
  hoped[ON_SEVERAL].mirroring = hoped[ON_SEVERAL].exchange = (move_cost){0};
  return !p->policy->machine->speeds.measured && p->way == ON_ONE && profile_would_change(p, hoped);
}

static double score_of_bytes(const machine *on, const option *o, double bytes) {
  return (bytes + 1) * pow((double)on->count / o->width, 3);
}

// MGPU_SPLIT=always wants the fewest bytes moved, on as many devices as can be had. To it, a byte
// is worth as many instructions as a GPU runs while one crosses a fast link, of which each device
// has one.
double choice_score(const profile *p, option o, double mirroring_weight) {
  const double instructions_for_a_byte = 256;
  const machine *on = p->policy->machine;
  double recurring = o.replicated_bytes / 4 + 2 * o.away_bytes;
  move_cost mirroring = moves_added(moves_scaled(o.mirroring, mirroring_weight), o.exchange);
  if (p->policy->mode != SPLIT_AUTO) {
    move_cost moves = moves_added(mirroring, o.merging);
    double bytes = moves.bytes + recurring + 64 * moves.calls +
                   o.idle_instructions * o.width / instructions_for_a_byte;
    return score_of_bytes(on, &o, bytes) + (o.fits ? 0 : 1e18);
  }
  mirroring.seconds += recurring / o.width / on->speeds.link_bytes_per_second;
  return cost_of_option(on, &o, p->work.believed, mirroring) + (o.fits ? 0 : 1e6);
}

bool choice_is_better(double score, double *least) {
  if (score * 1.02 >= *least) return false;
  *least = score;
  return true;
}

bool choice_is_to_group(const plan *whole, double shortest_part) {
  return cost_of_work(whole) >= machine_local_count(whole->machine) * shortest_part ||
         plan_data_bytes(whole) > (double)whole->machine->first_memory / 2;
}

bool choice_is_to_exchange(const plan *whole, double bytes) {
  if (bytes == 0 || plan_data_bytes(whole) > (double)whole->machine->first_memory / 2) return true;
  machine guessed = *whole->machine;
  if (guessed.speeds.measured) guessed.speeds = guessed.guessed_speeds;
  return least_gain * cost_of_exchange(&guessed, bytes, machine_local_count(&guessed)).seconds <
         cost_of_work(whole);
}

// The bytes that it would move wherever its data lay, if the data that all parts read were new.
double choice_score_by_shape(const machine *on, const option *o) {
  return score_of_bytes(on, o, o->merging.bytes + o->replicated_bytes + o->exchange.bytes);
}

// Spreading starts every device, and costs a second move if the kernels turn out not to split.
int choice_of_homes(const policy *all, const allocation *a) {
  const machine *on = all->machine;
  bool spreads = all->mode == SPLIT_NEVER ? a->size + 2 * (uint64_t)DEVICE_GRANULE > on->capacity[0]
                                          : all->mode == SPLIT_ALWAYS || a->size >= 256 * MIB ||
                                                on->in_use > on->capacity[0] / 2;
  return spreads && a->kind == IN_WINDOW && a->size >= 128 * KIB ? on->count : 1;
}
