#include "runtime/policy/width.h"

#include <math.h>

// Beside TOLERATED_LOSS, the seconds that a new split may spend on mapping memory and loading code.
static const double tolerated_seconds = 10e-3;

// By as much are predictions off, so a rehearsal must show more.
static const double models_error = 0.15;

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
  return bytes * (1 - 1.0 / width_of(all, way)) /
         machine_least_rate(all->machine, width_of(all, way));
}

// Data that is first put on one device makes a later change dearer, and that is lost time too, as
// far as a rehearsal has left any hope of one.
static double cost_of_placing(const policy *all, const demand *d, int way) {
  if (all->way != ON_ONE || all->machine->take_turns) return 0;
  return (1 - all->rehearsal.shortfall) *
         seconds_to_spread(
             all, fmin(d->new_bytes, (double)all->machine->in_use - all->placed_bytes), way);
}

static void enter(policy *all, const double taken[WAYS], int ways) {
  rehearsal *r = &all->rehearsal;
  double most = -INFINITY;
  all->round.whole += taken[ON_ONE];
  for (int way = ON_ONE + 1; way < ways; way++) {
    double promised = taken[all->way] - (1 + TOLERATED_LOSS) * taken[way];
    if (way == r->way) all->round.promised += promised;
    double *lost = &all->prospects[way].lost;
    *lost += (1 - r->shortfall) * promised;
    if (*lost < 0 && all->way == ON_ONE) *lost = 0;
    if (promised > most) most = promised;
  }
  r->promised = fmax(0, r->promised + most);
}

void width_pass(policy *all, double seconds, bool waited) {
  rehearsal *r = &all->rehearsal;
  double taken[WAYS] = {0};
  int ways = widest_way(all) + 1;
  for (int way = ON_ONE; way < ways; way++)
    taken[way] = timeline_pass(&all->prospects[way].hoped, all->machine, seconds,
                               waited * width_of(all, way));
  enter(all, taken, ways);
  if (r->way)
    all->round.rehearsed +=
        timeline_pass(&r->time, all->machine, seconds, waited * width_of(all, r->way));
}

void width_expect(policy *all, const demand *d) {
  double taken[WAYS] = {0};
  int ways = widest_way(all) + 1;
  all->placed_bytes = fmin(all->placed_bytes + all->placing, (double)all->machine->in_use);
  all->placing = d->new_bytes;
  const timeline *now = &all->prospects[all->rehearsal.way ? all->rehearsal.way : all->way].hoped;
  all->backlog = now->devices - now->host;
  duration whole = width_hope(all, d, ON_ONE);
  for (int way = ON_ONE; way < ways; way++) {
    taken[way] = timeline_add(&all->prospects[way].hoped,
                              d->work < SECONDS_TO_SPLIT ? whole : width_hope(all, d, way));
    if (d->new_bytes > 0) all->prospects[way].lost += cost_of_placing(all, d, way);
  }
  enter(all, taken, ways);
  all->round.bytes += d->bytes;
  all->round.operations += d->kind != NULL;
  if (d->kind) step_note(&all->steps, d->exact, d->kind);
}

void width_revise(policy *all, const demand *d, double work) {
  demand revised = *d;
  double taken[WAYS] = {0};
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
  bool could_gain = d->new_bytes > 0 || (d->least_share < 1 && d->work + more > SECONDS_TO_SPLIT);
  if (all->next_way != ON_ONE || !could_gain) return false;
  int way = width_best_way(all);
  demand larger = *d;
  larger.work += more;
  double promise = promise_of(all, &larger, way);
  return promise + cost_of_placing(all, d, way) >
             seconds_to_spread(all, d->bytes - d->new_bytes, way) &&
         pays(all, way, all->prospects[way].lost + promise - promise_of(all, d, way),
              shortest_round);
}

// New data alone is no reason to move any that has been placed.
void width_offer(policy *all, const demand *d, double gain, double preparation) {
  int way = width_best_way(all);
  double lost =
      all->prospects[way].lost + gain - (1 - all->rehearsal.shortfall) * promise_of(all, d, way);
  if ((d->kind ? gain : cost_of_placing(all, d, way)) > 0 && pays(all, way, lost, preparation))
    all->next_way = way;
  all->is_offered = all->next_way != ON_ONE;
  all->is_bet = all->is_offered && !d->kind;
}

// Once the program is split, another way would begin with the work that is really queued.
static void level_prospects(policy *all) {
  for (prospect *p = all->prospects; p < all->prospects + WAYS && all->way != ON_ONE; p++) {
    const timeline *own = &all->prospects[all->way].hoped;
    p->hoped.host = p->hoped.devices - (own->devices - own->host);
    if (p->lost < 0) p->lost = 0;
  }
}

static void begin_era(policy *all) {
  all->era++;
  all->rounds = 0;
  all->round = (round_totals){0};
}

// A rehearsal takes some rounds, so it begins half way to a change.
static void judge_one_device(policy *all, int best) {
  rehearsal *r = &all->rehearsal;
  if (r->patience > 0 && pays(all, best, all->prospects[best].lost, r->first_costs)) {
    all->next_way = best;
    all->is_offered = all->is_bet = false;
  } else if (r->promised > shortest_round + r->patience +
                               (width_cost_of_starting(all, best) + all->penalty) / 2) {
    begin_era(all);
    r->way = best;
    r->time = all->prospects[ON_ONE].hoped;
    r->first_costs = r->host_seconds = 0;
  }
}

