// Under MGPU_SPLIT=auto, decides whether a launch or a library call is to be split.
#pragma once
#include "runtime/launch/pace.h"

// The two ways to run it. They are looked at only when the choice is due to be made again, and
// either function may find a reason why it cannot be split.
typedef struct {
  pace *pace;
  void *context;
  cudaError_t (*whole)(void *context, option *out, const char **why_not);
  cudaError_t (*split)(void *context, int width, option *out, const char **why_not);
  double least_share; // of the whole's time that any part would take
  bool is_new;        // no earlier launch shows that its split fits in memory
} alternatives;

// Leaves the answer in the pace's `way`, `width` and `why_not`.
cudaError_t weigh(const alternatives *a);

// Call it when something is about to run on that many devices.
void weigh_note_width(int width);

// For a plan of one stage. Its preparation is to start its devices.
option option_of(const plan *p);
