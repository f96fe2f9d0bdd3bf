#include "runtime/policy/profile.h"

#include <math.h>

enum { SETTLED_AFTER = 8, READ_EVERY = 16, LONGEST_REST = 4096, MOST_AVERAGED = 64 };

// Shorter times than this are mostly the clock's and the launch's own.
static const double shortest_time = 5e-6;
static const double surely_its_own = 2e-3;
static const double shortest_timed_move = 50e-6;

// A change must promise this much, or noise would cause changes.
static const double margin = 1.05;

profile profile_new(policy *all) {
  return (profile){all, .patience = 1, .work = {1, 1}, .parts = {1, 1}, .moves = {1, 1}};
}

// A delay of the host's can only lengthen a time, so a longer one counts only if it is repeated, or
// is `sure`.
static void slowness_learn(slowness *s, double seen, bool sure) {
  seen = fmax(seen, 1e-9);
  s->believed = sure ? seen : fmin(seen, s->last_seen);
  s->last_seen = seen;
}

static bool take_sample(sampling *s, uint64_t launch, double estimate) {
  enum { FIRST_TIMINGS = 4, TIMED_EVERY = 512 };
  if (s->is_pending || (s->timings >= FIRST_TIMINGS && launch % TIMED_EVERY)) return false;
  *s = (sampling){true, estimate, s->timings + 1};
  return true;
}

static bool others_have_changed(const profile *p) {
  return p->changes_seen != p->policy->changes;
}

static void restart(profile *p) {
  p->way_since = p->launches;
  p->work_samples.timings = 0;
  p->regret = 0;
  p->policy->changes++;
  p->changes_seen++;
}

void profile_use_layout(profile *p, const layout *l, bool follows) {
  p->follows = follows;
  if (!layout_same(&p->layout, l)) p->tuning.on_trial = NO_CHANGE;
  p->layout = *l;
}

// The mirroring that a layout needs is known only from its second launch on.
static void tune(profile *p, const double seconds[MAX_DEVICES]) {
  if (p->way != ON_SEVERAL || !p->timed.blocks || p->launches < p->way_since + 2 ||
      !layout_same(&p->timed_layout, &p->layout))
    return;
  p->timed.seconds = seconds;
  p->timed.recurring = p->usual[ON_SEVERAL].mirroring;
  p->timed.all_mirroring = p->all_mirroring;
  if (tuning_step(&p->tuning, &p->layout, &p->timed)) restart(p);
}

void profile_learn_work(profile *p, const double each[MAX_DEVICES], double seconds) {
  p->work_samples.is_pending = false;
  if (seconds < 0) return;
  double seen = fmax(seconds - shortest_time, 0) / fmax(p->work_samples.estimate, 1e-9);
  if (seconds < 2 * shortest_time && p->work_samples.estimate < shortest_time) seen = 1;
  if (p->timed_way == ON_SEVERAL && p->timed_on_one)
    slowness_learn(&p->parts, seen / p->work.believed, seconds > surely_its_own);
  else
    slowness_learn(&p->work, seen, seconds > surely_its_own);
  p->timed_on_one |= p->timed_way == ON_ONE;
  tune(p, each);
}

void profile_learn_moves(profile *p, double seconds) {
  p->moves_samples.is_pending = false;
  if (seconds >= 0) slowness_learn(&p->moves, fmax(1, seconds / p->moves_samples.estimate), false);
}

void profile_charge(policy *all, profile *own, const plan *chosen) {
  bool split = has_several(chosen->devices);
  LIST_EACH (use, chosen->uses) {
    allocation *a = use->allocation;
    if (!use_is_in_place(use)) {
      move_cost cost = cost_of_mirroring_use(all->machine, use);
      all->mirroring_seconds += cost.seconds;
      if (own) own->latest.mirroring = moves_added(own->latest.mirroring, cost);
      if (a->blame && !split) *a->blame += cost.seconds;
    }
    if (own && split && use->owners.count) a->blame = &own->latest.blame;
  }
}

// A way's first launch is left out, since it alone moves all of the data.
static void average_costs(profile *p) {
  if (p->launches <= p->way_since + 1) return;
  p->averaged += p->averaged < MOST_AVERAGED;
  double weight = 1.0 / p->averaged;
  transfer_cost *mean = &p->usual[p->way];
  mean->mirroring = moves_added(moves_scaled(mean->mirroring, 1 - weight),
                                moves_scaled(p->latest.mirroring, weight));
  mean->blame += weight * (p->latest.blame - mean->blame);
  p->all_mirroring +=
      weight * (p->policy->mirroring_seconds - p->mirrored_before - p->all_mirroring);
}

static bool is_due(const profile *p) {
  uint64_t interval = p->work_samples.is_pending ? lesser(READ_EVERY, p->rest) : p->rest;
  return p->launches - p->way_since < SETTLED_AFTER || p->launches - p->weighed_at >= interval ||
         p->moves_samples.is_pending || others_have_changed(p);
}

// What was usual says nothing of a new way, or of this one once other work has changed its own.
static bool is_fresh(const profile *p) {
  return p->launches == 0 || p->launches == p->way_since + 1 || others_have_changed(p);
}

bool profile_begin(profile *p) {
  average_costs(p);
  if (is_fresh(p)) p->usual[p->way].blame = p->latest.blame;
  p->latest = (transfer_cost){0};
  p->mirrored_before = p->policy->mirroring_seconds;
  return is_due(p);
}

