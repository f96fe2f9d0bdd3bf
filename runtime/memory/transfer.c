#include "runtime/memory/transfer.h"

#include "runtime/memory/audit.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/mirror.h"
#include "runtime/memory/move.h"
#include "runtime/memory/room.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/tidy.h"
#include "runtime/memory/window.h"

// One end of a copy or fill.
typedef struct {
  allocation *allocation; // NULL for host memory
  byte_rect bytes;        // offsets into it, or else addresses
  bool pageable;
} side;

// A rectangle of a copy that one device takes part in: `rows` of its rows, `row_step` apart, from
// `column` on. A copy of one row has rectangles whose rows are `stride` bytes apart instead.
typedef struct {
  int device;
  uint64_t row, column, width, rows, row_step, stride;
} piece;

typedef LIST(piece) piece_list;

// Past this many pieces, a copy within device memory first brings its source to one device.
enum { MAX_LOCAL_PIECES = 256 };

static cudaError_t find_side(byte_rect addresses, side *out) {
  if (addresses.rows == 1) addresses.pitch = addresses.width;
  uint64_t span;
  if (addresses.pitch < addresses.width ||
      __builtin_mul_overflow(addresses.rows - 1, addresses.pitch, &span) ||
      __builtin_add_overflow(span, addresses.width, &span) || !addresses.offset)
    return cudaErrorInvalidValue;
  allocation *a = allocation_at(addresses.offset);
  *out = (side){NULL, addresses, !a};
  if (!a) {
    byte_range window = window_first();
    return addresses.offset - window.begin < window.end - window.begin ? cudaErrorInvalidValue
                                                                       : cudaSuccess;
  }
  uint64_t offset = addresses.offset - a->base;
  if (offset > a->requested || span > a->requested - offset) {
    // A registered range may be just a part of a host buffer.
    out->pageable = true;
    return a->kind == ON_HOST ? cudaSuccess : cudaErrorInvalidValue;
  }
  if (a->kind != ON_HOST) {
    out->allocation = a;
    out->bytes.offset = offset;
  }
  return cudaSuccess;
}

// Adds the pieces for contiguous bytes of a side: a ragged first row, whole rows, a ragged last.
static bool add_run(piece_list *pieces, int device, byte_rect side, uint64_t offset,
                    uint64_t length) {
  while (length) {
    uint64_t row = (offset - side.offset) / side.pitch,
             column = (offset - side.offset) % side.pitch;
    uint64_t width = lesser(length, side.width - column);
    uint64_t rows = width == side.width ? length / width : 1;
    if (!LIST_ADD(*pieces, (piece){device, row, column, width, rows, 1, 0})) return false;
    offset += width * rows;
    length -= width * rows;
  }
  return true;
}

static bool add_rect(piece_list *pieces, int device, byte_rect side, byte_rect r) {
  uint64_t row = (r.offset - side.offset) / side.pitch,
           column = (r.offset - side.offset) % side.pitch;
  if (side.rows == 1)
    return LIST_ADD(*pieces, (piece){device, 0, column, r.width, r.rows, 0, r.pitch});
  if (r.pitch % side.pitch == 0 && column + r.width <= side.width)
    return LIST_ADD(*pieces,
                    (piece){device, row, column, r.width, r.rows, r.pitch / side.pitch, 0});
  for (uint64_t i = 0; i < r.rows; i++)
    if (!add_run(pieces, device, side, r.offset + i * r.pitch, r.width)) return false;
  return true;
}

// `devices_of` gives each byte of the side one device.
static cudaError_t cut_into_pieces(piece_list *pieces, const side *s, const bytemap *devices_of) {
  pieces->count = 0;
  for (bytemap_cursor at = {.map = devices_of}; bytemap_next(&at);)
    TRY(allocated(add_rect(pieces, lowest_of(at.value), s->bytes, at.rect)));
  return cudaSuccess;
}

static place place_of(const side *s, const piece *p) {
  int device = !s->allocation ? HOST : is_mirrored(s->allocation) ? p->device : 0;
  return (place){s->allocation, device, s->bytes.offset + p->row * s->bytes.pitch + p->column,
                 p->rows == 1 ? p->width : p->row_step * s->bytes.pitch + p->stride};
}

