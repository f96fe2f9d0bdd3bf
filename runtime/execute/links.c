#include "runtime/execute/links.h"

#include "runtime/execute/timing.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"
#include "runtime/order/hold.h"

#include <math.h>

// Each device copies from the one before it: first to open those routes, then all at once, which
// shows what they share, and then each alone.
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
static cudaError_t queue_turn(stream_op *op, allocation *a, int turn, int first, int end) {
  queue *queues[MAX_DEVICES];
  ticket_set last_turn = {0};
  cudaError_t status = stream_mark(op->stream, &last_turn);
  for (int device = first; device < end && !status; device++)
    if (!(status = stream_op_queue(op, device, &queues[device])))
      status = queue_await_set(queues[device], &last_turn);
  LIST_FREE(last_turn);
  TRY(status);
  for (int device = first + 1; device < end; device++)
    TRY(move_fill(op, (place){a, device - 1, half_for(device).offset, 1}, 1, 1, 0));
  for (int device = first + 1; device < end; device++) {
    TRY(queue_await(queues[device], (ticket){queues[device - 1], queues[device - 1]->issued}));
    stopwatch_start(&test.watches[turn], queues[device]);
  }
  for (int device = first + 1; device < end; device++) {
    TRY(move_between(op, a, device, device - 1, half_for(device)));
    stopwatch_stop(&test.watches[turn], queues[device]);
  }
  return stream_op_end(op, cudaSuccess);
}

static cudaError_t queue_copies(stream_op *op, allocation *a) {
  residency_claim();
  TRY(residency_back_all(op, a, set_below(test.width)));
  for (int turn = OPENING; turn < ALONE; turn++) TRY(queue_turn(op, a, turn, 0, test.width));
  int unlike = devices.are_lanes ? 1 : test.width - 1; // lanes all have the same link
  for (int first = 0; first < unlike; first++) TRY(queue_turn(op, a, ALONE, first, first + 2));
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

links_state links_measure(int width, double patience) {
  double alone[MAX_DEVICES] = {0}, together[MAX_DEVICES], longest_alone, longest_together;
  width = (int)lesser((uint64_t)width, (uint64_t)machine_local_count(&devices));
  if (devices.speeds.measured || width < 2 || devices.in_use > devices.capacity[0] / 2)
    return LINKS_AS_THOUGHT;
  if (!test.width && !holds_have_ended()) return LINKS_PENDING;
  if (!test.width) begin(width);
  if (!stopwatch_await(&test.watches[ALONE], patience, alone, &longest_alone)) return LINKS_PENDING;
  if (!stopwatch_await(&test.watches[TOGETHER], 1e-3, together, &longest_together) ||
      longest_alone <= 0 || alone[1] <= 0 || longest_together <= 0)
    return LINKS_AS_THOUGHT;
  double thought = seconds_to_exchange();
  machine_learn_links(&devices, test.width, (double)test.bytes, alone, together);
  devices.speeds.has_peers = backend->are_peers(1, 0, false);
  return seconds_to_exchange() > 1.25 * thought ? LINKS_ARE_SLOWER : LINKS_AS_THOUGHT;
}

void links_close(void) {
  for (int turn = OPENING; turn < TURNS; turn++) stopwatch_free(&test.watches[turn]);
  test.width = 0;
}
