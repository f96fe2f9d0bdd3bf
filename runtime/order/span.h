// Stretches of a queue's work, named for profilers and timed on the device for the report and for
// MGPU_TRACE. With none of those asked for, they cost a test of one flag.
#pragma once
#include "runtime/order/queue.h"

typedef struct {
  const char *name; // lasts as long as the process
  uint64_t bytes;
  double *seconds; // if not NULL, gains `weight` times the time, once that is known
  double weight;
} span_label;

span_label span_of_transfer(const char *name, uint64_t bytes); // between devices, or a merge

typedef struct span span;

// Around the calls that put the work in the queue, after its waits. A failure only loses the time.
span *span_open(queue *q, span_label label);
void span_close(span *s); // takes NULL

// Accounts for the spans of all finished work, and frees their events.
void spans_close(void);
