#include "runtime/execute/transfer.h"

#include "runtime/execute/mirror.h"
#include "runtime/execute/operation.h"
#include "runtime/execute/originals.h"
#include "runtime/execute/record.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/memory/staging.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"
#include "runtime/plan/copy.h"
#include "runtime/policy/choice.h"

// A copy, or a fill.
typedef struct {
  operation operation; // first
  copy_side to, from;
  bool fills;
  uint8_t value;
  plan plan;
} copy_op;

static cudaError_t find_side(byte_rect addresses, copy_side *out) {
  if (addresses.rows == 1) addresses.pitch = addresses.width;
  uint64_t span;
  if (addresses.pitch < addresses.width ||
      __builtin_mul_overflow(addresses.rows - 1, addresses.pitch, &span) ||
      __builtin_add_overflow(span, addresses.width, &span) || !addresses.offset)
    return cudaErrorInvalidValue;
  allocation *a = allocation_at(addresses.offset);
  *out = (copy_side){NULL, addresses, !a, .homes = 1};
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

static cudaError_t propose_whole(operation *o, purpose why, proposal *out) {
  copy_op *c = (copy_op *)o;
  (void)why;
  plan_free(out->plan = &c->plan);
  return allocated(plan_copy_on_first(&c->plan, &c->to, c->fills ? NULL : &c->from));
}

static cudaError_t propose_split(operation *o, int width, purpose why, proposal *out) {
  copy_op *c = (copy_op *)o;
  (void)width, (void)why;
  plan_free(out->plan = &c->plan);
  if (c->to.allocation) c->to.homes = choice_of_homes(&program_policy, c->to.allocation);
  c->to.also_on_first = program_policy.is_bet && c->to.bytes.rows == 1 && c->to.homes > 1;
  if (c->from.allocation) c->from.homes = choice_of_homes(&program_policy, c->from.allocation);
  bool done =
      c->fills ? plan_fill(&c->plan, &c->to, c->value) : plan_copy(&c->plan, &c->to, &c->from);
  out->why_not = done ? NULL : WHY(INTRICATE_ACCESSES);
  return cudaSuccess;
}

static cudaError_t run(operation *o, proposal *chosen) {
  return run_plan(o, chosen->plan, chosen->why_not ? 0 : MAY_DECLINE);
}

static cudaError_t issue_copies(const copy_op *c, stream_op *op) {
  LIST_EACH (each, c->plan.copies) {
    TRY(c->fills ? move_fill(op, each->to, each->width, each->rows, c->value)
                 : move_copy(op, each->to, each->from, each->width, each->rows, c->from.pageable));
  }
  return cudaSuccess;
}

static cudaError_t upload_through_slot(const copy_op *c, stream_op *op, byte_range bytes) {
  staging_slot *slot;
  queue *q;
  TRY(staging_take_for_host(&slot));
  memcpy((void *)slot->address, (const void *)bytes.begin, bytes.end - bytes.begin);
  LIST_EACH (each, c->plan.copies) {
    uint64_t begin = greater(bytes.begin, each->from.offset),
             end = lesser(bytes.end, each->from.offset + each->width);
    place to = each->to;
    if (begin >= end) continue;
    to.offset += begin - each->from.offset;
    TRY(move_copy(op, to, (place){NULL, HOST, slot->address + begin - bytes.begin, 0}, end - begin,
                  1, false));
    TRY(stream_op_queue(op, to.device, &q));
    TRY(allocated(tickets_add(&slot->emptied, (ticket){q, q->issued})));
  }
  return cudaSuccess;
}

// Reading pageable memory is what takes the time, so that is done once for both destinations.
static cudaError_t upload_twice(const copy_op *c, stream_op *op) {
  byte_range all = rect_hull(c->from.bytes);
  for (uint64_t at = all.begin; at < all.end; at += STAGING_SLOT_BYTES)
    TRY(upload_through_slot(c, op, (byte_range){at, lesser(at + STAGING_SLOT_BYTES, all.end)}));
  return cudaSuccess;
}

// The driver copies pageable memory on the thread that asks, so one thread would use one link.
// Lanes share a context, in which it makes one such copy at a time.
static cudaError_t run_copies(operation *o, stream_op *op) {
  const copy_op *c = (const copy_op *)o;
  if (c->to.also_on_first && c->from.pageable && has_several(c->plan.devices) && !backend->time_of)
    return upload_twice(c, op);
  bool by_threads = (c->from.pageable || c->to.pageable) && has_several(c->plan.devices) &&
                    !devices.are_lanes && rect_bytes(c->to.bytes) >= 8 * MIB;
  if (by_threads) device_submit(BY_THREADS);
  cudaError_t status = issue_copies(c, op);
  if (by_threads) device_submit(BY_THE_CALLER);
  return status;
}

// The host makes a copy of pageable memory itself, and a fill may wait until its bytes are needed.
static demand demand_of(const copy_op *c) {
  const double host_bytes_per_second = 25e9;
  const allocation *to = c->to.allocation, *from = c->from.allocation;
  uint64_t bytes = rect_bytes(c->to.bytes);
  if (c->fills || (to && from))
    return (demand){.work = (from ? 2.0 : 1.0) * (double)bytes /
                            devices.speeds.memory_bytes_per_second};
  double unheld = to && to->kind == IN_WINDOW && bytes >= MIB
                      ? (double)lesser(bytes, to->size - bytemap_bytes(&to->holders))
                      : 0;
  return (demand){c->to.pageable || c->from.pageable ? 0 : (double)bytes / host_bytes_per_second, 1,
                  .bytes = unheld, .new_bytes = unheld};
}

static cudaError_t submit(copy_op *c, stream *s, bool visible) {
  static const operation_kind kind = {
      .whole = propose_whole, .split = propose_split, .run = run, .run_copies = run_copies};
  allocation *to = c->to.allocation, *from = c->from.allocation;
  bool has_homes = c->fills ? to && is_mirrored(to) : to || from;
  c->operation = (operation){&kind,
                             s,
                             c->fills ? "a fill" : "a copy",
                             .visible = visible,
                             .why_whole = has_homes ? NULL : WHY(HOST_OPERANDS),
                             .demand = demand_of(c)};
  c->plan.machine = &devices;
  if (from) TRY(tidy_directory(s, from));
  if (to) TRY(tidy_directory(s, to));
  if (to) directory_note_renewal(to, rect_bytes(c->to.bytes));
  cudaError_t status = operation_run(&c->operation);
  plan_free(&c->plan);
  return status;
}

// The driver would copy from each holder in turn, with a wait before and after each. Into pinned
// memory, the copies follow the work that they need, and the host waits once.
static cudaError_t download_at_once(copy_op *c, stream *s) {
  byte_rect to = c->to.bytes;
  char *buffer;
  TRY(staging_lend(&buffer));
  c->to = (copy_side){.bytes = {(uintptr_t)buffer, to.width, to.width, to.rows}};
  cudaError_t status = submit(c, s, false), waited = stream_finish(s, BLOCK_UNLOCKED);
  for (uint64_t row = 0; row < to.rows && !status && !waited; row++)
    memcpy((char *)to.offset + row * to.pitch, buffer + row * to.width, to.width);
  staging_give_back(buffer);
  return status ? status : waited;
}

static cudaError_t copy(stream *s, const transfer *t) {
  transfer flat = {t->to, 0, t->from, 0, t->width * t->rows, 1};
  if (t->to_pitch == t->width && t->from_pitch == t->width && flat.width / t->rows == t->width)
    t = &flat;
  copy_op c = {0};
  TRY(find_side((byte_rect){t->to, t->width, t->to_pitch, t->rows}, &c.to));
  TRY(find_side((byte_rect){t->from, t->width, t->from_pitch, t->rows}, &c.from));
  TRY(original_read_array(s, c.to.allocation));
  TRY(original_read_array(s, c.from.allocation));
  if (c.to.pageable && c.from.allocation && rect_bytes(c.to.bytes) <= STAGING_LOAN_BYTES &&
      has_several(devices.started) && holds_have_ended())
    return download_at_once(&c, s);
  // The driver blocks in a copy to pageable memory, so wait first, without the lock.
  bool blocks = c.to.pageable || (c.from.pageable && !c.to.allocation);
  if (blocks) {
    TRY(stream_finish(s, BLOCK_UNLOCKED));
    TRY(find_side((byte_rect){t->from, t->width, t->from_pitch, t->rows}, &c.from));
  }
  TRY(submit(&c, s, !c.to.allocation || (!c.from.allocation && !c.from.pageable)));
  return blocks ? stream_finish(s, BLOCK_UNLOCKED) : cudaSuccess;
}

// The driver makes a large upload wait for earlier work, which is not the program's own time.
static cudaError_t copy_and_record(stream *s, const transfer *t) {
  recorded_copy made = {*t, .is_pageable = !allocation_at(t->to) || !allocation_at(t->from)};
  if (made.is_pageable && allocation_at(t->to) && t->width * t->rows > 64 * KIB &&
      holds_have_ended())
    TRY(stream_finish(s, BLOCK_LOCKED));
  record_begin();
  RECORD(RECORDED_COPY, 0, {&made, sizeof made});
  cudaError_t status = copy(s, t);
  record_end(made.is_pageable);
  return status;
}

cudaError_t transfer_copy(stream *s, const transfer *t) {
  if (!t->width || !t->rows) return cudaSuccess;
  return record_is_open() ? copy_and_record(s, t) : copy(s, t);
}

cudaError_t transfer_fill(stream *s, byte_rect addresses, uint8_t value) {
  if (!addresses.width || !addresses.rows) return cudaSuccess;
  recorded_copy made = {
      {addresses.offset, addresses.pitch, 0, 0, addresses.width, addresses.rows}, value, false};
  record_begin();
  RECORD(RECORDED_COPY, 0, {&made, sizeof made});
  copy_op c = {.fills = true, .value = value};
  TRY(find_side(addresses, &c.to));
  return submit(&c, s, !c.to.allocation);
}

static cudaError_t gather_all(stream_op *op) {
  queue *q;
  TRY(mirror_gather_all(op, true));
  TRY(stream_op_queue(op, 0, &q));
  return textures_prepare_all(q);
}

cudaError_t transfer_gather_all(void) {
  stream_op op;
  TRY(stream_op_begin(&op, stream_legacy(), false));
  TRY(stream_op_end(&op, gather_all(&op)));
  return queues_finish(BLOCK_LOCKED);
}
