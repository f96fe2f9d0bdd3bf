#include "runtime/memory/bounds.h"

#include "runtime/base/settings.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/mirror.h"
#include "runtime/memory/room.h"
#include "runtime/memory/service.h"
#include "runtime/order/hold.h"

enum { ANSWERS_KEPT = 256, MAX_RECTS = 128 };

typedef struct {
  bytemap bytes;
  integer_kind kind;
  int64_t least, greatest;
} answer;

struct known_bounds {
  bytemap watched; // all that was asked about, whether or not its answer is still kept
  LIST(answer) answers;
};

// A stream of its own, so that it waits only for the work that writes what it reads.
static stream *asking;
static allocation *results; // for each block of the kernel that scans

void bounds_forget(allocation *a) {
  if (!a->bounds) return;
  LIST_EACH (known, a->bounds->answers) {
    bytemap_free(&known->bytes);
  }
  LIST_FREE(a->bounds->answers);
  bytemap_free(&a->bounds->watched);
  free(a->bounds);
  a->bounds = NULL;
  a->bounds_version++;
}

void bounds_outdate(allocation *a, const bytemap *written) {
  bytemap both = {0};
  if (a->bounds && (!bytemap_intersect(&both, &a->bounds->watched, written) || both.count))
    bounds_forget(a);
  bytemap_free(&both);
}

static cudaError_t scan(operation *op, allocation *a, int device, byte_rect r, answer *out) {
  static int64_t of_blocks[SERVICE_MAX_BLOCKS][2];
  queue *q;
  bounds_arguments arguments = {{0, r.width, r.pitch, r.rows, out->kind.width},
                                0,
                                out->kind.is_signed,
                                out->kind.skips_zeros};
  TRY(allocation_address(a, device, &arguments.region.address));
  TRY(allocation_address(results, device, &arguments.results));
  arguments.region.address += r.offset;
  if ((arguments.region.address | r.width | r.pitch) % out->kind.width)
    return cudaErrorMisalignedAddress;
  uint32_t blocks = service_blocks(&arguments.region);
  TRY(operation_queue(op, device, &q));
  TRY(hazards_await(allocation_hazards(a, device), q, rect_hull(r), false));
  TRY(hazards_await(allocation_hazards(results, device), q, (byte_range){0, results->size}, true));
  TRY(service_launch(q, FIND_BOUNDS, &arguments, sizeof arguments));
  TRY(devices.backend->copy(q->handle, &(device_copy){.to = {HOST, (uintptr_t)of_blocks, 0},
                                                      .from = {device, arguments.results, 0},
                                                      .width = blocks * sizeof *of_blocks,
                                                      .rows = 1}));
  ticket done = queue_issue(q);
  TRY(tickets_finish(&(ticket_set){&done, 1, 1}, BLOCK_LOCKED));
  for (uint32_t block = 0; block < blocks; block++) {
    out->least = of_blocks[block][0] < out->least ? of_blocks[block][0] : out->least;
    out->greatest = of_blocks[block][1] > out->greatest ? of_blocks[block][1] : out->greatest;
  }
  return cudaSuccess;
}

static cudaError_t scan_holders(operation *op, allocation *a, bytemap *sources, answer *out) {
  room_claim();
  TRY(mirror_sources(op, a, &out->bytes, sources));
  int count = 0;
  for (bytemap_cursor at = {.map = sources}; bytemap_next(&at);)
    if (++count > MAX_RECTS) return cudaErrorNotSupported;
  bytemap users = {0};
  TRY(allocated(
      bytemap_from_rect(&users, rect_of((byte_range){0, results->size}), sets_union(sources))));
  cudaError_t status = room_back(op, results, &users);
  bytemap_free(&users);
  TRY(status);
  for (bytemap_cursor at = {.map = sources}; bytemap_next(&at);)
    TRY(scan(op, a, lowest_of(at.value), at.rect, out));
  return cudaSuccess;
}

static cudaError_t measure(allocation *a, answer *out) {
  if (!asking) asking = stream_new(false, QUEUE_URGENT);
  TRY(allocated(asking));
  if (!results)
    TRY(allocation_new(sizeof(int64_t[SERVICE_MAX_BLOCKS][2]), BY_THE_RUNTIME, &results));
  operation op;
  bytemap sources = {0};
  TRY(operation_begin(&op, asking, false));
  cudaError_t status = operation_end(&op, scan_holders(&op, a, &sources, out));
  bytemap_free(&sources);
  return status;
}

static bool remember(allocation *a, answer found) {
  if (!a->bounds) a->bounds = calloc(1, sizeof *a->bounds);
  struct known_bounds *known = a->bounds;
  if (known && known->answers.count == ANSWERS_KEPT) {
    bytemap_free(&known->answers.items[0].bytes);
    LIST_REMOVE(known->answers, 0);
  }
  return known && bytemap_unite(&known->watched, &known->watched, &found.bytes) &&
         LIST_ADD(known->answers, found);
}

static const answer *recall(const allocation *a, const bytemap *bytes, integer_kind kind) {
  if (a->bounds)
    LIST_EACH (known, a->bounds->answers) {
      if (known->kind.width == kind.width && known->kind.is_signed == kind.is_signed &&
          known->kind.skips_zeros == kind.skips_zeros && bytemap_same(&known->bytes, bytes))
        return known;
    }
  return NULL;
}

static bool writers_end_within(allocation *a, double seconds) {
  ticket_set writers = {0};
  bool listed = true;
  for (int device = 0; device < devices.count; device++)
    LIST_EACH (h, a->hazards[device])
      listed = listed && (!h->writes || tickets_add(&writers, h->ticket));
  bool ended = listed && tickets_end_within(&writers, seconds);
  LIST_FREE(writers);
  return ended;
}

// The original would not wait at all. The runtime does so for long only if it has been told to
// split whatever it costs, or if the data would not fit otherwise.
static bool is_patient(void) {
  return settings.split == SPLIT_ALWAYS || allocations_in_use() > devices.capacity[0];
}

bool bounds_are_out_of_reach(allocation *a) {
  return !holds_have_ended() || !(is_patient() || writers_end_within(a, 0));
}

bool bounds_are_at_hand(allocation *a, const bytemap *bytes, integer_kind kind) {
  const double moment = 2e-3;
  return a->kind == ON_HOST || recall(a, bytes, kind) ||
         ((is_patient() || writers_end_within(a, moment)) && holds_end_soon());
}

bool bounds_of(allocation *a, const bytemap *bytes, integer_kind kind, int64_t *least,
               int64_t *greatest) {
  // The host may write its own memory at any time.
  if (a->kind == ON_HOST || kind.width > 8 || !services_available()) return false;
  const answer *known = recall(a, bytes, kind);
  answer found = {.kind = kind, .least = INT64_MAX, .greatest = INT64_MIN};
  if (known) {
    found = *known;
  } else if (!bytemap_copy(&found.bytes, bytes) || measure(a, &found) != cudaSuccess ||
             !remember(a, found)) {
    bytemap_free(&found.bytes);
    return false;
  }
  *least = found.least;
  *greatest = found.greatest;
  return found.least <= found.greatest && (kind.is_signed || found.least >= 0);
}

void bounds_close(void) {
  if (asking) stream_free(asking);

  asking = NULL;
  results = NULL; // it goes with all other allocations
}
