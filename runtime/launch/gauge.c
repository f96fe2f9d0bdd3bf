#include "runtime/launch/gauge.h"

#include <math.h>

enum { FIRST_TIMINGS = 4, TIMED_EVERY = 512 };

stopwatch *gauge_stopwatch(gauge *g, uint64_t launch, double estimate) {
  if (g->stopwatch.running || (g->timings >= FIRST_TIMINGS && launch % TIMED_EVERY)) return NULL;
  g->timings++;
  g->estimate = estimate;
  return &g->stopwatch;
}

void gauge_learn(gauge *g, double slowness, bool sure) {
  slowness = fmax(slowness, 1e-9);
  g->slowness = sure ? slowness : fmin(slowness, g->last > 0 ? g->last : 1);
  g->last = slowness;
}
