// Finds how to cut a launch: along each axis, evenly and then where the homes of its data are cut.
#include "runtime/execute/launch_op.h"
#include "runtime/plan/cost.h"
#include "runtime/policy/choice.h"
#include "runtime/policy/homes.h"

#include <math.h>

// A first guess at the homes' edges takes each part's layers to be alike, and a second mends that.
enum { GUESSES = 2 };

// From this many launches on, a kernel's new shapes first try the axis of the last.
enum { LAUNCHES_TO_LEARN_AN_AXIS = 32 };

// A cut into far more pieces than another would cost the host more than it could save.
enum { PIECES_TOLERATED = 512 };

// In launches. An axis that rests is tried again when they have doubled.
enum { LEAST_REST = 16 };

static cudaError_t try_layout(const launch_op *l, const layout *cut, split *out) {
  bool by_trips = cut->axis == BY_TRIPS;
  *out = (split){.layout = *cut};
  if (by_trips && (!l->trips_shape || l->sliced)) return cudaSuccess;
  TRY(shape_split(by_trips ? l->trips_shape : l->shape, by_trips ? &l->trips_request : l->request,
                  cut, &out->planned));
  if ((out->why_not = launch_plan_why_not(out->planned))) out->planned = NULL;
  return cudaSuccess;
}

