// How much longer something takes than its estimate says, from a few timings that never make the
// host wait.
#pragma once
#include "runtime/launch/stopwatch.h"

typedef struct {
  double slowness; // the measured time over the estimate
  double last;     // the same by the last timing alone, or 0
  double estimate; // of what is on the stopwatch
  unsigned timings;
  stopwatch stopwatch;
} gauge;

// The stopwatch if this launch is to be timed, which the first few and then one in hundreds are.
stopwatch *gauge_stopwatch(gauge *g, uint64_t launch, double estimate);

// A delay of the host's can only lengthen a time, so a longer one counts only if it is repeated, or
// is `sure`.
void gauge_learn(gauge *g, double slowness, bool sure);
