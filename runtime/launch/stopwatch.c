#include "runtime/launch/stopwatch.h"

void stopwatch_start(stopwatch *w, queue *q) {
  if (w && !(w->running & set_of(q->device)) && queue_stamp(q, &w->starts[q->device]))
    w->running |= set_of(q->device);
}

void stopwatch_stop(stopwatch *w, queue *q) {
  if (w && !queue_stamp(q, &w->stops[q->device])) w->running &= ~set_of(q->device);
}

bool stopwatch_read(stopwatch *w, double seconds[MAX_DEVICES], double *longest) {
  if (!w->running) return false;
  EACH_DEVICE (device, w->running) {
    if (devices.backend->query(w->stops[device]) != cudaSuccess) return false;
  }
  memset(seconds, 0, MAX_DEVICES * sizeof *seconds);
  bool known = true;
  *longest = 0;
  EACH_DEVICE (device, w->running) {
    float milliseconds = 0;
    known &=
        devices.backend->elapsed(w->starts[device], w->stops[device], &milliseconds) == cudaSuccess;
    seconds[device] = 1e-3 * milliseconds;
    if (seconds[device] > *longest) *longest = seconds[device];
  }
  w->running = 0;
  return known;
}

void stopwatch_free(stopwatch *w) {
  for (int device = 0; device < MAX_DEVICES; device++) {
    if (w->starts[device]) devices.backend->event_free(w->starts[device]);
    if (w->stops[device]) devices.backend->event_free(w->stops[device]);
  }
  *w = (stopwatch){0};
}
