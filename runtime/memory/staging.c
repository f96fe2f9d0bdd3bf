#include "runtime/memory/staging.h"

enum { SLOTS = 16, SLOT_BYTES = 1 << 20 };

// A device sends from a queue of its own, so that it never waits behind what it is receiving.
typedef struct {
  queue *queue;
  char *slots;
  ticket emptied[SLOTS];
  unsigned next;
} sender;

static sender senders[MAX_DEVICES];

static cudaError_t open_sender(sender *s, int device) {
  if (!s->slots) TRY(devices.backend->pin((uint64_t)SLOTS * SLOT_BYTES, (void **)&s->slots));
  return s->queue ? cudaSuccess : queue_take(device, 0, &s->queue);
}

static device_place shifted(device_place p, uint64_t row, uint64_t column) {
  p.address += row * p.pitch + column;
  return p;
}

static cudaError_t pass_through_slot(queue *q, sender *s, device_copy whole) {
  size_t slot = s->next++ % SLOTS;
  device_place host = {HOST, (uintptr_t)(s->slots + slot * SLOT_BYTES), whole.width};
  device_copy out = whole, in = whole;
  out.to = in.from = host;
  TRY(queue_await(s->queue, s->emptied[slot]));
  TRY(devices.backend->copy(s->queue->handle, &out));
  TRY(queue_await(q, queue_issue(s->queue)));
  TRY(devices.backend->copy(q->handle, &in));
  s->emptied[slot] = queue_issue(q);
  return cudaSuccess;
}

cudaError_t staging_copy(queue *q, const copy_end *to, const copy_end *from, uint64_t width,
                         uint64_t rows) {
  sender *s = &senders[from->at.device];
  TRY(open_sender(s, from->at.device));
  TRY(hazards_await(from->hazards, s->queue, from->hull, false));
  TRY(hazards_await(to->hazards, q, to->hull, true));
  uint64_t columns_at_once = lesser(width, SLOT_BYTES), rows_at_once = SLOT_BYTES / columns_at_once;
  for (uint64_t row = 0; row < rows; row += rows_at_once)
    for (uint64_t column = 0; column < width; column += columns_at_once)
      TRY(pass_through_slot(q, s,
                            (device_copy){shifted(to->at, row, column),
                                          shifted(from->at, row, column),
                                          lesser(columns_at_once, width - column),
                                          lesser(rows_at_once, rows - row), false}));
  TRY(hazards_note(from->hazards, (ticket){s->queue, s->queue->issued}, from->hull, false));
  return hazards_note(to->hazards, (ticket){q, q->issued}, to->hull, true);
}

void staging_close(void) {
  for (sender *s = senders; s < senders + MAX_DEVICES; s++) {
    if (s->slots) devices.backend->unpin(s->slots);
    *s = (sender){0};
  }
}
