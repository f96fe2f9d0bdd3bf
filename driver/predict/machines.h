// The machines that a prediction can be for: so many of the device that the program ran on.
#pragma once

#include "driver/predict/reader.h"
#include "runtime/device/model/model.h"

typedef struct {
  const char *name; // as the user gave it
  double bytes_per_second, latency;
  double guess; // at its speed, by a runtime that has not measured it
  bool has_peers;
} link_kind;

// A name such as `nvlink`, or a rate such as `47G`. False if it is neither.
bool link_read(const char *name, link_kind *out);

model_machine machine_of(const record *r, int gpus, const link_kind *link);
