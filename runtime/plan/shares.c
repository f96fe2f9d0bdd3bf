#include "runtime/plan/shares.h"

#include <math.h>

// Boards of one kind differ in their clocks, and in the memory that they happen to have free.
static const double tolerated_difference = 1.1;

// A device also holds halos, whole chunks and the copies of checks.
static const double fullest = 0.7;

static bool normalise(double *shares, int width) {
  double total = 0, least = INFINITY, most = 0;
  for (int device = 0; device < width; device++) {
    total += shares[device];
    least = fmin(least, shares[device]);
    most = fmax(most, shares[device]);
  }
  bool differ = most > tolerated_difference * least;
  for (int device = 0; device < width; device++)
    shares[device] = differ ? shares[device] / total : 1.0 / width;
  return differ;
}

bool shares_of(const machine *on, int width, double shares[MAX_DEVICES]) {
  bool fit = true;
  for (int device = 0; device < width; device++)
    shares[device] = on->paces[device] ? on->paces[device] : 1;
  bool differ = normalise(shares, width);
  for (int device = 0; device < width; device++)
    fit &= shares[device] * (double)on->in_use <= fullest * (double)on->capacity[device];
  if (fit) return differ;
  for (int device = 0; device < width; device++) shares[device] = (double)on->capacity[device];
  return normalise(shares, width);
}
