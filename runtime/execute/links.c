#include "runtime/execute/links.h"

#include "runtime/execute/timing.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"
#include "runtime/order/hold.h"

#include <math.h>

// Each device copies from the one before it: first to open those routes, then all at once, which
// shows what they share, and then one alone.
enum { OPENING, TOGETHER, ALONE, TURNS };

static struct {
  int width; // 0 before it begins
  uint64_t bytes;
  stopwatch watches[TURNS];
} test;

static byte_rect half_for(int receiver) {
  return rect_of((byte_range){receiver % 2 * test.bytes, (receiver % 2 + 1) * test.bytes});
}

// Each source writes a byte once the last turn has ended, or a copy through the host would set out
// early.
static cudaError_t queue_turn(stream_op *op, allocation *a, int turn) {
  queue *queues[MAX_DEVICES];
  ticket_set last_turn = {0};
  int width = turn == ALONE ? 2 : test.width;
  cudaError_t status = stream_mark(op->stream, &last_turn);
  for (int device = 0; device < width && !status; device++)
    if (!(status = stream_op_queue(op, device, &queues[device])))
      status = queue_await_set(queues[device], &last_turn);
  LIST_FREE(last_turn);
  TRY(status);
  for (int device = 1; device < width; device++)
    TRY(move_fill(op, (place){a, device - 1, half_for(device).offset, 1}, 1, 1, 0));
  for (int device = 1; device < width; device++) {
    TRY(queue_await(queues[device], (ticket){queues[device - 1], queues[device - 1]->issued}));
    stopwatch_start(&test.watches[turn], queues[device]);
  }
  for (int device = 1; device < width; device++) {
    TRY(move_between(op, a, device, device - 1, half_for(device)));
    stopwatch_stop(&test.watches[turn], queues[device]);
  }
  return stream_op_end(op, cudaSuccess);
}

static cudaError_t queue_copies(stream_op *op, allocation *a) {
  residency_claim();
  TRY(residency_back_all(op, a, set_below(test.width)));
  for (int turn = OPENING; turn < TURNS; turn++) TRY(queue_turn(op, a, turn));
  return cudaSuccess;
}

// Each copy is to take long beside its latency, and no longer.
static void begin(int width) {
  const double seconds = 100e-6;
  traffic before = bytes_moved;
  stream *s = stream_new(false, 0);
  allocation *a = NULL;
  stream_op op;
  test.width = width;
  test.bytes = round_up(lesser((uint64_t)fmax(MIB, seconds * devices.speeds.link_bytes_per_second),
                               lesser(64 * MIB, devices.capacity[1] / 32)),
                        256);
  if (s && allocation_new(2 * test.bytes, BY_THE_RUNTIME, &a) == cudaSuccess &&
      stream_op_begin(&op, s, false) == cudaSuccess)
    stream_op_end(&op, queue_copies(&op, a));
  if (a) allocation_free(a);
  if (s) stream_free(s);
  bytes_moved = before;
}

static double seconds_to_exchange(void) {
  return cost_of_exchange(&devices, 1, test.width).seconds;
}

// Links of other kinds than the first have only been timed side by side with it. Returns the
// longest time of its own kind.
static double compare_kinds(const double each[MAX_DEVICES]) {
  double longest[LINK_CLASSES] = {0};
  for (int device = 1; device < test.width; device++)
    longest[devices.links[device][device - 1]] =
        fmax(longest[devices.links[device][device - 1]], each[device]);
  link_class first = devices.links[1][0];
  for (link_class kind = NVLINK; kind < LINK_CLASSES; kind++)
    if (longest[kind] > 0 && longest[first] > 0)
      devices.link_paces[kind] = (float)(longest[first] / longest[kind]);
  return longest[first];
}

links_state links_measure(int width, double patience) {
  double each[MAX_DEVICES], alone, together;
  width = (int)lesser((uint64_t)width, (uint64_t)machine_local_count(&devices));
  if (devices.speeds.measured || width < 2 || devices.in_use > devices.capacity[0] / 2)
    return LINKS_AS_THOUGHT;
  if (!test.width && !holds_have_ended()) return LINKS_PENDING;
  if (!test.width) begin(width);
  if (!stopwatch_await(&test.watches[ALONE], patience, each, &alone)) return LINKS_PENDING;
  if (!stopwatch_await(&test.watches[TOGETHER], 1e-3, each, &together) || alone <= 0 ||
      together <= 0)
    return LINKS_AS_THOUGHT;
  device_speeds *speeds = &devices.speeds;
  double thought = seconds_to_exchange();
  double at_once = (test.width - 1) * alone / compare_kinds(each);
  devices.guessed_speeds = *speeds;
  speeds->measured = true;
  speeds->link_bytes_per_second = (double)test.bytes / alone;
  speeds->has_peers = backend->are_peers(1, 0, false);
  if (test.width > 2)
    speeds->shared_links = at_once < 0.75 * (test.width - 1) ? (int)fmax(1, round(at_once)) : 0;
  return seconds_to_exchange() > 1.25 * thought ? LINKS_ARE_SLOWER : LINKS_AS_THOUGHT;
}

void links_close(void) {
  for (int turn = OPENING; turn < TURNS; turn++) stopwatch_free(&test.watches[turn]);
  test.width = 0;
}
