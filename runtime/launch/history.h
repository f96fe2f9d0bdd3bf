// What is remembered of a kernel's launches: surveys, by the values that they depend on, and how
// launches of each size have fared. It does not grow with their number.
#pragma once
#include "runtime/launch/evidence.h"
#include "runtime/launch/layout.h"
#include "runtime/launch/pace.h"
#include "runtime/launch/survey.h"

typedef struct {
  layout layout;
  survey *survey;
} split_survey;

// Launches with the same grid, block and relevant arguments.
typedef struct {
  survey *whole;
  survey *unasked; // whole too, and whatever memory holds
  enum { UNKNOWN_LAYERS, INDEPENDENT_LAYERS, CROSSING_LAYERS } layers[3]; // along each axis
  LIST(split_survey) splits;
  uint64_t launches;
  uint64_t hash;
  uint8_t key[];
} shape;

// These return NULL for want of memory. A shape lasts until the kernel's next launch at least.
shape *history_shape(const launch_request *request);
pace *history_pace(const launch_request *request);
evidence *history_evidence(const launch_request *request);

// These make the survey unless one that still holds is remembered. `must_ask` replaces one that
// was made without asking about values in memory.
cudaError_t shape_whole(shape *s, const launch_request *request, bool must_ask, survey **out);
cudaError_t shape_unasked(shape *s, const launch_request *request, survey **out);
cudaError_t shape_split(shape *s, const launch_request *request, const layout *l, survey **out);

void history_close(kernel *k);
