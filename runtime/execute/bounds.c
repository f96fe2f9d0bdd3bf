#include "runtime/execute/bounds.h"

#include <math.h>

#include "runtime/base/settings.h"
#include "runtime/execute/mirror.h"
#include "runtime/execute/record.h"
#include "runtime/execute/rehearsal.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/residency.h"
#include "runtime/order/hold.h"
#include "runtime/regions/lines.h"

enum { MAX_RECTS = 128, LINES = 32768 };

// What a scan leaves on its device.
typedef struct {
  int64_t of_blocks[BUILTIN_MAX_BLOCKS][2];
  uint8_t lines[LINES];
} scan_results;

// Which values a scan is to look for, as in bounds_arguments, and which it has found.
static struct {
  uint64_t shift, count;
  int64_t first;
  uint8_t lines[LINES];
} sought;

cudaError_t (*bounds_stand_in)(const allocation *a, value_bounds *out);

static stream *asking;
static allocation *results;

static cudaError_t scan(stream_op *op, allocation *a, int device, byte_rect r, value_bounds *out) {
  static scan_results found;
  queue *q;
  bounds_arguments arguments = {{0, r.width, r.pitch, r.rows, out->kind.width},
                                0,
                                out->kind.is_signed,
                                out->kind.skips_zeros,
                                0,
                                sought.shift,
                                sought.count,
                                sought.first};
  TRY(allocation_address(a, device, &arguments.region.address));
  TRY(allocation_address(results, device, &arguments.results));
  arguments.region.address += r.offset;
  arguments.lines = arguments.results + offsetof(scan_results, lines);
  if ((arguments.region.address | r.width | r.pitch) % out->kind.width)
    return cudaErrorMisalignedAddress;
  uint32_t blocks = builtin_blocks(&arguments.region);
  TRY(stream_op_queue(op, device, &q));
  TRY(hazards_await(allocation_hazards(a, device), q, rect_hull(r), false));
  TRY(hazards_await(allocation_hazards(results, device), q, (byte_range){0, results->size}, true));
  if (sought.count)
    TRY(backend->fill(queue_handle(q),
                      rect_of((byte_range){arguments.lines, arguments.lines + LINES}), 0));
  TRY(builtin_launch(q, FIND_BOUNDS, &arguments, sizeof arguments));
  TRY(backend->copy(
      queue_handle(q),
      &(device_copy){.to = {HOST, (uintptr_t)&found, 0},
                     .from = {device, arguments.results, 0},
                     .width = sought.count ? sizeof found : blocks * sizeof *found.of_blocks,
                     .rows = 1}));
  ticket done = queue_issue(q);
  TRY(tickets_finish(&(ticket_set){&done, 1, 1}, BLOCK_LOCKED));
  for (uint32_t block = 0; block < blocks; block++) {
    out->least = found.of_blocks[block][0] < out->least ? found.of_blocks[block][0] : out->least;
    out->greatest =
        found.of_blocks[block][1] > out->greatest ? found.of_blocks[block][1] : out->greatest;
  }
  for (size_t i = 0; sought.count && i < LINES; i++) sought.lines[i] |= found.lines[i];
  return cudaSuccess;
}

static cudaError_t scan_holders(stream_op *op, allocation *a, bytemap *sources, value_bounds *out) {
  residency_claim();
  TRY(mirror_sources(op, a, &out->bytes, sources));
  int count = 0;
  for (bytemap_cursor at = {.map = sources}; bytemap_next(&at);)
    if (++count > MAX_RECTS) return cudaErrorNotSupported;
  TRY(residency_back_all(op, results, sets_union(sources)));
  for (bytemap_cursor at = {.map = sources}; bytemap_next(&at);)
    TRY(scan(op, a, lowest_of(at.value), at.rect, out));
  return cudaSuccess;
}

static cudaError_t measure(allocation *a, value_bounds *out) {
  if (!asking) asking = stream_new(false, QUEUE_URGENT);
  TRY(allocated(asking));
  if (!results) TRY(allocation_new(sizeof(scan_results), BY_THE_RUNTIME, &results));
  stream_op op;
  bytemap sources = {0};
  TRY(stream_op_begin(&op, asking, false));
  rehearsal_suspend();
  cudaError_t status = stream_op_end(&op, scan_holders(&op, a, &sources, out));
  rehearsal_resume();
  bytemap_free(&sources);
  return status;
}