static bool owners_of_pieces(bytemap *out, const side *s, const piece_list *pieces) {
  bytemap one = {0};
  bool done = true;
  bytemap_free(out);
  LIST_EACH (p, *pieces) {
    place at = place_of(s, p);
    done = done &&
           bytemap_from_rect(&one, (byte_rect){at.offset, p->width, at.pitch, p->rows},
                             set_of(is_mirrored(s->allocation) ? p->device : 0)) &&
           bytemap_unite(out, out, &one);
  }
  bytemap_free(&one);
  return done;
}

static cudaError_t take_ownership(operation *op, allocation *a, const bytemap *owners) {
  return mirror_to(op, a, &(bytemap){0}, owners);
}

// What a copy works out on its way, to be freed at its end.
typedef struct {
  side to, from;
  bytemap bytes, sources, owners;
  piece_list pieces;
} copy_state;

// All of it on device 0, which first gets the source.
static cudaError_t plan_on_first(operation *op, copy_state *c) {
  c->pieces.count = 0;
  TRY(allocated(LIST_ADD(c->pieces, (piece){0, 0, 0, c->to.bytes.width, c->to.bytes.rows, 1, 0})));
  if (c->from.allocation) {
    TRY(allocated(bytemap_from_rect(&c->sources, c->from.bytes, set_of(0))));
    TRY(mirror_to(op, c->from.allocation, &c->sources, &(bytemap){0}));
  }
  if (!c->to.allocation) return cudaSuccess;
  TRY(allocated(bytemap_from_rect(&c->owners, c->to.bytes, set_of(0))));
  return take_ownership(op, c->to.allocation, &c->owners);
}

// An upload goes to the present users of its bytes.
static cudaError_t plan_upload(operation *op, copy_state *c) {
  TRY(allocated(bytemap_from_rect(&c->bytes, c->to.bytes, 1) &&
                mirror_homes(&c->owners, c->to.allocation, &c->bytes)));
  TRY(cut_into_pieces(&c->pieces, &c->to, &c->owners));
  return take_ownership(op, c->to.allocation, &c->owners);
}

// Device memory is read where it is, and a copy of it stays on the same device.
static cudaError_t plan_from_devices(operation *op, copy_state *c) {
  TRY(allocated(bytemap_from_rect(&c->bytes, c->from.bytes, 1)));
  TRY(mirror_sources(op, c->from.allocation, &c->bytes, &c->sources));
  TRY(cut_into_pieces(&c->pieces, &c->from, &c->sources));
  if (!c->to.allocation) return cudaSuccess;
  if (c->pieces.count > MAX_LOCAL_PIECES || !owners_of_pieces(&c->owners, &c->to, &c->pieces))
    return plan_on_first(op, c);
  return take_ownership(op, c->to.allocation, &c->owners);
}

static cudaError_t plan_copy(operation *op, copy_state *c) {
  if (c->from.allocation) TRY(tidy_directory(op, c->from.allocation));
  if (c->to.allocation) TRY(tidy_directory(op, c->to.allocation));
  room_claim();
  if (op->confined || (!c->from.allocation && !c->to.allocation)) return plan_on_first(op, c);
  cudaError_t status = c->from.allocation ? plan_from_devices(op, c) : plan_upload(op, c);
  if (status != cudaErrorMemoryAllocation) return status;
  room_claim();
  return plan_on_first(op, c);
}

static cudaError_t copy_pieces(operation *op, const copy_state *c) {
  LIST_EACH (p, c->pieces) {
    TRY(move_copy(op, place_of(&c->to, p), place_of(&c->from, p), p->width, p->rows,
                  c->from.pageable));
  }
  return cudaSuccess;
}

// The driver copies pageable memory on the thread that asks, so one thread would use one link.
// Lanes share a context, in which it makes one such copy at a time.
static bool is_worth_threads(const copy_state *c) {
  uint64_t involved = 0;
  LIST_EACH (p, c->pieces) involved |= set_of(p->device);
  return (c->from.pageable || c->to.pageable) && has_several(involved) &&
         !devices.share_variables && rect_bytes(c->to.bytes) >= 8 * MIB;
}

static cudaError_t run_copy(operation *op, copy_state *c) {
  TRY(plan_copy(op, c));
  if (c->to.allocation) directory_note_renewal(c->to.allocation, rect_bytes(c->to.bytes));
  if (!is_worth_threads(c)) return copy_pieces(op, c);
  device_submit(BY_THREADS);
  cudaError_t status = copy_pieces(op, c);
  device_submit(BY_THE_CALLER);
  return status;
}

