// Launches on several devices: finds the layout that moves least.
#pragma once
#include "runtime/launch/whole.h"

typedef struct {
  layout layout;
  survey *survey; // NULL if no layout is safe
  const char *why_not;
} split;

// Over at most `width` devices.
cudaError_t split_find(const pending_launch *l, int width, split *out);

// Falls back on one device if the split turns out not to be possible.
cudaError_t split_choose(const pending_launch *l, split *found, launch_choice *out);

// For the variant that it needs, if that has yet to be made.
double split_seconds_to_compile(const kernel *k, const survey *s);
