// What MGPU_REPORT asks for, from the figures that it is handed.
#pragma once

#include "runtime/base/list.h"
#include "runtime/base/numbers.h"
#include "runtime/base/reason.h"

#include <stdio.h>

typedef struct report_row report_row;

// An allocation, and what one kernel has moved of it between devices.
typedef struct {
  uint64_t address, size;
  const char *file; // of the statement that made it, or NULL; from report_keep
  int line;
  uint64_t bytes;
  const report_row *rival; // from which it took much of the array, so many times
  uint64_t disputes;
} report_array;

enum { MOST_ARRAYS_IN_A_ROW = 64 };

// A kernel's counts, or a library call's.
struct report_row {
  char *name; // demangled, as the program's source has it
  char *symbol;
  uint64_t launches, split;
  char why_not[340];               // of the last launch that was not split
  uint64_t streak, longest_streak; // of split launches: since that one, and before it
  const reason *reason_seen;
  const char *remedy; // for it
  char *file;
  int line;

  unsigned axes; // a bit for each that a launch was split along, and a fourth for trips
  bool compared, marked, reduced; // how its parts' writes have been merged
  uint64_t bytes_between;         // moved between devices for its sake
  LIST(report_array) arrays;
  uint64_t runs; // on the runtime's devices
  // Some launches are timed, and the rest taken to be as fast for their estimated work. Both by
  // whether it was split.
  double work[2], timed_work[2], timed_seconds[2];
};

typedef LIST(report_row *) report_rows;

// A new row for a mangled or a plain name. NULL for want of memory.
report_row *report_add(const char *name);

// `why_not` is NULL for a launch that was split, and `file` if its place is unknown.
void report_count(report_row *row, const reason *why_not, const char *file, int line);

// Counts a run of that estimated work. Returns where to add its seconds, or NULL if it is not
// timed.
double *report_add_work(report_row *row, bool split, double work);

// NULL if it has settled on splitting.
const char *report_why_not(const report_row *row);

// Counts bytes that it moved of an array. `rival` is not NULL if it took much of it from there.
void report_count_array(report_row *row, report_array moved);
const report_array *report_dispute(const report_row *row); // the largest that recurs, or NULL
void report_describe_array(char *text, size_t size, const report_array *array);

// A copy of a file's name that lasts, for the program's own may be unloaded. NULL for want of
// memory.
const char *report_keep(const char *file);

// Counts a transfer between devices. Returns where to add `weight` times its seconds, or NULL.
double *report_add_transfer(uint64_t bytes, double *weight);
void report_add_host_time(double seconds);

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
  const char *(*why_interpreted)(const char *symbol); // NULL unless the devices are native
  void (*write_more)(FILE *out);                      // continues the JSON object
} report_totals;

void report_write(const report_totals *totals); // once, at exit

// The one change that the figures say would gain most.
void advise(char *text, size_t size, const report_rows *rows, int device_count,
            double link_bytes_per_second);
