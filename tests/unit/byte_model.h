// A bytemap as a plain array of values, for the tests to compare with.
#pragma once
#include "runtime/regions/bytemap.h"

enum { MODEL_BYTES = 4096 };

typedef struct {
  uint64_t values[MODEL_BYTES];
} byte_model;

// Checks that the cursor visits no byte twice, and that every other query agrees with it.
void model_of_map(byte_model *out, const bytemap *map);
void check_map_is(const bytemap *map, const byte_model *wanted);
size_t count_rectangles(const bytemap *map);