// Work that its data makes uneven is dealt in turn from the first launch, which may be the only
// one, if moving that data would be little beside it.
static cudaError_t deal_if_uneven(const launch_op *l, split *found) {
  const uint32_t *grid = l->request->grid;
  const plan *p = &found->planned->plan;
  double work = l->operation.demand.work / size_of(p->devices);
  if (settings.split != SPLIT_AUTO || !layout_is_even(&found->layout) ||
      found->layout.axis == BY_TRIPS || !found->planned->uneven || p->merges.count ||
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

// A finish takes in the groups' partials.
option cut_price(const launch_op *l, const launch_plan *planned) {
  option price = option_of(&planned->plan);
  if (!planned->by_trips || !l->request->kernel->trips->rewritten.has_finish) return price;
  price.exchange = cost_of_exchange(&devices, trips_partial_bytes(l) * price.width, price.width);
  price.exchange.calls = price.width * devices.speeds.calls_per_copy;
  price.calls++;
  return price;
}

typedef struct {
  launch_op *launch;
  int width;
  split best;
  layout start; // of the best
  double score;
  uint64_t pieces; // of the best
  bool is_hasty;   // a cut that moves nothing will do
} search;

// What a cut by blocks loses, in a kernel with loops, beside one by trips.
typedef struct {
  double slowness;      // for having too few blocks to fill its devices
  double striped_bytes; // that other kernels are likely to move, for want of plain slabs
} handicap;

static const handicap no_handicap = {1, 0};

// Fine stripes make no homes, so they cost nothing until they meet some.
static handicap handicap_of(const launch_op *l, const plan *p) {
  size_t slabs = homes_count_slabs(p);
  bool is_striped =
      slabs ? slabs > (size_t)size_of(p->devices) : homes_bytes_away(&program_policy, p) > 0;
  return (handicap){fmax(1, size_of(p->devices) * launch_least_share(l->request, THREADS_TO_FILL)),
                    is_striped ? plan_data_bytes(p) / 16 : 0};
}

static double idle_instructions(const plan *p, int width) {
  double total = 0;
  LIST_EACH (each, p->parts) total += each->instructions;
  return fmax(0, p->busiest_instructions - total / width);
}

// A cut that tuning has made has shown its worth, whatever it takes from its homes.
static double score_of(const search *s, const split *tried, const layout *start, handicap h) {
  const plan *p = &tried->planned->plan;
  bool follows = !layout_same(&tried->layout, start);
  option price = cut_price(s->launch, tried->planned);
  if (layout_is_even(start) || start->axis == BY_TRIPS)
    price.away_bytes = homes_bytes_away(&program_policy, p);
  price.idle_instructions =
      (follows ? idle_instructions(p, s->width) : 0) + (h.slowness - 1) * p->busiest_instructions;
  price.away_bytes += h.striped_bytes;
  if (follows) price.width = s->width;
  return choice_score(&program_policy, price, 1);
}

// Under `always`, only work that recurs stays on the one device where its data lives.
static bool must_spread(const launch_op *l) {
  return settings.split == SPLIT_ALWAYS && !profile_of(l)->launches;
}

// From its first layout, and then wherever homes lead.
static cudaError_t try_from(search *s, split tried, uint64_t layers, bool may_follow) {
  const layout start = tried.layout;
  if (s->score == INFINITY && (tried.planned || tried.layout.axis != BY_TRIPS))
    s->best = tried; // for its reason
  if (s->is_hasty && tried.planned && cost_of_mirroring(&tried.planned->plan).bytes == 0) {
    s->start = start;
    return cudaSuccess;
  }
  for (int guess = 0; tried.planned; guess++) {
    if (choice_is_better(score_of(s, &tried, &start, no_handicap), &s->score)) {
      s->best = tried;
      s->start = start;
      s->pieces = plan_pieces(&tried.planned->plan);
    }
    layout next = tried.layout;
    if (guess == GUESSES || !may_follow ||
        !homes_follow(&program_policy, &tried.planned->plan, layers, s->width, &next))
      break;
    TRY(try_layout(s->launch, &next, &tried));
    if (tried.planned && must_spread(s->launch) && !has_several(tried.planned->plan.devices)) break;
  }
  return cudaSuccess;
}

// An axis that is too intricate to cut takes longest to plan, and is so for every layer of a model.
static cudaError_t try_axis(search *s, int axis) {
  const launch_op *l = s->launch;
  uint64_t launches = profile_of(l)->launches,
           *rests_until = &profile_of(l)->axis_rests_until[axis];
  const layout *tuned = &profile_of(l)->layout;
  layout even =
      layout_fair(&devices, axis, (int)lesser((uint64_t)s->width, l->request->grid[axis]));
  split tried;
  if (even.width < 2 || (s->best.planned && launches < *rests_until)) return cudaSuccess;
  TRY(try_layout(l,
                 tuned->axis == axis && tuned->width == even.width &&
                         (!layout_is_even(tuned) || tuned->edges)
                     ? tuned
                     : &even,
                 &tried));
  if (s->best.planned && (!tried.planned || plan_pieces(&tried.planned->plan) >
                                                greater(PIECES_TOLERATED, 8 * s->pieces))) {
    *rests_until = 2 * launches + LEAST_REST;
    return cudaSuccess;
  }
  if (tried.planned && !plan_fits(&tried.planned->plan)) TRY(try_layout(l, &even, &tried));
  return try_from(s, tried, l->request->grid[axis], layout_is_even(&tried.layout));
}

// A later plan may have outdated the best one.
static cudaError_t renew_best(search *s) {
  layout best = s->best.layout;
  return s->best.planned ? try_layout(s->launch, &best, &s->best) : cudaSuccess;
}

// Whether the best cut by blocks leaves anything to gain, in which case it is scored for that.
static bool invites_trips(search *s) {
  const plan *p = &s->best.planned->plan;
  handicap h = handicap_of(s->launch, p);
  double moved =
      cost_of_mirroring(p).bytes + cost_of_merging(p).bytes + homes_bytes_away(&program_policy, p);
  if (h.slowness == 1 && h.striped_bytes == 0 && moved <= plan_data_bytes(p) / 8) return false;
  s->score = score_of(s, &s->best, &s->start, h);
  return true;
}

static cudaError_t try_trips(search *s) {
  launch_op *l = s->launch;
  const kernel_trips *t = kernel_find_trips(l->request->kernel);
  split tried;
  if (!t || (settings.split == SPLIT_AUTO && t->rewritten.regroups && !l->is_grouped))
    return cudaSuccess;
  TRY(renew_best(s));
  if (s->best.planned && invites_trips(s))
    TRY(trips_prepare(l, plan_data_bytes(&s->best.planned->plan)));
  else if (!l->is_grouped)
    return cudaSuccess;
  if (!l->trips_shape) return cudaSuccess;
  layout even = key_range_layout(&l->trips_shape->keys, l->is_grouped ? devices.count : s->width);
  TRY(try_layout(l, &even, &tried));
  return try_from(s, tried, l->trips_shape->keys.layers, !l->is_grouped);
}

// A short launch that stores all over arrays which live on several devices may run on each of them.
// What it reads must be sent to them all, but only once if that has not changed since the last
// look.
static cudaError_t try_repeating(search *s) {
  const double launches_to_repay = 16;
  launch_op *l = s->launch;
  const launch_plan *best = s->best.planned;
  layout cut = layout_even(0, s->width);
  split tried;
  cut.repeated = true;
  if (!best || !best->is_loose || l->is_grouped || !l->request->kernel->traits.is_repeatable)
    return cudaSuccess;
  if (best->awaited) return cudaSuccess; // it looks worse than it will once its bounds have come
  // Its instructions are only an estimate, which its measured time may belie.
  if (l->operation.demand.work > SECONDS_TO_SPLIT + cost_of_mirroring(&best->plan).seconds +
                                     cost_of_merging(&best->plan).seconds)
    return cudaSuccess;
  option price = {.width = s->width, .fits = true};
  LIST_EACH (each, best->plan.parts)
    price.idle_instructions += each->instructions * (s->width - 1) / s->width;
  if (choice_score(&program_policy, price, 1) >= s->score) return cudaSuccess;
  TRY(try_layout(l, &cut, &tried));
  if (!tried.planned) return cudaSuccess;
  price.fits = plan_fits(&tried.planned->plan);
  LIST_EACH (use, tried.planned->plan.uses) {
    bool is_constant = !use->owners.count && use->priced_version == 1 + use->allocation->version;
    if (!is_constant)
      price.replicated_bytes += (s->width - 1) * (double)bytemap_bytes(&use->by_device->reads);
    use->priced_version = 1 + use->allocation->version;
    price.mirroring =
        moves_added(price.mirroring, moves_scaled(cost_of_mirroring_use(&devices, use),
                                                  is_constant ? 1 / launches_to_repay : 1));
  }
  if (choice_is_better(choice_score(&program_policy, price, 1), &s->score)) s->best = tried;
  return cudaSuccess;
}

static bool will_do(const split *found) {
  return found->planned && plan_fits(&found->planned->plan) && !moves_much(&found->planned->plan);
}

// The slowest-varying axis comes first and wins ties, since it usually gives contiguous parts.
static cudaError_t look(search *s) {
  const launch_op *l = s->launch;
  const profile *learnt = profile_of(l);
  if (l->shape->launches == 1 && !l->is_grouped && learnt->layout.width &&
      learnt->layout.axis != BY_TRIPS && learnt->launches >= LAUNCHES_TO_LEARN_AN_AXIS &&
      has_several(learnt->launches)) {
    s->is_hasty = true;
    TRY(try_axis(s, learnt->layout.axis));
    TRY(renew_best(s));
    if (will_do(&s->best)) return cudaSuccess;
    s->score = INFINITY;
    s->is_hasty = false;
  }
  double perfect = choice_score(&program_policy, (option){.width = s->width, .fits = true}, 1);
  for (int axis = 2; axis >= 0 && !l->is_grouped && s->score > perfect; axis--)
    TRY(try_axis(s, axis));
  TRY(try_trips(s));
  TRY(renew_best(s));
  TRY(try_repeating(s));
  return renew_best(s);
}

static bool has_been_tuned(const launch_op *l, const layout *start) {
  const layout *tuned = &profile_of(l)->layout;
  return start->axis != BY_TRIPS && tuned->axis == start->axis && tuned->width == start->width &&
         !layout_same(tuned, start);
}

// Data that has settled keeps its cut the best, so the others are looked at ever more seldom. Data
// that has not, as in a loop of transposes, may want another axis at each launch.
static cudaError_t try_last_cut(launch_op *l, int width, split *out, bool *stands) {
  chosen_cut *cut = &l->shape->cut;
  *stands = false;
  const habit *h = &l->shape->habit;
  if (cut->era != h->era) *cut = (chosen_cut){.era = h->era};
  bool is_fresh = cut->looked_at == h->launches;
  if (cut->width != width || !(is_fresh || has_several(h->launches)) ||
      has_been_tuned(l, &cut->start))
    return cudaSuccess;
  if (cut->layout.axis == BY_TRIPS) TRY(trips_prepare(l, INFINITY));
  TRY(try_layout(l, &cut->layout, out));
  const plan *p = out->planned ? &out->planned->plan : NULL;
  *stands = p && is_fresh;
  if (!p || is_fresh || !plan_fits(p)) return cudaSuccess;
  if (cut->upheavals != program_policy.upheavals && homes_bytes_away(&program_policy, p) > 0)
    return cudaSuccess;
  cut->upheavals = program_policy.upheavals;
  cut->moving = !moves_much(p) ? 0 : cut->has_claimed ? cut->moving + 1 : 1;
  *stands = !cut->moving || has_several(cut->moving);
  return cudaSuccess;
}

cudaError_t cut_find_best(launch_op *l, int width, split *out) {
  chosen_cut *cut = &l->shape->cut;
  bool stands;
  TRY(try_last_cut(l, width, out, &stands));
  if (stands) return cudaSuccess;
  search s = {l, width, .best.why_not = WHY(TRIPS_DEPEND), .score = INFINITY};
  TRY(look(&s));
  *out = s.best;
  cut->width = 0;
  if (!out->planned) return cudaSuccess;
  TRY(deal_if_uneven(l, out));
  if (out->layout.rounds > 1) s.start = out->layout;
  uint64_t moving = layout_same(&cut->layout, &out->layout) ? cut->moving : 0;
  *cut = (chosen_cut){s.start,
                      out->layout,
                      width,
                      program_policy.upheavals,
                      moving,
                      .era = cut->era,
                      .looked_at = l->shape->habit.launches};
  return cudaSuccess;
}

// Two shapes that cannot follow each other take turns to replace homes ever more seldom.
void cut_note_run(const launch_op *l, const plan *p) {
  chosen_cut *cut = &l->shape->cut;
  if (!cut->has_claimed && !cut->layout.repeated) {
    cut->division = homes_claim(&program_policy, p, !has_several(l->shape->habit.launches));
    cut->upheavals = program_policy.upheavals;
  }
  cut->has_claimed = true;
  homes_confirm(&program_policy, cut->division);
}
