#include "runtime/memory/staging.h"

#include "runtime/order/span.h"

// Pinning takes half a millisecond for each, and a few keep both legs of a copy busy.
enum { SLOTS = 4 };

typedef struct {
  queue *queue;
  char *memory;
  staging_slot slots[SLOTS];
  unsigned next;
} sender;

static sender senders[MAX_DEVICES];
static LIST(char *) unlent;

static cudaError_t open_sender(sender *s, int device) {
  if (!s->memory) TRY(backend->pin((uint64_t)SLOTS * STAGING_SLOT_BYTES, (void **)&s->memory));
  return s->queue ? cudaSuccess : queue_take(device, QUEUE_URGENT, false, &s->queue);
}

cudaError_t staging_take(int source, staging_slot **out) {
  sender *s = &senders[source];
  TRY(open_sender(s, source));
  size_t index = s->next++ % SLOTS;
  staging_slot *slot = *out = &s->slots[index];
  slot->address = (uintptr_t)(s->memory + index * STAGING_SLOT_BYTES);
  slot->sender = s->queue;
  TRY(queue_await_set(s->queue, &slot->emptied));
  slot->emptied.count = 0;
  return cudaSuccess;
}

cudaError_t staging_take_for_host(staging_slot **out) {
  sender *s = &senders[0];
  TRY(tickets_finish(&s->slots[s->next % SLOTS].emptied, BLOCK_LOCKED));
  return staging_take(0, out);
}

static device_place shifted(device_place p, uint64_t row, uint64_t column) {
  p.address += row * p.pitch + column;
  return p;
}

static cudaError_t copy_leg(queue *q, const char *name, const device_copy *copy) {
  span *timed = span_open(q, span_of_transfer(name, copy->width * copy->rows));
  cudaError_t status = backend->copy(queue_handle(q), copy);
  span_close(timed);
  return status;
}

static cudaError_t pass_through_slot(queue *q, device_copy whole) {
  staging_slot *slot;
  TRY(staging_take(whole.from.device, &slot));
  device_copy out = whole, in = whole;
  out.to = in.from = (device_place){HOST, slot->address, whole.width};
  TRY(copy_leg(slot->sender, "mirror to the host", &out));
  TRY(queue_await(q, slot->filled = queue_issue(slot->sender)));
  TRY(copy_leg(q, "mirror from the host", &in));
  return allocated(tickets_add(&slot->emptied, queue_issue(q)));
}

cudaError_t staging_copy(queue *q, const copy_end *to, const copy_end *from, uint64_t width,
                         uint64_t rows) {
  sender *s = &senders[from->at.device];
  TRY(open_sender(s, from->at.device));
  TRY(hazards_await(from->hazards, s->queue, from->hull, false));
  TRY(hazards_await(to->hazards, q, to->hull, true));
  uint64_t columns_at_once = lesser(width, STAGING_SLOT_BYTES);
  uint64_t rows_at_once = STAGING_SLOT_BYTES / columns_at_once;
  for (uint64_t row = 0; row < rows; row += rows_at_once)
    for (uint64_t column = 0; column < width; column += columns_at_once)
      TRY(pass_through_slot(q, (device_copy){shifted(to->at, row, column),
                                             shifted(from->at, row, column),
                                             lesser(columns_at_once, width - column),
                                             lesser(rows_at_once, rows - row), false}));
  TRY(hazards_note(from->hazards, (ticket){s->queue, s->queue->issued}, from->hull, false));
  return hazards_note(to->hazards, (ticket){q, q->issued}, to->hull, true);
}

cudaError_t staging_lend(char **out) {
  if (!unlent.count) return backend->pin(STAGING_LOAN_BYTES, (void **)out);
  *out = unlent.items[--unlent.count];
  return cudaSuccess;
}

void staging_give_back(char *buffer) {
  if (!LIST_ADD(unlent, buffer)) backend->unpin(buffer);
}

void staging_close(void) {
  LIST_EACH (buffer, unlent) backend->unpin(*buffer);
  LIST_FREE(unlent);
  for (sender *s = senders; s < senders + MAX_DEVICES; s++) {
    if (s->memory) backend->unpin(s->memory);
    for (int i = 0; i < SLOTS; i++) LIST_FREE(s->slots[i].emptied);
    *s = (sender){0};
  }
}
