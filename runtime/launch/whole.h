// Launches on one device, which is the one that holds most of their data.
#pragma once
#include "runtime/launch/history.h"
#include "runtime/launch/parts.h"

// A launch that is being decided.
typedef struct {
  const launch_request *request;
  shape *shape;
  pace *pace;
} pending_launch;

// `may_split` makes it worth waiting for values in memory to learn what the launch touches.
cudaError_t whole_survey(const pending_launch *l, bool may_split, survey **out);

cudaError_t whole_choose(const pending_launch *l, const char *why_not, launch_choice *out);
cudaError_t whole_fits(const pending_launch *l, bool *out);
// On device 0, with a plan that holds whatever later work writes: see hold.h.
cudaError_t whole_confine(const pending_launch *l, const char *why_not, launch_choice *out);
