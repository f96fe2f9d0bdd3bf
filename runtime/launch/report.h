// What MGPU_REPORT asks for.
#pragma once
#include "runtime/base/list.h"

#include <stdint.h>

// A kernel's counts, or a library call's.
typedef struct {
  char *name; // demangled, as the program's source has it
  uint64_t launches, split;
  char why_not[240]; // of the last launch that was not split
  const char *reason_seen;
  char *file;
  int line;

  unsigned axes;          // a bit for each that a launch was split along
  bool compared, reduced; // how its parts' writes have been merged
  uint64_t bytes_between; // moved between devices for its sake
  uint64_t runs;          // on the runtime's devices
  // Some launches are timed, and the rest taken to be as fast for their estimated work. Both by
  // whether it was split.
  double work[2], timed_work[2], timed_seconds[2];
} report_row;

typedef LIST(report_row *) report_rows;

// A new row for a mangled or a plain name. NULL for want of memory.
report_row *report_add(const char *name);

// `why_not` is NULL for a launch that was split, and `file` if its place is unknown.
void report_count(report_row *row, const char *why_not, const char *file, int line);

bool report_is_wanted(void);

// For its launches that were split, or for the others.
double report_seconds(const report_row *row, bool split);

// Call once, at exit. `device_count` is 1 when calls went straight to CUDA.
void report_write(int device_count);
