#include "runtime/launch/gauge.h"

#include <math.h>

enum { FIRST_TIMINGS = 4, TIMED_EVERY = 512 };

stopwatch *gauge_stopwatch(gauge *g, uint64_t launch, double estimate) {
  if (g->stopwatch.running || (g->timings >= FIRST_TIMINGS && launch % TIMED_EVERY)) return NULL;
  g->timings++;
  g->estimate = estimate;
  return &g->stopwatch;
}

void slowness_learn(slowness *s, double seen, bool sure) {
  seen = fmax(seen, 1e-9);
  s->believed = sure ? seen : fmin(seen, s->last_seen);
  s->last_seen = seen;
}
