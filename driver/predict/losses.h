// Finds where a run on the model loses time, beside one that shares all its work evenly.
#pragma once

#include "driver/tool.h"
#include "runtime/report/report.h"

enum { LOSSES_NAMED = 3 };

typedef struct {
  double seconds;
  char cause[700];
  char file[512]; // empty if its place is unknown
  int line;
} loss;

// Around each launch or library call, which takes so long on one device. `file` may be NULL.
void losses_begin(void);
void losses_end(arena *memory, const report_row *row, const char *file, int line, double seconds);

void losses_find_largest(loss out[LOSSES_NAMED]); // those that are left have no seconds
