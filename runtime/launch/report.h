// What MGPU_REPORT asks for.
#pragma once
#include <stdint.h>

// A kernel's counts.
typedef struct {
  char *name; // demangled, as the program's source has it
  uint64_t launches, split;
  char why_not[240]; // of the last launch that was not split
  const char *reason_seen;
  char *file;
  int line;
} report_row;

// A new row for a mangled or a plain name. NULL for want of memory.
report_row *report_add(const char *name);

// `why_not` is NULL for a launch that was split, and `file` if its place is unknown.
void report_count(report_row *row, const char *why_not, const char *file, int line);

// Call once, at exit. `device_count` is 1 when calls went straight to CUDA.
void report_write(int device_count);
