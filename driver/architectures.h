// Makes sure that a compile embeds the PTX from which each of its binaries was made.
#pragma once
#include "driver/arguments.h"

typedef struct {
  strings flags;    // to add to the compile
  bool is_complete; // with those, every architecture has its PTX
} ptx_plan;

// `compile` is a whole nvcc command for one source, which is only dry-run.
ptx_plan plan_ptx(const tool *self, const arguments *given, const strings *compile);
