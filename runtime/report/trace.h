// What profilers see: MGPU_TRACE's timeline, in the JSON that Perfetto opens, and NVTX ranges.
#pragma once
#include "runtime/base/numbers.h"

// Times are the host's, and count from the first that is given here.
void trace_start(double seconds);
void trace_name_queue(int device, int queue, bool is_urgent); // once, before its first span
void trace_add(int device, int queue, const char *name, uint64_t bytes, double start,
               double seconds);
void trace_flush(void); // leaves a complete file, to which more may still be added

void trace_push_range(const char *name, int device);
void trace_pop_range(void);
