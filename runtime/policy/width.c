#include "runtime/policy/width.h"

#include <math.h>

// The share of its time that a program may lose by us. A way must promise to gain as much, and what
// is tried in vain is not tried again until it is that small a share of what it promises.
static const double tolerated_loss = 0.05;

// Timing a round costs some 20 microseconds, which must be well within that share.
static const double shortest_round = 1e-3;

// The first round of an era moves the data, and the second revises cuts by what the first showed.
enum { ROUNDS_TO_SETTLE = 2 };

int width_of(const policy *all, int way) {
  return (int)lesser(set_of(way), (uint64_t)all->machine->count);
}

static int widest_way(const policy *all) {
  int way = ON_ONE;
  while (width_of(all, way) < all->machine->count) way++;
  return way;
}

duration width_hope(const policy *all, const demand *d, int way) {
  duration whole = cost_at_best(all->machine, d->work, 1, 1);
  int width = width_of(all, way);
  if (way == ON_ONE || d->least_share >= 1 || (d->needs_all && width < all->machine->count))
    return whole;
  duration split = cost_at_best(all->machine, d->work, d->least_share, width);
  return duration_alone(split) < duration_alone(whole) ? split : whole;
}

// One device's link carries all but its own share.
static double seconds_to_spread(const policy *all, double bytes, int way) {
  return bytes * (1 - 1.0 / width_of(all, way)) / all->machine->speeds.link_bytes_per_second;
}

// Data that is first put on one device makes a later change dearer, and that is lost time too.
static double cost_of_placing(const policy *all, const demand *d, int way) {
  if (all->way != ON_ONE || all->machine->take_turns) return 0;
  return seconds_to_spread(
      all, fmin(d->new_bytes, (double)all->machine->in_use - all->placed_bytes), way);
}

static void enter(policy *all, const double taken[WAYS], int ways) {
  all->round.whole += taken[ON_ONE];
  for (int way = ON_ONE + 1; way < ways; way++) {
    prospect *p = &all->prospects[way];
    double promised = taken[all->way] - (1 + tolerated_loss) * taken[way];
    if (way == all->rehearsed_way) all->round.promised += promised;
    p->unrehearsed = fmax(0, p->unrehearsed + promised);
    p->lost = fmax(0, p->lost + (1 - p->shortfall) * promised);
  }
}

void width_pass(policy *all, double seconds, bool waited) {
  const machine *on = all->machine;
  double taken[WAYS];
  int ways = widest_way(all) + 1;
  for (int way = ON_ONE; way < ways; way++)
    taken[way] =
        timeline_pass(&all->prospects[way].hoped, on, seconds, waited * width_of(all, way));
  enter(all, taken, ways);
  all->round.spent += timeline_pass(&all->actual, on, seconds, waited * width_of(all, all->way));
  if (all->rehearsed_way)
    all->round.rehearsed +=
        timeline_pass(&all->rehearsed, on, seconds, waited * width_of(all, all->rehearsed_way));
}

void width_expect(policy *all, const demand *d, uint64_t *token) {
  double taken[WAYS];
  int ways = widest_way(all) + 1;
  all->placed_bytes = fmin(all->placed_bytes + all->placing, (double)all->machine->in_use);
  all->placing = d->new_bytes;
  for (int way = ON_ONE; way < ways; way++) {
    taken[way] = timeline_add(&all->prospects[way].hoped, width_hope(all, d, way));
    if (d->new_bytes > 0) all->prospects[way].lost += cost_of_placing(all, d, way);
  }
  enter(all, taken, ways);
  all->round.bytes += d->bytes;
  all->round.operations += token != NULL;
  if (token) step_note(&all->steps, token);
}

void width_revise(policy *all, const demand *d, double work) {
  demand revised = *d;
  double taken[WAYS];
  int ways = widest_way(all) + 1;
  revised.work = work;
  for (int way = ON_ONE; way < ways; way++) {
    taken[way] = width_hope(all, &revised, way).devices - width_hope(all, d, way).devices;
    all->prospects[way].hoped.devices += taken[way];
  }
  enter(all, taken, ways);
}

static double promise_of(const policy *all, const demand *d, int way) {
  return duration_alone(width_hope(all, d, ON_ONE)) - duration_alone(width_hope(all, d, way));
}

bool width_is_promising(const policy *all, double work) {
  return promise_of(all, &(demand){.work = work}, ON_ONE + 1) > 0;
}

int width_best_way(const policy *all) {
  int best = widest_way(all);
  for (int way = best - 1; way > ON_ONE; way--)
    if (all->prospects[way].lost > all->prospects[best].lost) best = way;
  return best;
}

double width_cost_of_starting(const policy *all, int way) {
  uint64_t others = set_below(width_of(all, way)) & ~set_of(0);
  return size_of(others & ~all->machine->started) * all->machine->speeds.seconds_to_start;
}

static bool pays(const policy *all, int way, double lost, double cost) {
  return lost > width_cost_of_starting(all, way) + cost + all->penalty;
}

bool width_is_tempted(const policy *all, const demand *d, double more) {
  int way = width_best_way(all);
  if (all->next_way != ON_ONE || (d->least_share >= 1 && d->new_bytes == 0)) return false;
  demand larger = *d;
  larger.work += more;
  double promise = promise_of(all, &larger, way);
  return promise + cost_of_placing(all, d, way) >
             seconds_to_spread(all, d->bytes - d->new_bytes, way) &&
         pays(all, way, all->prospects[way].lost + promise - promise_of(all, d, way),
              shortest_round);
}

void width_offer(policy *all, const demand *d, double gain, double preparation) {
  int way = width_best_way(all);
  const prospect *p = &all->prospects[way];
  double lost = p->lost + gain - (1 - p->shortfall) * promise_of(all, d, way);
  if (gain + cost_of_placing(all, d, way) > 0 && pays(all, way, lost, preparation))
    all->next_way = way;
}

