#include "runtime/order/timer.h"

void timer_start(timer *t, queue *q) {
  if (t->device != q->device) timer_free(t);
  t->device = q->device;
  t->has_ended = false;
  if (!queue_stamp(q, &t->start)) timer_free(t);
}

void timer_stop(timer *t, queue *q) {
  t->has_ended = t->start && queue_stamp(q, &t->end);
}

cudaError_t timer_read(const timer *t, double *seconds) {
  float milliseconds;
  TRY(valid(t->has_ended));
  TRY(backend->query(t->end));
  TRY(backend->elapsed(t->start, t->end, &milliseconds));
  *seconds = 1e-3 * milliseconds;
  return cudaSuccess;
}

void timer_free(timer *t) {
  if (t->start) backend->event_free(t->start);
  if (t->end) backend->event_free(t->end);
  *t = (timer){0};
}
