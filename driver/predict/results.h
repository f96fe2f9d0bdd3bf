// What `cu2mgpu predict` prints, and its JSON.
#pragma once

#include "driver/predict/playback.h"

typedef struct {
  int gpus;
  const char *link;
  prediction predicted;
} machine_result;

typedef struct {
  const record *record;
  const char *device; // the value of MGPU_DEVICES that it ran on
  double outside;     // the process's seconds before its record began, and after that ended
  prediction one;     // for one device
  ARRAY(machine_result) machines;
} results;

void results_print(const results *all);
const char *results_write_json(arena *memory, const results *all,
                               const char *path); // returns NULL, or an error
