// The time that some of a queue's work takes on its device. A zeroed timer is ready for use, and a
// failure only loses the time.
#pragma once

#include "runtime/order/queue.h"

typedef struct {
  device_event *start, *end;
  int device;
  bool has_ended; // both have been recorded, in that order
} timer;

void timer_start(timer *t, queue *q);
void timer_stop(timer *t, queue *q); // again, to take in more work
// Never waits: cudaErrorNotReady until the device has got there.
cudaError_t timer_read(const timer *t, double *seconds);
void timer_free(timer *t);
