// Hands a record's operations to the runtime's own planner and policy, on the model of a machine.
#pragma once

#include "driver/predict/losses.h"
#include "driver/predict/reader.h"
#include "runtime/device/model/model.h"

typedef struct {
  double seconds, host_seconds; // of the record's stretch of the run: all, and the program's own
  uint64_t bytes_between_devices;
  loss losses[LOSSES_NAMED];
} prediction;

// The runtime is a single one, so this is for a process of its own, and only once.
cudaError_t play_back(arena *memory, const record *r, const model_machine *on, prediction *out);
