// From a byte of flags for each line of some memory to a map of few runs.
#pragma once
#include "runtime/regions/bytemap.h"

typedef struct {
  byte_range bytes; // the first line begins with them
  unsigned shift;   // a line has 2^shift bytes
  const uint8_t *flags;
} line_flags;

// The lines that have `flag`, with the shortest gaps closed if there are many. False for want of
// memory.
bool lines_to_bytes(bytemap *out, const line_flags *lines, uint8_t flag);
