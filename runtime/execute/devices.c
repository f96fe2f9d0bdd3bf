#include "runtime/execute/devices.h"

#include "runtime/base/clock.h"
#include "runtime/device/cpu/cpu.h"
#include "runtime/device/local/open.h"
#include "runtime/device/mpi/cluster.h"
#include "runtime/execute/bounds.h"
#include "runtime/execute/history.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"
#include "runtime/memory/staging.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"
#include "runtime/order/hold.h"
#include "runtime/order/span.h"

#include <math.h>

enum { TRIES = 3 };

static report_totals totals = {.write_more = cluster_write_report};

cudaError_t devices_open(void) {
  program_policy.mode = settings.split;
  settings.cluster = cluster_is_joined();
  return settings.cluster ? cluster_open() : devices_open_local(cluster_share_gpus);
}

static cudaError_t time_copies(stream_op *op, allocation *a, double *fastest) {
  byte_rect all = rect_of((byte_range){0, a->size});
  residency_claim();
  TRY(residency_back_all(op, a, set_of(0) | set_of(1)));
  for (int i = 0; i < TRIES; i++) {
    double start = clock_seconds();
    TRY(stream_op_end(op, move_between(op, a, 1, 0, all)));
    TRY(stream_finish(op->stream, BLOCK_LOCKED));
    *fastest = fmin(*fastest, clock_seconds() - start);
  }
  return cudaSuccess;
}

bool devices_measure_links(void) {
  if (devices.speeds.measured || devices.node[1] || !holds_end_soon()) return false;
  devices.guessed_speeds = devices.speeds;
  devices.speeds.measured = true;
  traffic before = bytes_moved;
  uint64_t size = lesser(16 * MIB, devices.capacity[1] / 16);
  stream *s = stream_new(false, 0);
  allocation *a = NULL;
  stream_op op;
  double fastest = INFINITY;
  if (s && allocation_new(size, BY_THE_RUNTIME, &a) == cudaSuccess &&
      stream_op_begin(&op, s, false) == cudaSuccess &&
      time_copies(&op, a, &fastest) == cudaSuccess) {
    totals.link_was_measured = true;
    totals.link_bytes_per_second = devices.speeds.link_bytes_per_second = (double)size / fastest;
    totals.link_is_peer = backend->are_peers(1, 0, true);
    if (!totals.link_is_peer && !devices.speeds.shared_links) devices.speeds.shared_links = 2;
  }
  if (a) allocation_free(a);
  if (s) stream_free(s);
  allocations_trim(JUST_ASK);
  bytes_moved = before;
  return true;
}

void devices_close(void) {
  queues_finish(BLOCK_LOCKED);
  spans_close();
  kernels_each(NULL, history_close);
  kernels_each(NULL, kernel_close);
  launch_forget_stream(NULL);
  textures_close();
  modules_close();
  builtins_close();
  bounds_close();
  staging_close();
  allocations_close();
  streams_close();
  queues_close();
  backend->close();
  devices_forget();
}

void devices_report(int count) {
  totals.devices = count;
  totals.moved = bytes_moved;
  for (int device = 0; device < count; device++) totals.peak_bytes[device] = window_peak(device);
  if (!totals.link_was_measured)
    totals.link_bytes_per_second = devices.speeds.link_bytes_per_second;
  cpu_totals(&totals.cpu_instructions, &totals.cpu_seconds);
  report_write(&totals);
}
