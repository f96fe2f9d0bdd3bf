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

static cudaError_t try_layout(const launch_op *l, const layout *cut, split *out) {
  *out = (split){.layout = *cut};
  TRY(shape_split(l->shape, l->request, cut, &out->planned));
  if ((out->why_not = launch_plan_why_not(out->planned))) out->planned = NULL;
  return cudaSuccess;
}

static cudaError_t deal_if_uneven(const launch_op *l, split *found) {
  const uint32_t *grid = l->request->grid;
  const plan *p = &found->planned->plan;
  double work = profile_of(l)->work.believed * cost_of_work(p);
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

typedef struct {
  const launch_op *launch;
  int width;
  split best;
  layout start; // of the best
  double score;
} search;

static double idle_instructions(const plan *p, int width) {
  double total = 0;
  LIST_EACH (each, p->parts) total += each->instructions;
  return fmax(0, p->busiest_instructions - total / width);
}

// A cut that tuning has made has shown its worth, whatever it takes from its homes.
static void consider(search *s, const split *tried, const layout *start) {
  const plan *p = &tried->planned->plan;
  bool follows = !layout_same(&tried->layout, start);
  option price = option_of(p);
  if (layout_is_even(start) || start->axis == BY_TRIPS)
    price.away_bytes = homes_bytes_away(&program_policy, p);
  if (follows) price.idle_instructions = idle_instructions(p, s->width);
  if (follows && settings.split != SPLIT_AUTO) price.width = s->width;
  if (!choice_is_better(choice_score(profile_of(s->launch), price, 1), &s->score)) return;
  s->best = *tried;
  s->start = *start;
}

static cudaError_t try_axis(search *s, int axis) {
  const launch_op *l = s->launch;
  const layout *tuned = &profile_of(l)->layout;
  uint64_t layers = l->request->grid[axis];
  layout even = layout_even(axis, (int)lesser((uint64_t)s->width, layers));
  split tried;
  if (even.width < 2) return cudaSuccess;
  TRY(try_layout(l, tuned->axis == axis && tuned->width == even.width ? tuned : &even, &tried));
  if (tried.planned && !plan_fits(&tried.planned->plan)) TRY(try_layout(l, &even, &tried));
  if (s->score == INFINITY) s->best = tried; // for its reason
  const layout start = tried.layout;
  for (int guess = 0; tried.planned; guess++) {
    consider(s, &tried, &start);
    layout next = tried.layout;
    if (guess == GUESSES || !layout_is_even(&start) ||
        !homes_follow(&program_policy, &tried.planned->plan, layers, s->width, &next))
      break;
    TRY(try_layout(l, &next, &tried));
  }
  return cudaSuccess;
}

static bool will_do(const split *found) {
  return found->planned && plan_fits(&found->planned->plan) && !moves_much(&found->planned->plan);
}

// The slowest-varying axis comes first and wins ties, since it usually gives contiguous parts.
static cudaError_t look(search *s) {
  const profile *learnt = profile_of(s->launch);
  if (s->launch->operation.is_new && learnt->layout.width &&
      learnt->launches >= LAUNCHES_TO_LEARN_AN_AXIS && has_several(learnt->launches)) {
    TRY(try_axis(s, learnt->layout.axis));
    layout best = s->best.layout;
    if (s->best.planned) TRY(try_layout(s->launch, &best, &s->best));
    if (will_do(&s->best)) return cudaSuccess;
    s->score = INFINITY;
  }
  for (int axis = 2; axis >= 0; axis--) TRY(try_axis(s, axis));
  return cudaSuccess;
}

static uint64_t stamp(void) {
  return program_policy.changes + program_policy.upheavals;
}

// Data that has settled keeps its cut the best, so the others are looked at ever more seldom. Data
// that has not, as in a loop of transposes, may want another axis at each launch.
cudaError_t cut_find_best(const launch_op *l, int width, split *out) {
  chosen_cut *cut = &l->shape->cut;
  if (cut->width == width && cut->stamp == stamp() && has_several(l->shape->launches)) {
    TRY(try_layout(l, &cut->layout, out));
    if (will_do(out)) return cudaSuccess;
  }
  search s = {l, width, .score = INFINITY};
  TRY(look(&s));
  *out = s.best;
  cut->width = 0;
  if (!out->planned) return cudaSuccess;
  TRY(try_layout(l, &s.best.layout, out)); // a later plan may have outdated this one
  if (out->planned) TRY(deal_if_uneven(l, out));
  if (out->layout.rounds > 1) s.start = out->layout;
  cut->has_claimed &= layout_same(&cut->layout, &out->layout) && has_several(l->shape->launches) &&
                      cut->stamp == stamp();
  *cut = (chosen_cut){s.start, out->layout, width, stamp(), cut->has_claimed, cut->division};
  return cudaSuccess;
}

// Two shapes that cannot follow each other take turns to replace homes ever more seldom.
void cut_note_run(const launch_op *l, const plan *p) {
  chosen_cut *cut = &l->shape->cut;
  if (!cut->has_claimed) {
    cut->division = homes_claim(&program_policy, p, !has_several(l->shape->launches));
    cut->stamp = stamp();
  }
  cut->has_claimed = true;
  homes_confirm(&program_policy, cut->division);
}
