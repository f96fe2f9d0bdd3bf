#include "runtime/policy/profile.h"

#include <math.h>

// A timing costs two launches' time. The first few settle the pace, and the rest follow its drift.
enum { FIRST_TIMINGS = 4, TIMED_EVERY = 512 };

// What a timer shows for an empty kernel, and the time past which no delay of the host's matters.
static const double timers_own = 5e-6, surely_its_own = 2e-3;

static bool is_like(const pace *p, double estimate) {
  return p->slowness.believed > 0 && estimate <= 2 * p->estimate && p->estimate <= 2 * estimate;
}

// Small work waits for latencies that large work hides, so its slowness does not scale up.
double profile_seconds(const profile *p, bool split, double estimate) {
  const pace *own = &p->paces[split], *other = &p->paces[!split];
  bool other_is_nearer = other->estimate * other->width > 2 * own->estimate * own->width;
  const pace *known = !is_like(own, estimate) && other_is_nearer ? other : own;
  double ratio = known->slowness.believed;
  double timed = known->estimate * (split ? 1 : known->width);
  if (ratio == 0) return estimate;
  return fmax(ratio * fmin(estimate, 2 * timed), fmin(ratio, 1) * estimate);
}

bool profile_has_timed(const profile *p, double estimate) {
  return estimate <= 2 * p->paces[false].estimate || p->paces[true].slowness.believed > 0;
}

void profile_use_layout(profile *p, const layout *l, bool follows) {
  p->follows = follows;
  if (!layout_same(&p->layout, l)) p->tuning.on_trial = NO_CHANGE;
  p->layout = *l;
}

static measurement facts_of(const profile *p, const policy *all, const plan *split) {
  measurement m = {all->machine, .halo_share = plan_halo_share(split),
                   .all_mirroring = all->mirroring_seconds - p->mirrored_before,
                   .follows_itself = all->runs == p->last_run + 1,
                   .may_shift =
                       !p->follows && all->machine->in_use < machine_capacity(all->machine) / 4};
  LIST_EACH (each, split->parts) {
    if (size_of(split->devices) != p->layout.width || p->layout.axis == BY_TRIPS) break;
    m.layers += each->count[p->layout.axis];
    m.blocks += (uint64_t)each->count[0] * each->count[1] * each->count[2];
  }
  return m;
}

// Work that keeps changing is timed ever more seldom. The mirroring that a layout needs is known
// only from its third launch on.
bool profile_note_run(profile *p, const policy *all, const plan *chosen, double estimate,
                      move_cost mirroring) {
  bool split = chosen && has_several(chosen->devices);
  const pace *known = &p->paces[split];
  p->streak = split ? p->streak + 1 : 0;
  uint64_t interval = known->timings < FIRST_TIMINGS ? 1
                      : is_like(known, estimate)     ? TIMED_EVERY
                                                     : lesser(known->timings, TIMED_EVERY);
  bool is_due =
      !p->timed.is_pending && (!known->timings || p->launches >= p->timed.launch + interval);
  if (is_due) {
    p->timed = (__typeof__(p->timed)){
        true, split ? size_of(chosen->devices) : 1, p->launches, estimate, p->layout, {0}};
    if (p->streak > 2) p->timed.facts = facts_of(p, all, chosen);
    p->timed.facts.recurring = mirroring;
  }
  p->mirrored_before = all->mirroring_seconds;
  p->last_run = all->runs;
  return is_due;
}

static void learn(profile *p, int width, double estimate, double seconds) {
  bool split = width > 1;
  pace *own = &p->paces[split];
  double before = profile_seconds(p, split, estimate);
  if (!is_like(own, estimate) || seconds > surely_its_own) own->slowness = (slowness){0};
  slowness_learn(&own->slowness, fmax(seconds - timers_own, fmin(seconds, estimate)) / estimate);
  own->estimate = estimate;
  own->width = width;
  own->timings++;
  p->lessons += fabs(profile_seconds(p, split, estimate) - before) > before / 2 + timers_own;
}

void profile_learn(profile *p, const double each[MAX_DEVICES], double seconds) {
  p->timed.is_pending = false;
  if (seconds <= 0) return;
  learn(p, p->timed.width, p->timed.estimate, seconds);
  p->timed.facts.seconds = each;
  if (p->timed.facts.blocks && layout_same(&p->timed.layout, &p->layout) &&
      tuning_step(&p->tuning, &p->layout, &p->timed.facts))
    p->streak = p->paces[true].timings = 0;
}

void profile_assume(profile *p, double estimate, double seconds) {
  learn(p, 1, estimate, seconds);
}
