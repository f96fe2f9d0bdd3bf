#include "runtime/order/span.h"

#include "runtime/base/clock.h"
#include "runtime/base/process.h"
#include "runtime/base/settings.h"
#include "runtime/order/lock.h"
#include "runtime/order/timer.h"
#include "runtime/report/report.h"
#include "runtime/report/trace.h"

struct span {
  span *next;
  queue *queue;
  span_label label;
  timer timer;
};

enum { COLLECTED_FROM = 64, MOST_PENDING = 16384 };

static span *oldest, *newest, *spares[MAX_DEVICES];
static size_t pending;

// Devices have clocks of their own, so each is tied to the host's by one event.
static struct {
  device_event *event;
  double seconds;
} origins[MAX_DEVICES];

static void set_origin(int device) {
  queue *idle;
  if (origins[device].event || queue_take(device, QUEUE_URGENT - 1, false, &idle) != cudaSuccess)
    return;
  if (queue_stamp(idle, &origins[device].event)) {
    backend->finish(origins[device].event);
    trace_start(origins[device].seconds = clock_seconds());
  }
  queue_give_back(idle);
}

static void account_for(const span *s, double length) {
  float start;
  int device = s->queue->device;
  if (s->label.seconds) *s->label.seconds += s->label.weight * length;
  if (origins[device].event &&
      backend->elapsed(origins[device].event, s->timer.start, &start) == cudaSuccess)
    trace_add(device, s->queue->number, s->label.name, s->label.bytes,
              origins[device].seconds + 1e-3 * start, length);
}

static void retire_oldest(void) {
  span *s = oldest;
  oldest = s->next;
  s->next = spares[s->queue->device];
  spares[s->queue->device] = s;
  pending--;
}

static void collect(size_t most_left) {
  while (oldest) {
    double length;
    if (pending > most_left && oldest->timer.has_ended) backend->finish(oldest->timer.end);
    cudaError_t status = timer_read(&oldest->timer, &length);
    if (status == cudaErrorNotReady) return;
    if (status == cudaSuccess) account_for(oldest, length);
    retire_oldest();
  }
}

// CUDA's own exit handlers run later, and leave no event to ask about.
static void collect_at_exit(void) {
  runtime_lock();
  if (!runtime_is_reentered()) {
    collect(settings.trace_path ? 0 : SIZE_MAX);
    trace_flush();
  }
  runtime_unlock();
}

static span *take_span(int device) {
  static bool exit_is_handled;
  if (!exit_is_handled) exit_is_handled = process_at_exit(collect_at_exit);
  if (!spares[device] && pending >= COLLECTED_FROM) collect(MOST_PENDING);
  span *s = spares[device];
  if (s) spares[device] = s->next;
  return s ? s : calloc(1, sizeof *s);
}

span_label span_of_transfer(const char *name, uint64_t bytes) {
  span_label label = {.name = name, .bytes = bytes};
  label.seconds = report_add_transfer(bytes, &label.weight);
  return label;
}

span *span_open(queue *q, span_label label) {
  if (settings.profiled) trace_push_range(label.name, q->device);
  if (!label.seconds && !settings.trace_path) return NULL;
  if (settings.trace_path && !q->traced) {
    set_origin(q->device);
    trace_name_queue(q->device, q->number, q->priority == QUEUE_URGENT);
    q->traced = true;
  }
  span *s = take_span(q->device);
  if (!s) return NULL;
  *s = (span){NULL, q, label, s->timer};
  timer_start(&s->timer, q);
  return s;
}

void span_close(span *s) {
  if (settings.profiled) trace_pop_range();
  if (!s) return;
  timer_stop(&s->timer, s->queue);
  *(oldest ? &newest->next : &oldest) = s;
  newest = s;
  pending++;
}

void spans_close(void) {
  collect(0);
  for (int device = 0; device < devices.count; device++) {
    for (span *s; (s = spares[device]); free(s)) {
      spares[device] = s->next;
      timer_free(&s->timer);
    }
    if (origins[device].event) backend->event_free(origins[device].event);
    origins[device].event = NULL;
  }
}
