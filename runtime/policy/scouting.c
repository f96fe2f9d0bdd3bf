#include "runtime/policy/scouting.h"

#include <math.h>

// Besides its own run, the host waits for a scout, and reads and plans what it found.
static const double seconds_on_the_host = 1e-3;

// Noting an access takes longer than making it.
static double seconds_to_scout(double work) {
  return 2 * work + seconds_on_the_host;
}

bool scouting_only_informs(const policy *all) {
  return all->mode == SPLIT_AUTO && (all->way == ON_ONE || all->is_bet);
}

// A scout that only informs must stay within what the program may lose. `always` spares bytes
// whatever that costs, unless it has failed to.
scouting_urgency scouting_urgency_of(const policy *all, scouting_history *h, scouting_case c) {
  double backoff = pow(4, h->failures), cost = backoff * seconds_to_scout(c.work);
  if (!plan_is_worth_observing(c.at_stake.bytes)) return NOT_DUE;
  if (all->mode != SPLIT_AUTO) return ++h->forgone >= backoff ? DUE_AT_ONCE : NOT_DUE;
  if (scouting_only_informs(all)) {
    double elapsed = all->prospects[ON_ONE].hoped.devices;
    bool is_due = c.at_stake.seconds > c.work / all->machine->count &&
                  (c.is_compiled || elapsed > 2 * SECONDS_TO_COMPILE) &&
                  all->scouting_seconds + cost < TOLERATED_LOSS * elapsed;
    return is_due ? DUE_ONCE_COMPILED : NOT_DUE;
  }
  double likely = c.at_stake.seconds * fmax(1, (double)h->served / fmax(1, (double)h->made));
  double gain = h->forgone + likely - cost;
  h->forgone += c.runs ? c.at_stake.seconds : 0;
  return gain > SECONDS_TO_COMPILE ? DUE_AT_ONCE : gain > 0 ? DUE_ONCE_COMPILED : NOT_DUE;
}

void scouting_conclude(policy *all, scouting_history *h, double work, bool has_helped) {
  if (scouting_only_informs(all)) all->scouting_seconds += seconds_to_scout(work);
  h->forgone = 0;
  h->made += has_helped;
  h->failures = has_helped ? 0 : h->failures + 1;
}
