#include "runtime/execute/merge.h"

#include "runtime/execute/account.h"
#include "runtime/execute/marks.h"
#include "runtime/memory/batch.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/order/hold.h"

cudaError_t merge_scratch_new(const plan *p, merge_scratch *out) {
  uint64_t ends[MAX_DEVICES];
  plan_size_scratch(p, ends);
  out->notes = plan_notes_offset(p);
  uint64_t size = out->notes + p->note_bytes;
  bytemap one = {0};
  bool done = bytemap_set(&out->users, (byte_range){out->notes, size}, p->devices);
  for (int device = 0; done && device < devices.count; device++)
    done = !ends[device] ||
           (bytemap_from_rect(&one, rect_of((byte_range){0, ends[device]}), set_of(device)) &&
            bytemap_unite(&out->users, &out->users, &one));
  bytemap_free(&one);
  TRY(allocated(done));
  return allocation_new(size, BY_THE_RUNTIME, &out->allocation);
}

void merge_scratch_free(merge_scratch *scratch) {
  if (scratch->allocation) allocation_free(scratch->allocation);
  bytemap_free(&scratch->users);
}

static uint64_t identity_of(const merge *m) {
  uint64_t sign = UINT64_C(1) << (8 * m->unit - 1), ones = sign | (sign - 1);
  bool is_signed = m->type == REDUCE_S32 || m->type == REDUCE_S64;
  uint64_t infinity = m->unit == 4 ? 0x7F800000 : UINT64_C(0x7FF) << 52;
  if (m->type >= REDUCE_F32) // -0 for a sum, since +0 would turn a sum of -0 into +0
    return m->op == REDUCE_ADD ? sign : m->op == REDUCE_MIN ? infinity : sign | infinity;
  if (m->op == REDUCE_MIN) return is_signed ? sign - 1 : ones;
  if (m->op == REDUCE_MAX) return is_signed ? sign : 0;
  return m->op == REDUCE_AND ? ones : 0;
}

// Runs a kernel that writes some bytes of a replica, and may read scratch memory.
static cudaError_t run_on(stream_op *op, int device, builtin_kernel which, const merge *m,
                          byte_rect bytes, merge_arguments arguments, allocation *scratch) {
  queue *q;
  uint64_t base;
  TRY(stream_op_queue(op, device, &q));
  TRY(allocation_address(m->allocation, device, &base));
  hazards *of_target = allocation_hazards(m->allocation, device);
  hazards *of_scratch = scratch ? allocation_hazards(scratch, device) : NULL;
  byte_range all = {0, scratch ? scratch->size : 0};
  arguments.region =
      (kernel_region){base + bytes.offset, bytes.width, bytes.pitch, bytes.rows, m->unit};
  arguments.identity = identity_of(m);
  arguments.op = m->op;
  arguments.type = m->type;
  TRY(hazards_await(of_target, q, rect_hull(bytes), true));
  TRY(hazards_await(of_scratch, q, all, which == DEAL_COUNTERS));
  TRY(builtin_launch(q, which, &arguments, sizeof arguments));
  ticket done = queue_issue(q);
  AUDIT(m->allocation, arrived, device, bytes);
  TRY(hazards_note(of_scratch, done, all, which == DEAL_COUNTERS));
  return hazards_note(of_target, done, rect_hull(bytes), true);
}

static uint64_t others_of(const merge *m) {
  return m->writers & ~set_of(m->root);
}

cudaError_t merges_prepare(stream_op *op, const plan *p, const merge_scratch *scratch) {
  uint64_t next[MAX_DEVICES];
  plan_size_inboxes(p, next);
  holds_note_hazard();
  EACH_DEVICE (device, p->note_bytes ? p->devices : 0)
    TRY(move_fill(op, (place){scratch->allocation, device, scratch->notes, p->note_bytes},
                  p->note_bytes, 1, 0));
  LIST_EACH (m, p->merges) {
    if (merge_before_bytes(m))
      TRY(move_copy(op, (place){scratch->allocation, m->root, next[m->root], m->bytes.width},
                    (place){m->allocation, m->root, m->bytes.offset, m->bytes.pitch},
                    m->bytes.width, m->bytes.rows, false));
    EACH_DEVICE (other, m->kind != BY_REDUCTION ? 0
                        : others_of(m)          ? m->writers & ~set_of(m->heir)
                                                : m->writers)
      TRY(run_on(op, other, FILL_IDENTITY, m, m->bytes, (merge_arguments){0}, NULL));
    next[m->root] += merge_before_bytes(m);
  }
  return cudaSuccess;
}

