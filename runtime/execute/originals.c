#include "runtime/execute/originals.h"

#include "runtime/execute/mirror.h"
#include "runtime/memory/residency.h"
#include "runtime/order/replay.h"

typedef struct {
  allocation *stand_in;
  bool is_read;
  array *array; // or else...
  uint64_t address;
} original;

static cudaError_t copy_buffer(const original *o, queue *q) {
  hazards *recent = allocation_hazards(o->stand_in, 0);
  byte_range all = {0, o->stand_in->requested};
  device_place own = {0, o->stand_in->base, 0}, other = {0, o->address, 0};
  TRY(hazards_await(recent, q, all, o->is_read));
  TRY(backend->copy(queue_handle(q), &(device_copy){o->is_read ? own : other,
                                                    o->is_read ? other : own, all.end, 1, false}));
  return hazards_note(recent, queue_issue(q), all, o->is_read);
}

static cudaError_t queue_copy(stream_op *op, const original *o) {
  bytemap all = {0}, none = {0};
  queue *q;
  residency_claim();
  TRY(allocated(bytemap_from_rect(&all, rect_of((byte_range){0, o->stand_in->size}), set_of(0))));
  cudaError_t status =
      mirror_to(op, o->stand_in, o->is_read ? &none : &all, o->is_read ? &all : &none);
  bytemap_free(&all);
  TRY(status);
  TRY(stream_op_queue(op, 0, &q));
  if (!o->array) return copy_buffer(o, q);
  return o->is_read ? array_store(o->array, q) : array_hand_back(o->array, q);
}

static cudaError_t copy(stream *s, original o) {
  stream_op op;
  TRY(stream_op_begin(&op, s, true));
  replay_release();
  return stream_op_end(&op, queue_copy(&op, &o));
}

cudaError_t original_read_array(stream *s, allocation *a) {
  array *newer = array_newer_than(a);
  return newer ? copy(s, (original){a, true, .array = newer}) : cudaSuccess;
}

cudaError_t original_write_array(stream *s, array *a) {
  allocation *elements = allocation_at(array_address(a));
  return array_newer_than(elements) ? cudaSuccess
                                    : copy(s, (original){elements, false, .array = a});
}

cudaError_t original_read_buffer(stream *s, allocation *a, uint64_t address) {
  return copy(s, (original){a, true, .address = address});
}

cudaError_t original_write_buffer(stream *s, allocation *a, uint64_t address) {
  return copy(s, (original){a, false, .address = address});
}