cudaError_t transfer_copy(stream *s, const transfer *t) {
  if (!t->width || !t->rows) return cudaSuccess;
  transfer flat = {t->to, 0, t->from, 0, t->width * t->rows, 1};
  if (t->to_pitch == t->width && t->from_pitch == t->width && flat.width / t->rows == t->width)
    t = &flat;
  copy_state c = {0};
  TRY(find_side((byte_rect){t->to, t->width, t->to_pitch, t->rows}, &c.to));
  TRY(find_side((byte_rect){t->from, t->width, t->from_pitch, t->rows}, &c.from));
  // The driver blocks in a copy to pageable memory, so wait first, without the lock.
  bool blocks = c.to.pageable || (c.from.pageable && !c.to.allocation);
  if (blocks) {
    TRY(stream_finish(s, BLOCK_UNLOCKED));
    TRY(find_side((byte_rect){t->from, t->width, t->from_pitch, t->rows}, &c.from));
  }
  operation op;
  TRY(operation_begin(&op, s, !c.to.allocation || (!c.from.allocation && !c.from.pageable)));
  cudaError_t status = operation_end(&op, run_copy(&op, &c));
  bytemap_free(&c.bytes);
  bytemap_free(&c.sources);
  bytemap_free(&c.owners);
  LIST_FREE(c.pieces);
  return status == cudaSuccess && blocks ? stream_finish(s, BLOCK_UNLOCKED) : status;
}

// Bytes that have a holder are filled there now; the rest, wherever they are first needed.
static cudaError_t fill_replicas(operation *op, allocation *a, byte_rect where, uint8_t value,
                                 bytemap *bytes, bytemap *owners) {
  TRY(tidy_directory(op, a));
  TRY(allocated(bytemap_from_rect(bytes, where, 1 + (uint64_t)value)));
  if (!directory_fill(a, bytes, owners)) {
    room_claim();
    TRY(mirror_gather(op, a, 0));
    TRY(allocated(directory_fill(a, bytes, owners)));
  }
  audit_fill(a, bytes);
  for (bytemap_cursor at = {.map = owners}; bytemap_next(&at);)
    TRY(move_fill(op, (place){a, lowest_of(at.value), at.rect.offset, at.rect.pitch}, at.rect.width,
                  at.rect.rows, value));
  return cudaSuccess;
}

static cudaError_t fill_on_first(operation *op, allocation *a, byte_rect where, uint8_t value,
                                 bytemap *owners) {
  room_claim();
  TRY(allocated(bytemap_from_rect(owners, where, set_of(0))));
  TRY(take_ownership(op, a, owners));
  return move_fill(op, (place){a, 0, where.offset, where.pitch}, where.width, where.rows, value);
}

cudaError_t transfer_fill(stream *s, byte_rect addresses, uint8_t value) {
  if (!addresses.width || !addresses.rows) return cudaSuccess;
  side to;
  operation op;
  TRY(find_side(addresses, &to));
  if (to.pageable && devices.strict) return cudaErrorInvalidValue;
  TRY(operation_begin(&op, s, !to.allocation));
  if (!to.allocation)
    return operation_end(&op, move_fill(&op, (place){NULL, HOST, to.bytes.offset, to.bytes.pitch},
                                        to.bytes.width, to.bytes.rows, value));
  bytemap bytes = {0}, owners = {0};
  directory_note_renewal(to.allocation, rect_bytes(to.bytes));
  cudaError_t status = op.confined
                           ? fill_on_first(&op, to.allocation, to.bytes, value, &owners)
                           : fill_replicas(&op, to.allocation, to.bytes, value, &bytes, &owners);
  bytemap_free(&bytes);
  bytemap_free(&owners);
  return operation_end(&op, status);
}

static cudaError_t gather_all(operation *op) {
  queue *q;
  TRY(mirror_gather_all(op, true));
  TRY(operation_queue(op, 0, &q));
  return textures_prepare_all(q);
}

cudaError_t transfer_gather_all(void) {
  operation op;
  TRY(operation_begin(&op, stream_legacy(), false));
  TRY(operation_end(&op, gather_all(&op)));
  return queues_finish(BLOCK_LOCKED);
}
