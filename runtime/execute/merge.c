#include "runtime/execute/merge.h"

#include "runtime/memory/batch.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/order/hold.h"

cudaError_t merge_scratch_new(const plan *p, merge_scratch *out) {
  uint64_t ends[MAX_DEVICES], size = 0;
  plan_size_scratch(p, ends);
  for (int device = 0; device < devices.count; device++) size = greater(size, ends[device]);
  bytemap one = {0};
  bool done = true;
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
  if (m->type == REDUCE_F32 || m->type == REDUCE_F64)
    return sign; // -0, since +0 would turn a sum of -0 into +0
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
  arguments.identity = m->reduces ? identity_of(m) : 0;
  arguments.op = m->op;
  arguments.type = m->type;
  TRY(hazards_await(of_target, q, rect_hull(bytes), true));
  TRY(hazards_await(of_scratch, q, all, false));
  TRY(builtin_launch(q, which, &arguments, sizeof arguments));
  ticket done = queue_issue(q);
  AUDIT(m->allocation, arrived, device, bytes);
  TRY(hazards_note(of_scratch, done, all, false));
  return hazards_note(of_target, done, rect_hull(bytes), true);
}

static cudaError_t pack(stream_op *op, const merge *m, int from, byte_rect bytes,
                        allocation *scratch, uint64_t offset) {
  return move_copy(op, (place){scratch, m->root, offset, bytes.width},
                   (place){m->allocation, from, bytes.offset, bytes.pitch}, bytes.width, bytes.rows,
                   false);
}

static uint64_t others_of(const merge *m) {
  return m->writers & ~set_of(m->root);
}

cudaError_t merges_prepare(stream_op *op, const plan *p, const merge_scratch *scratch) {
  uint64_t next[MAX_DEVICES];
  plan_size_inboxes(p, next);
  holds_note_hazard();
  LIST_EACH (m, p->merges) {
    if (merge_before_bytes(m))
      TRY(pack(op, m, m->root, m->bytes, scratch->allocation, next[m->root]));
    EACH_DEVICE (other, !m->reduces ? 0 : others_of(m) ? m->writers & ~set_of(m->heir) : m->writers)
      TRY(run_on(op, other, FILL_IDENTITY, m, m->bytes, (merge_arguments){0}, NULL));
    next[m->root] += merge_before_bytes(m);
  }
  return cudaSuccess;
}

static cudaError_t merge_slice(stream_op *op, const plan *p, const merge *m, byte_rect slice,
                               allocation *scratch, uint64_t before) {
  merge_arguments arguments = {.stride = merge_slice_bytes(p, m),
                               .own_place = (uint64_t)size_of(m->writers & (set_of(m->root) - 1))};
  TRY(allocation_address(scratch, m->root, &arguments.others));
  arguments.before = arguments.others + before;
  cudaError_t status = cudaSuccess;
  batch_begin();
  EACH_DEVICE (other, others_of(m)) {
    if (status == cudaSuccess)
      status = pack(op, m, other, slice, scratch, arguments.count++ * arguments.stride);
  }
  TRY(batch_end(op, status));
  return run_on(op, m->root, m->reduces ? MERGE_REDUCTIONS : MERGE_CHANGES, m, slice, arguments,
                scratch);
}

static cudaError_t finish(stream_op *op, const plan *p, const merge *m, allocation *scratch,
                          uint64_t before) {
  byte_rect all = m->bytes;
  if (!others_of(m)) {
    merge_arguments arguments = {.count = 1};
    TRY(allocation_address(scratch, m->root, &arguments.others));
    arguments.others += before;
    return run_on(op, m->root, MERGE_REDUCTIONS, m, all, arguments, scratch);
  }
  uint64_t columns = lesser(all.width, merge_slice_bytes(p, m)),
           rows = merge_slice_bytes(p, m) / columns;
  for (uint64_t row = 0; row < all.rows; row += rows)
    for (uint64_t column = 0; column < all.width; column += columns) {
      byte_rect slice = {all.offset + row * all.pitch + column, lesser(columns, all.width - column),
                         all.pitch, lesser(rows, all.rows - row)};
      slice.pitch = slice.rows > 1 ? slice.pitch : slice.width;
      TRY(merge_slice(op, p, m, slice, scratch, before + row * all.width + column));
    }
  return cudaSuccess;
}

cudaError_t merges_finish(stream_op *op, const plan *p, const merge_scratch *scratch) {
  uint64_t next[MAX_DEVICES];
  plan_size_inboxes(p, next);
  LIST_EACH (m, p->merges) {
    TRY(finish(op, p, m, scratch->allocation, next[m->root]));
    next[m->root] += merge_before_bytes(m);
  }
  return cudaSuccess;
}