// One weighing may be long by chance, or because it measured the links. However long they are, a
// change that falls due is put off by no more launches than have gone before.
void profile_rest(profile *p, double weighing) {
  double launch = p->policy->machine->speeds.seconds_per_call +
                  p->work.believed * p->work_samples.estimate + p->usual[p->way].mirroring.seconds;
  double longest = (double)lesser(LONGEST_REST, p->launches - p->way_since);
  p->rest = (uint64_t)fmin(longest, 200 * fmin(weighing, p->weighing) / launch);
  p->weighing = weighing;
}

bool profile_times_work(profile *p, const plan *chosen) {
  bool follows_itself = p->last_turn == p->policy->turns;
  p->last_turn = ++p->policy->turns;
  if (!take_sample(&p->work_samples, p->launches, cost_of_work(chosen))) return false;
  p->timed_layout = p->layout;
  p->timed_way = has_several(chosen->devices) ? ON_SEVERAL : ON_ONE;
  p->timed = (measurement){
      chosen->machine, .halo_share = plan_halo_share(chosen), .follows_itself = follows_itself,
      .may_shift =
          !p->follows && p->policy->machine->in_use < machine_capacity(p->policy->machine) / 4};
  LIST_EACH (each, chosen->parts) {
    if (size_of(chosen->devices) != p->layout.width || p->layout.axis == BY_TRIPS) break;
    p->timed.layers += each->count[p->layout.axis];
    p->timed.blocks += (uint64_t)each->count[0] * each->count[1] * each->count[2];
  }
  return true;
}

// The first two launches of a split also open the routes that they take.
bool profile_times_moves(profile *p, const plan *chosen) {
  if (!has_several(chosen->devices) || chosen->has_edges || p->launches < p->way_since + 2 ||
      p->latest.mirroring.seconds < shortest_timed_move)
    return false;
  double estimate = cost_of_mirroring(chosen).seconds;
  return estimate >= fmax(shortest_timed_move, p->work.believed * cost_of_work(chosen) / 8) &&
         take_sample(&p->moves_samples, p->launches, estimate);
}

void profile_settle(profile *p, const reason *why_not) {
  way w = why_not ? ON_ONE : ON_SEVERAL;
  p->why_not = why_not;
  if (w != p->way) restart(p);
  p->way = w;
  p->weighed_at = p->launches;
  p->changes_seen = p->policy->changes;
  p->regret = 0;
}

static move_cost present_mirroring(const option *o) {
  return moves_added(o->mirroring, o->exchange);
}

// Small parts are timed badly, but none takes longer than the whole would.
static double seconds_for(const profile *p, way w, const option options[2], move_cost mirroring) {
  const option *o = &options[w];
  mirroring.seconds *= p->moves.believed;
  if (w == ON_ONE) return cost_of_option(p->policy->machine, o, p->work.believed, mirroring);
  double of_parts = fmin(p->parts.believed, options[ON_ONE].work / fmax(o->work, 1e-9));
  return margin * cost_of_option(p->policy->machine, o, p->work.believed * of_parts, mirroring) +
         p->moves.believed * p->usual[ON_SEVERAL].blame;
}

// On one device it is hoped that all other work would follow, and nothing would move again.
static move_cost mirroring_once_changed(const profile *p, way w, const option *o) {
  move_cost usual = p->usual[ON_SEVERAL].mirroring;
  if (w == ON_ONE) return (move_cost){0};
  return usual.seconds > o->exchange.seconds ? usual : o->exchange;
}

// Once other work leaves the data spread, what an earlier split had to pay no longer holds.
static void start_afresh(profile *p, const option options[2]) {
  p->usual[p->way].mirroring = present_mirroring(&options[p->way]);
  p->averaged = 0;
  if (p->way == ON_ONE && others_have_changed(p) &&
      options[ON_SEVERAL].mirroring.bytes < options[ON_ONE].mirroring.bytes / 8)
    p->usual[ON_SEVERAL] = (transfer_cost){0};
}

static bool calls_for_a_change(profile *p, const option options[2]) {
  way now = p->way, other = now == ON_ONE ? ON_SEVERAL : ON_ONE;
  const option *alternative = &options[other];
  double launches = is_fresh(p) ? 1 : (double)greater(1, p->launches - p->weighed_at);
  if (is_fresh(p)) start_afresh(p, options);
  p->weighed_at = p->launches;
  p->changes_seen = p->policy->changes;

  double staying = seconds_for(p, now, options, p->usual[now].mirroring);
  double changing =
      seconds_for(p, other, options, present_mirroring(alternative)) + alternative->preparation;
  double once_changed =
      seconds_for(p, other, options, mirroring_once_changed(p, other, alternative));
  p->regret = fmax(0, p->regret + launches * (staying - once_changed));
  return once_changed < staying &&
         (changing < staying || p->regret > p->patience * (changing - once_changed));
}

bool profile_would_change(const profile *p, const option options[2]) {
  profile trial = *p;
  return calls_for_a_change(&trial, options);
}

void profile_weigh(profile *p, const option options[2]) {
  p->why_not = WHY(NO_GAIN);
  if (!calls_for_a_change(p, options)) return;
  if (p->way == ON_SEVERAL) p->patience *= 4;
  profile_settle(p, p->way == ON_ONE ? NULL : WHY(NO_GAIN));
}
