#include "runtime/launch/pace.h"

#include <math.h>

enum { SETTLED_AFTER = 8, READ_EVERY = 16, LONGEST_REST = 4096, MOST_AVERAGED = 64 };

// Shorter times than this are mostly the clock's and the launch's own.
static const double shortest_time = 5e-6;
static const double surely_its_own = 2e-3;
static const double shortest_timed_move = 50e-6;

// A change must promise this much, or noise would cause changes.
static const double margin = 1.05;

pace *pace_new(void) {
  pace *p = calloc(1, sizeof *p);
  if (p) *p = (pace){.patience = 1, .work = {1, 1}, .parts = {1, 1}, .moves = {1, 1}};
  return p;
}

void pace_free(pace *p) {
  if (!p) return;
  toll_forget(&p->latest);
  stopwatch_free(&p->work_gauge.stopwatch);
  stopwatch_free(&p->moves_gauge.stopwatch);
  laps_free(&p->laps);
  free(p);
}

static bool others_have_changed(const pace *p) {
  return p->changes_seen != laps_changes();
}

static void restart(pace *p) {
  p->way_since = p->launches;
  p->work_gauge.timings = 0;
  p->regret = 0;
  laps_note_change();
  p->changes_seen++;
}

void pace_use_layout(pace *p, const layout *l) {
  if (!layout_same(&p->layout, l)) p->tuning.on_trial = NO_CHANGE;
  p->layout = *l;
}

// The mirroring that a layout needs is known only from its second launch on.
static void tune(pace *p, const double seconds[MAX_DEVICES]) {
  if (p->way != ON_SEVERAL || !p->timed.blocks || p->launches < p->way_since + 2 ||
      !layout_same(&p->timed_layout, &p->layout))
    return;
  p->timed.seconds = seconds;
  p->timed.recurring = p->usual[ON_SEVERAL].mirroring;
  p->timed.all_mirroring = p->all_mirroring;
  if (tuning_step(&p->tuning, &p->layout, &p->timed)) restart(p);
}

static void learn_work(pace *p) {
  double each[MAX_DEVICES], seconds;
  if (!stopwatch_read(&p->work_gauge.stopwatch, each, &seconds)) return;
  double seen = fmax(seconds - shortest_time, 0) / fmax(p->work_gauge.estimate, 1e-9);
  if (seconds < 2 * shortest_time && p->work_gauge.estimate < shortest_time) seen = 1;
  if (p->timed_way == ON_SEVERAL && p->timed_on_one)
    slowness_learn(&p->parts, seen / p->work.believed, seconds > surely_its_own);
  else
    slowness_learn(&p->work, seen, seconds > surely_its_own);
  p->timed_on_one |= p->timed_way == ON_ONE;
  tune(p, each);
}

static void learn_moves(pace *p) {
  double each[MAX_DEVICES], seconds;
  if (stopwatch_read(&p->moves_gauge.stopwatch, each, &seconds))
    slowness_learn(&p->moves, fmax(1, seconds / p->moves_gauge.estimate), false);
}

// A way's first launch is left out, since it alone moves all of the data.
static void average_tolls(pace *p) {
  if (p->launches <= p->way_since + 1) return;
  p->averaged += p->averaged < MOST_AVERAGED;
  double weight = 1.0 / p->averaged;
  toll_average(&p->usual[p->way], &p->latest, weight);
  p->all_mirroring += weight * (tolls_total() - p->mirrored_before - p->all_mirroring);
}

static bool is_due(const pace *p) {
  uint64_t interval = p->work_gauge.stopwatch.running ? lesser(READ_EVERY, p->rest) : p->rest;
  return p->launches - p->way_since < SETTLED_AFTER || p->launches - p->weighed_at >= interval ||
         p->moves_gauge.stopwatch.running || others_have_changed(p);
}

// What was usual says nothing of a new way, or of this one once other work has changed its own.
static bool is_fresh(const pace *p) {
  return p->launches == 0 || p->launches == p->way_since + 1 || others_have_changed(p);
}

bool pace_begin(pace *p) {
  average_tolls(p);
  if (is_fresh(p)) p->usual[p->way].blame = p->latest.blame;
  p->latest = (toll){0};
  p->mirrored_before = tolls_total();
  if (!is_due(p)) return false;
  learn_moves(p);
  learn_work(p);
  return true;
}

// One weighing may be long by chance, or because it measured the links. However long they are, a
// change that falls due is put off by no more launches than have gone before.
void pace_rest(pace *p, double weighing) {
  double launch = devices.speeds.seconds_per_call + p->work.believed * p->work_gauge.estimate +
                  p->usual[p->way].mirroring.seconds;
  double longest = (double)lesser(LONGEST_REST, p->launches - p->way_since);
  p->rest = (uint64_t)fmin(longest, 200 * fmin(weighing, p->weighing) / launch);
  p->weighing = weighing;
}

