// Builds a program with and without cu2mgpu, runs both, and prints how they compare. The runs take
// their settings from this process's environment, which it changes.
#pragma once
#include "driver/difference.h"
#include "driver/tool.h"

enum { COMPARED_EQUAL, COMPARED_DIFFERENT, COMPARED_TROUBLE };

typedef struct {
  strings build;     // nvcc's arguments
  strings arguments; // the program's
  const char *input; // its standard input
  strings files;
  const char *devices; // NULL to take MGPU_DEVICES, or else the machine's
  leniency allowed;
  bool is_strict; // a run must also succeed, and on several devices split every launch
} comparison;

int compare(const tool *self, const comparison *wanted);
