#include "average.cuh"
#include "smooth.h"

int *smooth(int *values, int *spare, int count, int steps) {
  if (steps == 0) return values;
  average<<<(count + 127) / 128, 128>>>(values, spare, count);
  return smooth(spare, values, count, steps - 1);
}
