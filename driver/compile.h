// Compiles one CUDA source behind the prefix: its translation, or failing that the original.
#pragma once
#include "codegen/kernels.h"
#include "driver/arguments.h"

typedef struct {
  const arguments *given;
  strings command; // that compiles the source to the object
  kept_kernels kept;
  const char *source, *object;
  const char *scratch; // an empty folder
} compile_job;

// Returns nvcc's status. Its errors are always those of the user's own text. The hook must have
// been preloaded.
int compile(const tool *self, const compile_job *job);
