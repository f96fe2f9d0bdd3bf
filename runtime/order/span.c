#include "runtime/order/span.h"

#include "runtime/base/clock.h"
#include "runtime/base/settings.h"
#include "runtime/order/lock.h"
#include "runtime/order/trace.h"

struct span {
  span *next;
  queue *queue;
  span_label label;
  device_event *start, *end;
};

enum { COLLECTED_FROM = 64, MOST_PENDING = 16384 };

static span *oldest, *newest, *spares[MAX_DEVICES];
static size_t pending;

// Devices have clocks of their own, so each is tied to the host's by one event.
static struct {
  device_event *event;
  double seconds;
} origins[MAX_DEVICES];

bool spans_are_traced(void) {
  return settings.trace_path;
}

static void set_origin(int device) {
  queue *idle;
  if (origins[device].event || queue_take(device, QUEUE_URGENT - 1, false, &idle) != cudaSuccess)
    return;
  if (queue_stamp(idle, &origins[device].event)) {
    devices.backend->finish(origins[device].event);
    trace_start(origins[device].seconds = clock_seconds());
  }
  queue_give_back(idle);
}

static void account_for(const span *s) {
  float length, start;
  int device = s->queue->device;
  if (devices.backend->elapsed(s->start, s->end, &length) != cudaSuccess) return;
  if (s->label.seconds) *s->label.seconds += s->label.weight * 1e-3 * length;
  if (origins[device].event &&
      devices.backend->elapsed(origins[device].event, s->start, &start) == cudaSuccess)
    trace_add(s->queue, s->label.name, s->label.bytes, origins[device].seconds + 1e-3 * start,
              1e-3 * length);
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
    cudaError_t status = pending > most_left ? devices.backend->finish(oldest->end)
                                             : devices.backend->query(oldest->end);
    if (status == cudaErrorNotReady) return;
    if (status == cudaSuccess) account_for(oldest);
    retire_oldest();
  }
}

// CUDA's own exit handlers run later, and leave no event to ask about.
static void collect_at_exit(void) {
  runtime_lock();
  if (!runtime_is_reentered()) {
    collect(spans_are_traced() ? 0 : SIZE_MAX);
    trace_flush();
  }
  runtime_unlock();
}

static void discard(span *s) {
  if (s->start) devices.backend->event_free(s->start);
  if (s->end) devices.backend->event_free(s->end);
  free(s);
}

static span *take_span(int device) {
  static bool exit_is_handled;
  if (!exit_is_handled) exit_is_handled = atexit(collect_at_exit) == 0;
  if (!spares[device] && pending >= COLLECTED_FROM) collect(MOST_PENDING);
  span *s = spares[device];
  if (s) {
    spares[device] = s->next;
    return s;
  }
  s = calloc(1, sizeof *s);
  if (s && (devices.backend->event_new(device, true, &s->start) != cudaSuccess ||
            devices.backend->event_new(device, true, &s->end) != cudaSuccess)) {
    discard(s);
    return NULL;
  }
  return s;
}

span *span_open(queue *q, span_label label) {
  if (settings.profiled) trace_push_range(label.name, q->device);
  if (!label.seconds && !spans_are_traced()) return NULL;
  if (spans_are_traced() && !q->traced) {
    set_origin(q->device);
    trace_name_queue(q);
    q->traced = true;
  }
  span *s = take_span(q->device);
  if (!s) return NULL;
  *s = (span){NULL, q, label, s->start, s->end};
  devices.backend->record(q->handle, s->start);
  return s;
}

void span_close(span *s) {
  if (settings.profiled) trace_pop_range();
  if (!s) return;
  devices.backend->record(s->queue->handle, s->end);
  *(oldest ? &newest->next : &oldest) = s;
  newest = s;
  pending++;
}

void spans_close(void) {
  collect(0);
  for (int device = 0; device < devices.count; device++) {
    for (span *s; (s = spares[device]); discard(s)) spares[device] = s->next;
    if (origins[device].event) devices.backend->event_free(origins[device].event);
    origins[device].event = NULL;
  }
}