// Copies a slice between each other writer and the root's inbox. Counts come from a writer's notes,
// and what is dealt goes to its replica.
static cudaError_t exchange(stream_op *op, const plan *p, const merge *m, byte_rect slice,
                            const merge_scratch *scratch, bool to_the_root) {
  place inbox = {scratch->allocation, m->root, 0, slice.width};
  place theirs = {m->allocation, 0, slice.offset, slice.pitch};
  if (m->kind == BY_COUNTING && to_the_root) {
    const noted_range *counts = plan_notes_of(p, m);
    theirs.allocation = scratch->allocation;
    theirs.offset += scratch->notes + counts->place - counts->bytes.begin;
  }
  cudaError_t status = cudaSuccess;
  batch_begin();
  EACH_DEVICE (other, others_of(m)) {
    theirs.device = other;
    if (status == cudaSuccess)
      status = move_copy(op, to_the_root ? inbox : theirs, to_the_root ? theirs : inbox,
                         slice.width, slice.rows, false);
    inbox.offset += merge_slice_bytes(p, m);
  }
  return batch_end(op, status);
}

static cudaError_t merge_slice(stream_op *op, const plan *p, const merge *m, byte_rect slice,
                               const merge_scratch *scratch, uint64_t before) {
  static const builtin_kernel kernels[] = {[BY_COMPARISON] = MERGE_CHANGES,
                                           [BY_REDUCTION] = MERGE_REDUCTIONS,
                                           [BY_COUNTING] = DEAL_COUNTERS};
  merge_arguments arguments = {.stride = merge_slice_bytes(p, m),
                               .count = (uint64_t)size_of(others_of(m)),
                               .own_place = (uint64_t)size_of(m->writers & (set_of(m->root) - 1))};
  TRY(allocation_address(scratch->allocation, m->root, &arguments.others));
  arguments.before = arguments.others + before;
  TRY(exchange(op, p, m, slice, scratch, true));
  TRY(run_on(op, m->root, kernels[m->kind], m, slice, arguments, scratch->allocation));
  return m->kind == BY_COUNTING ? exchange(op, p, m, slice, scratch, false) : cudaSuccess;
}

static cudaError_t merge_by_slices(stream_op *op, const plan *p, const merge *m,
                                   const merge_scratch *scratch, uint64_t before, report_row *row) {
  byte_rect all = m->bytes;
  if (!others_of(m)) {
    merge_arguments arguments = {.count = 1};
    TRY(allocation_address(scratch->allocation, m->root, &arguments.others));
    arguments.others += before;
    return run_on(op, m->root, MERGE_REDUCTIONS, m, all, arguments, scratch->allocation);
  }
  uint64_t columns = lesser(all.width, merge_slice_bytes(p, m)),
           rows = merge_slice_bytes(p, m) / columns, moved = bytes_moved.between_devices;
  for (uint64_t top = 0; top < all.rows; top += rows)
    for (uint64_t column = 0; column < all.width; column += columns) {
      byte_rect slice = {all.offset + top * all.pitch + column, lesser(columns, all.width - column),
                         all.pitch, lesser(rows, all.rows - top)};
      slice.pitch = slice.rows > 1 ? slice.pitch : slice.width;
      TRY(merge_slice(op, p, m, slice, scratch, before + top * all.width + column));
    }
  account_for_merge(row, m->allocation, bytes_moved.between_devices - moved);
  return cudaSuccess;
}

static cudaError_t note_notes(stream_op *op, const plan *p, const merge_scratch *scratch) {
  EACH_DEVICE (device, p->note_bytes ? p->devices : 0) {
    queue *q;
    TRY(stream_op_queue(op, device, &q));
    TRY(hazards_note(allocation_hazards(scratch->allocation, device), (ticket){q, q->issued},
                     merge_notes(p, scratch), true));
  }
  return cudaSuccess;
}

cudaError_t merges_deal(stream_op *op, const plan *p, const merge_scratch *scratch,
                        report_row *row) {
  TRY(note_notes(op, p, scratch));
  LIST_EACH (m, p->merges) {
    if (m->kind == BY_COUNTING) TRY(merge_by_slices(op, p, m, scratch, 0, row));
  }
  return cudaSuccess;
}

cudaError_t merges_finish(stream_op *op, const plan *p, const merge_scratch *scratch,
                          report_row *row) {
  uint64_t next[MAX_DEVICES];
  plan_size_inboxes(p, next);
  TRY(note_notes(op, p, scratch));
  TRY(marks_merge(op, p, scratch, row));
  LIST_EACH (m, p->merges) {
    if (m->kind == BY_COMPARISON || m->kind == BY_REDUCTION)
      TRY(merge_by_slices(op, p, m, scratch, next[m->root], row));
    next[m->root] += merge_before_bytes(m);
  }
  return cudaSuccess;
}
