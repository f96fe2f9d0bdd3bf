// Times a launch on each of its devices, without ever making the host wait.
#pragma once
#include "runtime/order/queue.h"

typedef struct {
  device_event *starts[MAX_DEVICES], *stops[MAX_DEVICES];
  uint64_t running; // the set of devices whose time has not been read yet
} stopwatch;

// Around each part. A device's time runs from the start of its first to the end of its last. Both
// take NULL, and a failure only loses the time.
void stopwatch_start(stopwatch *w, queue *q);
void stopwatch_stop(stopwatch *w, queue *q);

// True, once, when every device that ran has stopped. Other devices get 0.
bool stopwatch_read(stopwatch *w, double seconds[MAX_DEVICES], double *longest);

void stopwatch_free(stopwatch *w);
