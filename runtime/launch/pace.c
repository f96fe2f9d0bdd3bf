#include "runtime/launch/pace.h"

#include "runtime/base/settings.h"

#include <math.h>

enum {
  SETTLED_AFTER = 8,
  WEIGHED_EVERY = 16,
  FIRST_TIMINGS = 4,
  TIMED_EVERY = 512,
  LONGEST_REST = 4096
};

// Shorter times than this are mostly the clock's and the launch's own.
static const double shortest_time = 5e-6;
static const double surely_its_own = 2e-3;

// A change must promise this much, or noise would cause changes.
static const double margin = 1.05;

pace *pace_new(void) {
  pace *p = calloc(1, sizeof *p);
  if (p) p->slowness = 1;
  return p;
}

void pace_free(pace *p) {
  if (!p) return;
  stopwatch_free(&p->stopwatch);
  laps_free(&p->laps);
  free(p);
}

bool pace_is_due(const pace *p) {
  uint64_t age = p->launches - p->way_since;
  uint64_t interval = p->stopwatch.running ? WEIGHED_EVERY : greater(WEIGHED_EVERY, p->rest);
  return age < SETTLED_AFTER || p->launches - p->weighed_at >= interval;
}

void pace_rest(pace *p, double weighing, double launch) {
  bool hopeless = p->way == ON_ONE && p->regret == 0 && p->launches >= WEIGHED_EVERY;
  p->rest = hopeless ? (uint64_t)fmin(LONGEST_REST, 200 * weighing / launch) : 0;
}

static void restart(pace *p) {
  p->way_since = p->launches;
  p->timings = 0;
  laps_note_change();
  p->regret = 0;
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
  p->timed.recurring = p->recurring[ON_SEVERAL];
  if (tuning_step(&p->tuning, &p->layout, &p->timed)) restart(p);
}

// A delay of the host's can only lengthen a time, so a short one counts only if it is repeated.
static void learn_slowness(pace *p, double seconds) {
  double seen = fmax(seconds - shortest_time, 0) / fmax(p->timed_estimate, 1e-9);
  if (seconds < 2 * shortest_time && p->timed_estimate < shortest_time) seen = 1;
  if (p->timed_way == ON_SEVERAL && p->timed_on_one) {
    p->split_slowness = seen / p->slowness;
    return;
  }
  p->timed_on_one |= p->timed_way == ON_ONE;
  double earlier = p->slowness_seen > 0 ? p->slowness_seen : 1;
  p->slowness = fmax(seconds > surely_its_own ? seen : fmin(seen, earlier), 1e-9);
  p->slowness_seen = fmax(seen, 1e-9);
}

void pace_read_stopwatch(pace *p) {
  double seconds[MAX_DEVICES], slowest = 0;
  if (!pace_is_due(p) || !stopwatch_read(&p->stopwatch, seconds)) return;
  for (int device = 0; device < devices.count; device++) slowest = fmax(slowest, seconds[device]);
  learn_slowness(p, slowest);
  tune(p, seconds);
}

stopwatch *pace_stopwatch(pace *p, const plan *chosen) {
  static uint64_t turn;
  bool follows_itself = p->last_turn == turn;
  p->last_turn = ++turn;
  pace_read_stopwatch(p);
  if (p->stopwatch.running || (p->timings >= FIRST_TIMINGS && p->launches % TIMED_EVERY))
    return NULL;
  p->timings++;
  p->timed_estimate = cost_of_work(chosen);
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
  return &p->stopwatch;
}

static move_cost blended(move_cost old, move_cost seen, double weight) {
  return (move_cost){old.bytes + weight * (seen.bytes - old.bytes),
                     old.seconds + weight * (seen.seconds - old.seconds),
                     old.calls + weight * (seen.calls - old.calls)};
}

static double seconds_for(const pace *p, way w, const option *o, move_cost mirroring) {
  double slowness =
      p->slowness * (w == ON_SEVERAL && p->split_slowness > 0 ? p->split_slowness : 1);
  double seconds =
      cost_of_launch(o->plan, slowness * o->work, moves_added(mirroring, cost_of_merging(o->plan)));
  return w == ON_SEVERAL ? margin * seconds + p->blame_per_launch : seconds;
}

void pace_pass_blame(pace *p, const plan *chosen) {
  LIST_EACH (use, chosen->uses) {
    allocation *a = use->allocation;
    if (has_several(chosen->devices)) {
      if (p && use->owners.count && settings.split == SPLIT_AUTO) a->blame = &p->blame;
    } else if (a->blame) {
      *a->blame += cost_of_mirroring_use(use).seconds;
      a->blame = NULL;
    }
  }
}

void pace_settle(pace *p, way w) {
  if (w != p->way) restart(p);
  p->way = w;
  p->weighed_at = p->launches;
  p->regret = 0;
}

void pace_weigh(pace *p, const option options[2]) {
  way now = p->way, other = now == ON_ONE ? ON_SEVERAL : ON_ONE;
  double launches = (double)greater(1, p->launches - p->weighed_at);
  if (p->launches > p->way_since) {
    double weight = p->launches == p->way_since + 1 ? 1 : 0.5;
    p->recurring[now] = blended(p->recurring[now], options[now].mirroring, weight);
    if (now == ON_SEVERAL)
      p->blame_per_launch += weight * (p->blame / launches - p->blame_per_launch);
  }
  p->blame = 0;
  p->weighed_at = p->launches;

  double staying = seconds_for(p, now, &options[now], options[now].mirroring);
  double changing =
      seconds_for(p, other, &options[other], options[other].mirroring) + options[other].preparation;
  double once_changed = seconds_for(p, other, &options[other], p->recurring[other]);
  p->regret = fmax(0, p->regret + launches * (staying - once_changed));
  if (changing < staying || (once_changed < staying && p->regret > changing - once_changed))
    pace_settle(p, other);
}