void width_judge(policy *all) {
  if (all->next_way != all->way || all->rehearsal.way) return;
  if (all->way == ON_ONE && all->rehearsal.patience == 0 &&
      all->rehearsal.promised < shortest_round)
    return;
  int best = width_best_way(all);
  double cost = all->regathering + tolerated_seconds;
  if (all->way == ON_ONE)
    judge_one_device(all, best);
  else if (all->prospects[ON_ONE].lost > cost + TOLERATED_LOSS * fmax(0, all->gained))
    all->next_way = ON_ONE;
  else if (all->round.operations == 1 && pays(all, best, all->prospects[best].lost, cost))
    all->next_way = best;
}

bool width_can_wait(const policy *all, const demand *d) {
  const timeline *now = &all->prospects[all->way].hoped;
  return now->devices - now->host + cost_of_placing(all, d, all->next_way) >=
         width_cost_of_starting(all, all->next_way);
}

bool width_is_overdue(const policy *all) {
  return pays(all, all->next_way, all->prospects[all->next_way].lost,
              all->rehearsal.first_costs + width_cost_of_starting(all, all->next_way));
}

void width_doubt(policy *all) {
  if (all->way != ON_ONE || all->is_offered) return;
  all->rehearsal.promised += all->prospects[all->next_way].lost;
  all->rehearsal.patience = 0;
  all->next_way = ON_ONE;
}

// A split that lost has moved its data twice.
void width_change(policy *all) {
  double loss = 2 * all->regathering - all->gained;
  if (all->next_way == ON_ONE)
    all->penalty = loss > 0 ? 2 * all->penalty + loss / TOLERATED_LOSS : 0;
  if (all->way == ON_ONE) all->gained = 0;
  all->way = all->next_way;
  all->rehearsal.way = ON_ONE;
  all->rehearsal.promised = all->stretches = 0;
  all->pace = (slowness){0};
  for (prospect *p = all->prospects; p < all->prospects + WAYS; p++) p->lost = 0;
  level_prospects(all);
  begin_era(all);
}

void width_settle_bet(policy *all, double gain) {
  all->is_bet = false;
  if (gain > 0) return;
  all->next_way = ON_ONE;
  all->regathering = all->gained = 0;
  width_change(all);
}

void width_insist(policy *all) {
  all->is_bet = false;
  all->next_way = widest_way(all);
  for (prospect *p = all->prospects; p < all->prospects + WAYS; p++) p->lost = 0;
  if (all->next_way != all->way) width_change(all);
}

void width_rehearse(policy *all, duration d, const option *price, double host_seconds) {
  rehearsal *r = &all->rehearsal;
  all->round.rehearsed += timeline_add(&r->time, d);
  all->round.moves += price->mirroring.seconds;
  all->round.preparation += price->preparation * d.devices;
  r->first_costs += price->mirroring.seconds;
  r->host_seconds += host_seconds;
}

// Its last round is the steady state, and what the others moved beyond that moves only once. What
// one width's moves take from its promise, they are taken to take from the others'.
static void end_rehearsal(policy *all, const round_totals *last) {
  rehearsal *r = &all->rehearsal;
  double gain = last->whole - (1 + models_error) * last->rehearsed;
  double shortfall = gain > 0 ? 1 - gain / fmax(gain, last->promised) : 1;
  for (prospect *p = all->prospects; p < all->prospects + WAYS; p++) {
    double promised = r->shortfall < 1               ? p->lost / (1 - r->shortfall)
                      : p == &all->prospects[r->way] ? r->promised
                                                     : 0;
    p->lost = (1 - shortfall) * promised;
  }
  *r = (rehearsal){.shortfall = shortfall,
                   .first_costs = fmax(0, r->first_costs - all->rounds * last->moves) +
                                  last->preparation / last->rehearsed,
                   .patience =
                       fmax(2 * r->promised + shortest_round, r->host_seconds / TOLERATED_LOSS)};
}

bool width_conclude(policy *all) {
  round_totals last = all->round;
  if (last.whole < shortest_round || !last.operations ||
      !step_is_complete(&all->steps, last.operations))
    return false;
  all->round = (round_totals){0};
  all->rounds++;
  level_prospects(all);
  all->regathering =
      seconds_to_spread(all, fmin(last.bytes, (double)all->machine->in_use), all->way);
  if (all->rehearsal.way && all->rounds > ROUNDS_TO_SETTLE) end_rehearsal(all, &last);
  return true;
}

// One time may hold a library's start or a compile, so the lesser of two counts. Streams that run
// side by side can take less than the model says, but are not taken to take less than a quarter.
void width_learn(policy *all, double seconds, double whole, uint64_t operations) {
  double *unexplained = all->unexplained, *lost = &all->prospects[ON_ONE].lost;
  if (all->way == ON_ONE) {
    unexplained[1] = unexplained[0];
    unexplained[0] = (seconds - whole) / (double)operations;
    return;
  }
  whole = fmax(whole / 4, whole + (double)operations * fmin(unexplained[0], unexplained[1]));
  slowness_learn(&all->pace, seconds / whole);
  all->gained += whole - seconds;
  if (all->stretches++)
    *lost = fmax(0, *lost + (all->pace.believed - 1) * whole * (all->stretches == 2 ? 2 : 1));
}
