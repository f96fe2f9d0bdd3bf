// For `cu2mgpu doctor`: opens the GPUs as a program would, and prints what comes of it.
#pragma once
#include "driver/tool.h"

typedef struct {
  const char *problem; // or NULL, and then the rest is set
  const char *devices; // those that work, as for MGPU_DEVICES
  int oldest;          // of their architectures
} gpu_survey;

gpu_survey survey_gpus(arena *memory);
