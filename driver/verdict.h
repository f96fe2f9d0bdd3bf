// What the runtime's analysis says of a kernel before any launch, in words for its author.
//
// A launch may still stay on one device for a reason that depends on its arguments.
#pragma once
#include "lexer/arrays.h"
#include "runtime/ptx/ir.h"

typedef struct {
  const char *text;
  const ptx_location *at; // NULL if it is about the kernel as a whole
} remark;

typedef struct {
  remark obstacle;        // no text if the kernel can be split
  const char *advice;     // what to change, or NULL
  bool needs_other_files; // the obstacle is a call of code that this PTX lacks
  ARRAY(remark) how;      // what splitting it involves
} verdict;

// Locations live as long as the program.
verdict judge_kernel(arena *memory, ptx_program *program, const char *name);
