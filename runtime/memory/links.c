#include "runtime/memory/links.h"

#include "runtime/base/clock.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/memory/room.h"
#include "runtime/order/hold.h"

#include <math.h>

enum { TRIES = 3 };

static link_figures measured;

link_figures links_measured(void) {
  return measured;
}

static cudaError_t time_copies(operation *op, allocation *a, double *fastest) {
  byte_rect all = rect_of((byte_range){0, a->size});
  bytemap users = {0};
  TRY(allocated(bytemap_from_rect(&users, all, set_of(0) | set_of(1))));
  room_claim();
  cudaError_t status = room_back(op, a, &users);
  bytemap_free(&users);
  TRY(status);
  for (int i = 0; i < TRIES; i++) {
    double start = clock_seconds();
    TRY(operation_end(op, move_between(op, a, 1, 0, all)));
    TRY(stream_finish(op->stream, BLOCK_LOCKED));
    *fastest = fmin(*fastest, clock_seconds() - start);
  }
  return cudaSuccess;
}

bool links_measure(void) {
  if (devices.speeds.measured || devices.machine[1] || !holds_end_soon()) return false;
  devices.speeds.measured = true;
  traffic before = move_totals();
  uint64_t size = lesser(16 * MIB, devices.capacity[1] / 16);
  stream *s = stream_new(false, 0);
  allocation *a = NULL;
  operation op;
  double fastest = INFINITY;
  if (s && allocation_new(size, BY_THE_RUNTIME, &a) == cudaSuccess &&
      operation_begin(&op, s, false) == cudaSuccess && time_copies(&op, a, &fastest) == cudaSuccess)
    measured = (link_figures){devices.speeds.link_bytes_per_second = (double)size / fastest,
                              devices.backend->are_peers(1, 0)};
  if (measured.bytes_per_second > 0 && !measured.peer && !devices.speeds.shared_links)
    devices.speeds.shared_links = 2;
  if (a) allocation_free(a);
  if (s) stream_free(s);
  allocations_trim(JUST_ASK);
  move_set_totals(before);
  return true;
}
