// Reads the record of runtime/execute/record.h.
#pragma once

#include "driver/tool.h"
#include "runtime/device/machine.h"

typedef struct {
  const char *begin, *end; // of the mapped file
  machine machine;         // that it ran on
  bool is_interpreted;
  double seconds;      // from its first entry to its last
  const char *why_off; // or NULL
  ARRAY(const double *) time_blocks;
  size_t times_in_a_block;
} record;

// Returns NULL, or what is wrong with it.
const char *record_read(arena *memory, const char *path, record *out);
