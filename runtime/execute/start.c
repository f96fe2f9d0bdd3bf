#include "runtime/execute/start.h"

#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"
#include "runtime/order/hold.h"
#include "runtime/order/timer.h"

#include <math.h>

// The first copy also opens its route.
enum { TIMED_COPIES = 2 };

static LIST(const char *) wanted_code;
static int begun = 1;

static struct {
  bool was_begun;
  uint64_t bytes;
  timer timers[TIMED_COPIES];
} link;

void start_wants_code(const char *text) {
  LIST_EACH (each, wanted_code) {
    if (*each == text) return;
  }
  (void)LIST_ADD(wanted_code, text); // or else it is compiled when it is loaded
}

void start_forget(void) {
  LIST_FREE(wanted_code);
}

bool start_devices(int width) {
  if (!backend->prepare) return true;
  if (begun == 1 && width > 1) start_wants_code(builtins_text());
  for (; begun < width; begun++) backend->prepare(begun, NULL);
  LIST_EACH (text, wanted_code) backend->prepare(0, *text);
  start_forget();
  return backend->is_prepared();
}

static cudaError_t queue_copies(stream_op *op, allocation *a) {
  queue *q;
  residency_claim();
  TRY(residency_back_all(op, a, set_of(0) | set_of(1)));
  TRY(stream_op_queue(op, 1, &q));
  for (timer *t = link.timers; t < link.timers + TIMED_COPIES; t++) {
    timer_start(t, q);
    TRY(move_between(op, a, 1, 0, rect_of((byte_range){0, link.bytes})));
    timer_stop(t, q);
  }
  return cudaSuccess;
}

// Each copy is to take long beside its latency, and no longer.
static void begin_measuring(void) {
  const double seconds = 200e-6;
  traffic before = bytes_moved;
  stream *s = stream_new(false, 0);
  allocation *a = NULL;
  stream_op op;
  link.was_begun = true;
  link.bytes = lesser((uint64_t)fmax(2 * MIB, seconds * devices.speeds.link_bytes_per_second),
                      lesser(64 * MIB, devices.capacity[1] / 16));
  if (s && allocation_new(link.bytes, BY_THE_RUNTIME, &a) == cudaSuccess &&
      stream_op_begin(&op, s, false) == cudaSuccess)
    stream_op_end(&op, queue_copies(&op, a));
  if (a) allocation_free(a);
  if (s) stream_free(s);
  bytes_moved = before;
}

void start_measuring_links(void) {
  double fastest = INFINITY, seconds;
  if (devices.speeds.measured || devices.node[1] || devices.in_use > devices.capacity[0] / 2)
    return;
  if (!link.was_begun && devices.started & set_of(1) && holds_have_ended()) begin_measuring();
  for (const timer *t = link.timers; t < link.timers + TIMED_COPIES; t++) {
    if (timer_read(t, &seconds) != cudaSuccess || seconds <= 0) return;
    fastest = fmin(fastest, seconds);
  }
  devices.guessed_speeds = devices.speeds;
  devices.speeds.measured = true;
  devices.speeds.link_bytes_per_second = (double)link.bytes / fastest;
  devices.speeds.has_peers = backend->are_peers(1, 0, false);
  if (!devices.speeds.has_peers && !devices.speeds.shared_links) devices.speeds.shared_links = 2;
}

void start_close(void) {
  for (timer *t = link.timers; t < link.timers + TIMED_COPIES; t++) timer_free(t);
  link.was_begun = false;
  begun = 1;
  start_forget();
}