static void begin_era(policy *all) {
  all->era++;
  all->rounds = 0;
  all->unclocked = all->unclocked_gain = 0;
  all->round = (round_totals){0};
}

// A rehearsal takes some rounds, so it begins half way to a change.
static void consider_rehearsing(policy *all, double most_lost) {
  for (int way = widest_way(all); way > ON_ONE; way--) {
    prospect *p = &all->prospects[way];
    double due =
        shortest_round + p->patience + (width_cost_of_starting(all, way) + all->penalty) / 2;
    if (p->unrehearsed < due || p->lost < most_lost) continue;
    begin_era(all);
    all->rehearsed_way = way;
    all->rehearsed = all->prospects[ON_ONE].hoped;
    p->first_costs = all->rehearsing = 0;
    return;
  }
}

void width_judge(policy *all) {
  int way = width_best_way(all);
  const prospect *p = &all->prospects[way];
  if (all->next_way != all->way || all->rehearsed_way) return;
  if (all->way == ON_ONE && p->patience > 0 && pays(all, way, p->lost, p->first_costs))
    all->next_way = way;
  else if (all->way == ON_ONE)
    consider_rehearsing(all, p->lost);
  else if (all->prospects[ON_ONE].lost > all->regathering + shortest_round)
    all->next_way = ON_ONE;
  else if (all->rounds > ROUNDS_TO_SETTLE &&
           pays(all, way, p->lost, all->regathering + shortest_round))
    all->next_way = way;
}

bool width_can_wait(const policy *all, const demand *d) {
  double backlog = all->actual.devices - all->actual.host;
  return backlog + promise_of(all, d, all->next_way) + cost_of_placing(all, d, all->next_way) >=
         width_cost_of_starting(all, all->next_way);
}

void width_change(policy *all) {
  double loss = all->regathering - all->gained;
  if (all->next_way == ON_ONE)
    all->penalty = loss > 0 ? 2 * all->penalty + loss / tolerated_loss : 0;
  if (all->way == ON_ONE) all->gained = 0;
  all->way = all->next_way;
  all->rehearsed_way = ON_ONE;
  all->by_the_clock[true] = (slowness){0};
  for (prospect *p = all->prospects; p < all->prospects + WAYS; p++) p->lost = p->unrehearsed = 0;
  begin_era(all);
}

void width_insist(policy *all) {
  all->next_way = widest_way(all);
  for (prospect *p = all->prospects; p < all->prospects + WAYS; p++) p->lost = 0;
  if (all->next_way != all->way) width_change(all);
}

void width_rehearse(policy *all, duration d, const option *price, double host_seconds) {
  prospect *p = &all->prospects[all->rehearsed_way];
  all->round.rehearsed += timeline_add(&all->rehearsed, d);
  all->round.moves += price->mirroring.seconds;
  p->first_costs = fmax(p->first_costs, price->preparation) + price->mirroring.seconds;
  all->rehearsing += host_seconds;
}

void width_spend(policy *all, duration d) {
  all->round.spent += timeline_add(&all->actual, d);
}

// Its last round is the steady state, and what the others moved beyond that moves only once.
static void end_rehearsal(policy *all, const round_totals *last) {
  prospect *p = &all->prospects[all->rehearsed_way];
  double gain = last->whole - (1 + tolerated_loss) * last->rehearsed;
  double shortfall = gain > 0 ? 1 - gain / fmax(gain, last->promised) : 1;
  p->lost = gain > 0 ? fmax(0, p->lost + (p->shortfall - shortfall) * p->unrehearsed) : 0;
  p->first_costs = fmax(0, p->first_costs - all->rounds * last->moves);
  p->shortfall = shortfall;
  p->patience = fmax(2 * p->unrehearsed + shortest_round, all->rehearsing / tolerated_loss);
  p->unrehearsed = 0;
  all->rehearsed_way = ON_ONE;
}

static void end_split_round(policy *all, const round_totals *last) {
  const slowness *whole = &all->by_the_clock[false], *split = &all->by_the_clock[true];
  double gain = last->whole * fmax(1, whole->believed) - last->spent * fmax(1, split->believed);
  all->gained += gain;
  all->regathering =
      seconds_to_spread(all, fmin(last->bytes, (double)all->machine->in_use), all->way);
  if (all->rounds == 1) return;
  all->prospects[ON_ONE].lost = fmax(0, all->prospects[ON_ONE].lost - gain);
  if (split->believed > 0) return;
  all->unclocked += last->spent;
  all->unclocked_gain += gain;
}

bool width_conclude(policy *all) {
  round_totals last = all->round;
  if (fmax(last.whole, last.spent) < shortest_round || !last.operations ||
      !step_is_complete(&all->steps, last.operations))
    return false;
  all->round = (round_totals){0};
  all->rounds++;
  if (all->way != ON_ONE) end_split_round(all, &last);
  if (all->rehearsed_way && all->rounds > ROUNDS_TO_SETTLE) end_rehearsal(all, &last);
  return true;
}

// One time may hold a library's start or a compile, so alone it proves nothing.
void width_learn(policy *all, double ratio) {
  slowness *s = &all->by_the_clock[all->way != ON_ONE];
  bool is_first = s->last == 0;
  slowness_learn(s, ratio);
  if (is_first) s->believed = 0;
  if (is_first || all->unclocked == 0) return;
  double unseen = (fmax(1, s->believed) - 1) * all->unclocked;
  all->prospects[ON_ONE].lost = fmax(all->prospects[ON_ONE].lost, unseen - all->unclocked_gain);
  all->gained -= unseen;
  all->unclocked = 0;
}
