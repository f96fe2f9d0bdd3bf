// A library call in the record of execute/record.h. Its entry has the call's history as its id, or
// 0 if it was gathered. Its parts are a recorded_call, its name, and each of its array_calls, of
// which the first is the whole.
#pragma once

#include "runtime/libraries/library_op.h"

typedef struct {
  int method_count;
  struct {
    int arrays[MAX_STAGES]; // 1 + the index of each stage's, or 0
    int axes[MAX_STAGES];
    double exchanged_bytes;
  } methods[AXES];
  int why; // 1 + the id of its reason for being whole or indivisible, or 0
  bool is_entrywise, visible;
} recorded_call;

void call_record(library_op *j);
