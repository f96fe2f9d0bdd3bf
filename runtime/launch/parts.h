// Launches a kernel's parts, each with the offsets, pointers and handles of its device.
#pragma once
#include "runtime/launch/evidence.h"
#include "runtime/launch/run.h"
#include "runtime/launch/survey.h"

typedef struct {
  survey *survey; // NULL for a launch that may touch anything
  kernel_form form;
  const char *why_not; // it is not split; NULL if it is
  timers timers;
  enum {
    AS_PLANNED,
    CHECKED, // it also runs as one GPU would run it, and that result is kept
    IN_TURN, // its parts run one after another
  } manner;
  doubts doubts; // that a check is to settle
  bool may_decline;
  bool is_extra; // the report does not count it
} launch_choice;

cudaError_t parts_launch(stream *s, const launch_request *request, const launch_choice *choice);

// The whole grid, on device 0.
part part_whole(const launch_request *request);
