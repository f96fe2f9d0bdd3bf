#include "runtime/policy/tuning.h"

#include <math.h>

// A part shorter than this is mostly its own start and end.
static const double shortest_part = 100e-6;
static const double shortest_hidden_move = 14e-6;
static const double tolerated_imbalance = 1.12, worthwhile_share = 1.0 / 3;

bool can_deal_in_turn(const machine *on, const layout *l, uint64_t layers, uint64_t blocks,
                      double seconds_each) {
  uint64_t bands = (uint64_t)MAX_ROUNDS * (uint64_t)l->width;
  return l->rounds == 1 && layers >= bands &&
         blocks >= bands * 16 * (uint64_t)on->multiprocessors &&
         seconds_each > MAX_ROUNDS * shortest_part;
}

static uint32_t layers_that_read_halos(const layout *l, const measurement *m) {
  return 1 + (uint32_t)(m->halo_share * (double)m->layers / (2 * (l->width - 1)));
}

// Hiding halos takes a second queue and two more launches on each device. It gains most
// where the same edges also produce the next halos.
static bool has_halos_to_hide(const layout *l, const measurement *m, double slowest) {
  double shortest = shortest_hidden_move * (m->follows_itself ? 1 : 4);
  return !l->edges && l->rounds == 1 && m->halo_share > 0 &&
         m->layers >= 8 * (uint64_t)l->width * layers_that_read_halos(l, m) &&
         m->recurring.seconds > fmax(shortest, slowest / 100) && slowest > 2 * shortest_part;
}

typedef struct {
  double slowest, mean;
  uint64_t laggard; // as a set, which is empty if the times are even enough
} balance;

static balance balance_of(const layout *l, const measurement *m) {
  balance b = {0};
  for (int device = 0; device < l->width; device++) {
    b.mean += m->seconds[device] / l->width;
    if (m->seconds[device] > b.slowest) b.laggard = set_of(device);
    b.slowest = fmax(b.slowest, m->seconds[device]);
  }
  if (b.slowest <= fmax(tolerated_imbalance * b.mean, shortest_part)) b.laggard = 0;
  return b;
}

// Shares are shifted only away from a device that lags twice running, since some lag by chance.
static layout_change propose(const tuning *t, const layout *l, const measurement *m, balance b) {
  bool uneven = b.laggard && !l->edges && m->may_shift;
  if (uneven && !t->failed[DEAL_IN_TURN] && m->recurring.bytes == 0 &&
      can_deal_in_turn(m->machine, l, m->layers, m->blocks, b.mean))
    return DEAL_IN_TURN;
  if (uneven && !t->failed[SHIFT_SHARES] && m->layers >= 8 * (uint64_t)l->width) {
    if (b.laggard == t->laggard) return SHIFT_SHARES;
    if (!t->laggard) return NO_CHANGE;
  }
  return has_halos_to_hide(l, m, b.slowest) ? EDGES_FIRST : NO_CHANGE;
}

bool tuning_step(tuning *t, layout *l, const measurement *m) {
  balance b = balance_of(l, m);
  double seconds = b.slowest + m->all_mirroring;
  layout_change tried = t->on_trial;
  t->on_trial = NO_CHANGE;
  if (tried != NO_CHANGE && seconds > t->seconds_to_beat) {
    t->failed[tried] = true;
    *l = t->before;
    return true;
  }
  layout_change change = propose(t, l, m, b);
  t->laggard = b.laggard;
  t->before = *l;
  t->seconds_to_beat = seconds - worthwhile_share * (b.slowest - b.mean);
  if (change == DEAL_IN_TURN) l->rounds = MAX_ROUNDS;
  if (change == SHIFT_SHARES) layout_rebalance(l, m->seconds);
  // What edges gain lies between launches, where no timer sees it.
  if (change == EDGES_FIRST)
    l->edges = layers_that_read_halos(l, m);
  else
    t->on_trial = change;
  return change != NO_CHANGE;
}

bool moves_much(const plan *p) {
  move_cost mirroring = cost_of_mirroring(p);
  return mirroring.bytes > MIB && mirroring.bytes > plan_data_bytes(p) / 8;
}
