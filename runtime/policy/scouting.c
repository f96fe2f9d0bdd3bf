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
bool scouting_is_due(const policy *all, scouting_history *h, scouting_case c) {
  double backoff = pow(4, h->failures), cost = backoff * seconds_to_scout(c.work);
  double compiling = c.is_compiled ? 0 : SECONDS_TO_COMPILE;
  if (!plan_is_worth_observing(c.at_stake.bytes)) return false;
  if (all->mode != SPLIT_AUTO) return ++h->forgone >= backoff;
  if (scouting_only_informs(all)) {
    double elapsed = all->prospects[ON_ONE].hoped.devices;
    return c.at_stake.seconds > c.work / all->machine->count && elapsed > 2 * compiling &&
           all->scouting_seconds + cost < TOLERATED_LOSS * elapsed;
  }
  double likely = c.at_stake.seconds * fmax(1, (double)h->served / fmax(1, (double)h->made));
  bool is_due = h->forgone + likely > cost + compiling;
  h->forgone += c.runs ? c.at_stake.seconds : 0;
  return is_due;
}

void scouting_conclude(policy *all, scouting_history *h, double work, bool has_helped) {
  if (scouting_only_informs(all)) all->scouting_seconds += seconds_to_scout(work);
  h->forgone = 0;
  h->made += has_helped;
  h->failures = has_helped ? 0 : h->failures + 1;
}