static stopwatch *time_work(pace *p, const plan *chosen) {
  static uint64_t turn;
  bool follows_itself = p->last_turn == turn;
  p->last_turn = ++turn;
  stopwatch *w = gauge_stopwatch(&p->work_gauge, p->launches, cost_of_work(chosen));
  if (!w) return NULL;
  p->timed_layout = p->layout;
  p->timed_way = has_several(chosen->devices) ? ON_SEVERAL : ON_ONE;
  p->timed = (measurement){.halo_share = plan_halo_share(chosen),
                           .follows_itself = follows_itself,
                           .may_shift = allocations_in_use() < allocations_capacity() / 4};
  LIST_EACH (each, chosen->parts) {
    if (size_of(chosen->devices) != p->layout.width) break;
    p->timed.layers += each->count[p->layout.axis];
    p->timed.blocks += (uint64_t)each->count[0] * each->count[1] * each->count[2];
  }
  return w;
}

// The first two launches of a split also open the routes that they take.
static stopwatch *time_moves(pace *p, const plan *chosen) {
  if (!has_several(chosen->devices) || chosen->has_edges || p->launches < p->way_since + 2 ||
      p->latest.mirroring.seconds < shortest_timed_move)
    return NULL;
  double estimate = cost_of_mirroring(chosen).seconds;
  if (estimate < fmax(shortest_timed_move, p->work.believed * cost_of_work(chosen) / 8))
    return NULL;
  return gauge_stopwatch(&p->moves_gauge, p->launches, estimate);
}

timers pace_timers(pace *p, const plan *chosen, bool leads) {
  if (!chosen) return (timers){.laps = &p->laps};
  return (timers){.work = leads ? time_work(p, chosen) : NULL,
                  .mirroring = time_moves(p, chosen),
                  .laps = leads ? &p->laps : NULL};
}

void pace_settle(pace *p, way w) {
  if (w != p->way) restart(p);
  p->way = w;
  p->weighed_at = p->launches;
  p->changes_seen = laps_changes();
  p->regret = 0;
}

static move_cost present_mirroring(const option *o) {
  return moves_added(o->mirroring, o->exchange);
}

// Small parts are timed badly, but none takes longer than the whole would.
static double seconds_for(const pace *p, way w, const option options[2], move_cost mirroring) {
  const option *o = &options[w];
  mirroring.seconds *= p->moves.believed;
  if (w == ON_ONE) return cost_of_option(o, p->work.believed, mirroring);
  double of_parts = fmin(p->parts.believed, options[ON_ONE].work / fmax(o->work, 1e-9));
  return margin * cost_of_option(o, p->work.believed * of_parts, mirroring) +
         p->moves.believed * p->usual[ON_SEVERAL].blame;
}

// On one device it is hoped that all other work would follow, and nothing would move again.
static move_cost mirroring_once_changed(const pace *p, way w, const option *o) {
  move_cost usual = p->usual[ON_SEVERAL].mirroring;
  if (w == ON_ONE) return (move_cost){0};
  return usual.seconds > o->exchange.seconds ? usual : o->exchange;
}

// Once other work leaves the data spread, what an earlier split had to pay no longer holds.
static void start_afresh(pace *p, const option options[2]) {
  p->usual[p->way].mirroring = present_mirroring(&options[p->way]);
  p->averaged = 0;
  if (p->way == ON_ONE && others_have_changed(p) &&
      options[ON_SEVERAL].mirroring.bytes < options[ON_ONE].mirroring.bytes / 8)
    p->usual[ON_SEVERAL] = (toll){0};
}

static bool calls_for_a_change(pace *p, const option options[2]) {
  way now = p->way, other = now == ON_ONE ? ON_SEVERAL : ON_ONE;
  const option *alternative = &options[other];
  double launches = is_fresh(p) ? 1 : (double)greater(1, p->launches - p->weighed_at);
  if (is_fresh(p)) start_afresh(p, options);
  p->weighed_at = p->launches;
  p->changes_seen = laps_changes();

  double staying = seconds_for(p, now, options, p->usual[now].mirroring);
  double changing =
      seconds_for(p, other, options, present_mirroring(alternative)) + alternative->preparation;
  double once_changed =
      seconds_for(p, other, options, mirroring_once_changed(p, other, alternative));
  p->regret = fmax(0, p->regret + launches * (staying - once_changed));
  return once_changed < staying &&
         (changing < staying || p->regret > p->patience * (changing - once_changed));
}

bool pace_would_change(const pace *p, const option options[2]) {
  pace trial = *p;
  return calls_for_a_change(&trial, options);
}

void pace_weigh(pace *p, const option options[2]) {
  if (!calls_for_a_change(p, options)) return;
  if (p->way == ON_SEVERAL) p->patience *= 4;
  pace_settle(p, p->way == ON_ONE ? ON_SEVERAL : ON_ONE);
}
