// The least and greatest of the integers in some bytes, remembered until those are written.
#pragma once

#include "runtime/memory/allocation.h"

typedef struct {
  unsigned width; // 1, 2, 4 or 8 bytes
  bool is_signed, skips_zeros;
} integer_kind;

typedef struct {
  bytemap bytes;
  integer_kind kind;
  int64_t least, greatest;
} value_bounds;

bool bounds_watch(allocation *a,
                  const bytemap *bytes); // a write to them changes its `bounds_version`
bool bounds_remember(allocation *a, value_bounds found); // takes its map, unless it fails
const value_bounds *bounds_recall(const allocation *a, const bytemap *bytes, integer_kind kind);
void bounds_outdate(allocation *a, const bytemap *written);
void bounds_forget(allocation *a);
