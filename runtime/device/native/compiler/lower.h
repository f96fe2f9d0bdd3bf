// What lower.c and calls.c share.
#pragma once
#include "runtime/device/native/compiler/build.h"

// One inlined call, or the function that they are inlined in.
typedef struct expansion {
  native_kernel *k;
  const struct expansion *caller;
  routine *routine;
  uint64_t stack_base; // from that of the outermost
  const step *call;
  uint32_t labels; // that of its first step; the one after its last is where it returns to
  value_id *rows;  // by row_id
} expansion;

// lower.c
value_id read_row(const expansion *e, row_id id);
op *add_step(const expansion *e, const step *s, op_kind kind);
void lower_instruction(const expansion *e, const step *first);

// calls.c
void lower_call(const expansion *e, const step *s);
void lower_return(const expansion *e);
