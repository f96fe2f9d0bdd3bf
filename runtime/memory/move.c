#include "runtime/memory/move.h"

#include "runtime/base/settings.h"
#include "runtime/memory/batch.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/window.h"
#include "runtime/order/hold.h"
#include "runtime/order/span.h"

traffic bytes_moved;

static byte_rect rect_at(place p, uint64_t width, uint64_t rows) {
  return (byte_rect){p.offset, width, rows > 1 ? p.pitch : width, rows};
}

static cudaError_t resolve(place p, uint64_t width, uint64_t rows, copy_end *out) {
  uint64_t base = 0;
  if (p.allocation) TRY(allocation_address(p.allocation, p.device, &base));
  byte_rect bytes = rect_at(p, width, rows);
  *out = (copy_end){{p.device, base + p.offset, bytes.pitch},
                    p.allocation ? allocation_hazards(p.allocation, p.device) : NULL,
                    rect_hull(bytes)};
  return cudaSuccess;
}

static cudaError_t await_link(queue *q, int to, int from, uint64_t bytes) {
  pace_arguments pace = {0};
  TRY(builtin_note_transfer(q, &pace, to, from, bytes));
  return builtin_await_links(q, &pace);
}

static cudaError_t copy_directly(queue *q, const copy_end *to, const copy_end *from, uint64_t width,
                                 uint64_t rows, bool borrowed) {
  TRY(hazards_await(from->hazards, q, from->hull, false));
  TRY(hazards_await(to->hazards, q, to->hull, true));
  bool is_between =
      to->at.device != from->at.device && to->at.device != HOST && from->at.device != HOST;
  const char *name = from->at.device == HOST            ? "upload"
                     : to->at.device == HOST            ? "download"
                     : to->at.device == from->at.device ? "copy"
                                                        : "mirror";
  span *timed = span_open(q, is_between ? span_of_transfer(name, width * rows)
                                        : (span_label){.name = name, .bytes = width * rows});
  cudaError_t status =
      backend->copy(queue_handle(q), &(device_copy){to->at, from->at, width, rows, borrowed});
  span_close(timed);
  TRY(status);
  if (settings.link_rate) TRY(await_link(q, to->at.device, from->at.device, width * rows));
  ticket done = queue_issue(q);
  TRY(hazards_note(from->hazards, done, from->hull, false));
  return hazards_note(to->hazards, done, to->hull, true);
}

static bool is_in_a_window(place p) {
  return p.allocation && p.allocation->kind == IN_WINDOW;
}

static bool is_fused(place to, place from, uint64_t width, uint64_t rows) {
  return is_in_a_window(to) && is_in_a_window(from) &&
         batch_takes(to.device, from.device, width, rows);
}

// How many rows from `p` on one transfer can take. Only their bytes are sure to be backed, and a
// device refuses a transfer that spans unmapped addresses.
static uint64_t rows_at_once(place p, uint64_t width, uint64_t rows) {
  if (rows == 1 || !is_in_a_window(p)) return rows;
  uint64_t begin = p.allocation->base + p.offset;
  uint64_t mapped =
      window_mapped_until(p.device, rect_hull((byte_rect){begin, width, p.pitch, rows})) - begin;
  return mapped > width ? 1 + (mapped - width) / p.pitch : 1;
}

static place at_row(place p, uint64_t row) {
  p.offset += row * p.pitch;
  return p;
}

static cudaError_t copy_by_best_route(stream_op *op, place to, place from, uint64_t width,
                                      uint64_t rows, bool borrowed) {
  copy_end target, source;
  queue *q;
  TRY(resolve(to, width, rows, &target));
  TRY(resolve(from, width, rows, &source));
  if (is_fused(to, from, width, rows)) return batch_add(op, &target, &source, width, rows);
  int device = to.device != HOST ? to.device : from.device;
  TRY(stream_op_queue(op, device != HOST ? device : 0, &q));
  if (from.device != HOST && from.device != device &&
      !backend->are_peers(device, from.device, holds_have_ended()))
    return staging_copy(q, &target, &source, width, rows);
  return copy_directly(q, &target, &source, width, rows, borrowed);
}

cudaError_t move_copy(stream_op *op, place to, place from, uint64_t width, uint64_t rows,
                      bool borrowed) {
  bool in_one = rows == 1 || is_fused(to, from, width, rows);
  for (uint64_t row = 0, some = rows; row < rows; row += some) {
    place target = at_row(to, row), source = at_row(from, row);
    if (!in_one) some = rows_at_once(source, width, rows_at_once(target, width, rows - row));
    TRY(copy_by_best_route(op, target, source, width, some, borrowed));
  }
  if (to.device != from.device)
    *(from.device == HOST ? &bytes_moved.host_to_device
      : to.device == HOST ? &bytes_moved.device_to_host
                          : &bytes_moved.between_devices) += width * rows;
  if (to.allocation) AUDIT(to.allocation, arrived, to.device, rect_at(to, width, rows));
  return cudaSuccess;
}

cudaError_t move_between(stream_op *op, allocation *a, int to, int from, byte_rect bytes) {
  return move_copy(op, (place){a, to, bytes.offset, bytes.pitch},
                   (place){a, from, bytes.offset, bytes.pitch}, bytes.width, bytes.rows, false);
}

static cudaError_t fill_rows(stream_op *op, place to, uint64_t width, uint64_t rows,
                             uint8_t value) {
  copy_end target;
  queue *q;
  TRY(resolve(to, width, rows, &target));
  TRY(stream_op_queue(op, to.device == HOST ? 0 : to.device, &q));
  TRY(hazards_await(target.hazards, q, target.hull, true));
  span *timed = span_open(q, (span_label){.name = "fill", .bytes = width * rows});
  cudaError_t status = backend->fill(
      queue_handle(q), (byte_rect){target.at.address, width, target.at.pitch, rows}, value);
  span_close(timed);
  TRY(status);
  if (to.allocation) AUDIT(to.allocation, arrived, to.device, rect_at(to, width, rows));
  return hazards_note(target.hazards, queue_issue(q), target.hull, true);
}

cudaError_t move_fill(stream_op *op, place to, uint64_t width, uint64_t rows, uint8_t value) {
  for (uint64_t row = 0, some; row < rows; row += some) {
    some = rows_at_once(at_row(to, row), width, rows - row);
    TRY(fill_rows(op, at_row(to, row), width, some, value));
  }
  return cudaSuccess;
}