static bool writers_end_within(allocation *a, double seconds) {
  ticket_set writers = {0};
  bool listed = true;
  for (int device = 0; device < devices.count; device++)
    LIST_EACH (h, a->hazards[device])
      listed = listed && (!h->writes || tickets_add(&writers, h->ticket));
  bool ended = listed && (isinf(seconds) ? tickets_finish(&writers, BLOCK_LOCKED) == cudaSuccess
                                         : tickets_end_within(&writers, seconds));
  LIST_FREE(writers);
  return ended;
}

// The original would not wait at all. The runtime does so for long only if it has been told to
// split whatever it costs, or if the data would not fit otherwise.
static bool is_patient(void) {
  return settings.split == SPLIT_ALWAYS || devices.in_use > devices.capacity[0] || record_is_open();
}

bool bounds_are_out_of_reach(allocation *a) {
  return !holds_have_ended() || !(is_patient() || writers_end_within(a, 0));
}

bool bounds_await(allocation *a) {
  return holds_end_soon() && writers_end_within(a, INFINITY);
}

bool bounds_are_at_hand(allocation *a, const bytemap *bytes, integer_kind kind) {
  const double moment = 2e-3;
  return a->kind == ON_HOST || bounds_recall(a, bytes, kind) ||
         ((is_patient() || writers_end_within(a, moment)) && holds_end_soon());
}

// A split will ask about parts of those bytes.
static void record_slices(allocation *a, const bytemap *bytes, integer_kind kind) {
  enum { SLICES = 64 };
  byte_range hull = bytemap_hull(bytes);
  uint64_t each = round_up((hull.end - hull.begin) / SLICES + 1, 256);
  for (uint64_t at = round_down(hull.begin, 8); at < hull.end; at += each) {
    value_bounds slice = {.kind = kind, .least = INT64_MAX, .greatest = INT64_MIN};
    byte_range range = {at, lesser(at + each, hull.end)};
    if (bytemap_set(&slice.bytes, range, 1) &&
        bytemap_intersect(&slice.bytes, &slice.bytes, bytes) && slice.bytes.count &&
        measure(a, &slice) == cudaSuccess)
      RECORD(
          RECORDED_BOUNDS, a->base,
          {&(recorded_bounds){range, kind, slice.least, slice.greatest}, sizeof(recorded_bounds)});
    bytemap_free(&slice.bytes);
  }
}

static cudaError_t find(allocation *a, value_bounds *out) {
  if (bounds_stand_in)
    return writers_end_within(a, INFINITY) ? bounds_stand_in(a, out) : cudaErrorUnknown;
  if (record_is_open()) record_slices(a, &out->bytes, out->kind);
  return measure(a, out);
}

bool bounds_of(allocation *a, const bytemap *bytes, integer_kind kind, int64_t *least,
               int64_t *greatest) {
  // The host may write its own memory at any time.
  if (a->kind == ON_HOST || kind.width > 8 || builtins_why_not(0)) return false;
  const value_bounds *known = bounds_recall(a, bytes, kind);
  value_bounds found = {.kind = kind, .least = INT64_MAX, .greatest = INT64_MIN};
  if (known) {
    found = *known;
  } else if (!bytemap_copy(&found.bytes, bytes) || find(a, &found) != cudaSuccess ||
             !bounds_remember(a, found)) {
    bytemap_free(&found.bytes);
    return false;
  }
  *least = found.least;
  *greatest = found.greatest;
  return found.least <= found.greatest && (kind.is_signed || found.least >= 0);
}

bool bounds_find_values(allocation *a, const bytemap *bytes, unsigned width, int64_t first,
                        uint64_t count, bytemap *out) {
  value_bounds found = {*bytes, {width, true, false}, INT64_MAX, INT64_MIN};
  if (bounds_stand_in || builtins_why_not(0)) return false;
  memset(&sought, 0, sizeof sought);
  sought.first = first;
  sought.count = count;
  while (count >> sought.shift >= LINES) sought.shift++;
  cudaError_t status = measure(a, &found);
  sought.count = 0;
  return !status && found.least >= first && found.greatest - first < (int64_t)count &&
         lines_to_bytes(out, &(line_flags){{0, count}, (unsigned)sought.shift, sought.lines}, 1);
}

void bounds_close(void) {
  if (asking) stream_free(asking);
  asking = NULL;
  results = NULL; // it goes with all other allocations
}
