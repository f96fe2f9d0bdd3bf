// How much longer something takes than its estimate says, from a few timings that never make the
// host wait.
#pragma once
#include "runtime/launch/stopwatch.h"

// A measured time over its estimate.
typedef struct {
  double believed, last_seen;
} slowness;

// A delay of the host's can only lengthen a time, so a longer one counts only if it is repeated, or
// is `sure`.
void slowness_learn(slowness *s, double seen, bool sure);

// Takes one timing at a time.
typedef struct {
  stopwatch stopwatch;
  double estimate; // of what is on it
  unsigned timings;
} gauge;

// The stopwatch if this launch is to be timed, which the first few and then one in hundreds are.
stopwatch *gauge_stopwatch(gauge *g, uint64_t launch, double estimate);
