#include "runtime/base/clock.h"

#include <time.h>

static double *followed;

double clock_seconds(void) {
  struct timespec now;
  if (followed) return *followed;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void clock_pause(double seconds) {
  if (followed)
    *followed += seconds;
  else
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * seconds)}, NULL);
}

void clock_follow(double *seconds) {
  followed = seconds;
}
