// What MGPU_REPORT asks for, from the figures that it is handed.
#pragma once

#include "runtime/base/list.h"
#include "runtime/base/numbers.h"
#include "runtime/base/reason.h"

#include <stdio.h>

// A kernel's counts, or a library call's.
typedef struct {
  char *name; // demangled, as the program's source has it
  uint64_t launches, split;
  char why_not[340]; // of the last launch that was not split
  const reason *reason_seen;
  const char *remedy; // for it
  char *file;
  int line;

  unsigned axes;          // a bit for each that a launch was split along, and a fourth for trips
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
void report_count(report_row *row, const reason *why_not, const char *file, int line);

// Counts a run of that estimated work. Returns where to add its seconds, or NULL if it is not
// timed.
double *report_add_work(report_row *row, bool split, double work);

bool report_is_wanted(void);

// For its launches that were split, or for the others.
double report_seconds(const report_row *row, bool split);

typedef struct {
  uint64_t host_to_device, device_to_host, between_devices;
  uint64_t for_checks; // between devices too, but not counted there
} traffic;

// Of the program as a whole.
typedef struct {
  int devices; // 1 when calls went straight to CUDA
  traffic moved;
  uint64_t peak_bytes[MAX_DEVICES];
  uint64_t cpu_instructions;
  double cpu_seconds, link_bytes_per_second;
  bool link_was_measured, link_is_peer;
  void (*write_more)(FILE *out); // continues the JSON object
} report_totals;

void report_write(const report_totals *totals); // once, at exit

// The one change that the figures say would gain most.
void advise(char *text, size_t size, const report_rows *rows, int device_count,
            double link_bytes_per_second);
