#include "runtime/memory/batch.h"

#include "runtime/base/settings.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/order/hold.h"

enum { MAX_ITEMS = 256, LARGEST_PUSH = 64 << 10, ALIGNMENT = 16 };

typedef struct {
  copy_end to, from;
  uint64_t width, rows;
  bool staged;
  int copier;         // the device whose kernel completes it
  uint64_t packed_at; // in the source's slot, if it is staged
} item;

static bool open;
static item items[MAX_ITEMS];
static size_t count;
static uint64_t sources, packed_bytes[MAX_DEVICES]; // the sources of staged items

void batch_begin(void) {
  open = true;
}

static bool is_direct(int to, int from) {
  return backend->can_reach(to, from, holds_have_ended());
}

bool batch_takes(int to, int from, uint64_t width, uint64_t rows) {
  return open && !holds_were_confining() && width * rows <= BATCH_LARGEST_COPY &&
         !builtins_why_not(set_of(to) | set_of(from)) &&
         (is_direct(to, from) || (is_direct(to, HOST) && is_direct(from, HOST)));
}

static cudaError_t launch_copies(queue *q, copy_arguments *copies) {
  cudaError_t status = copies->count ? builtin_copy(q, copies) : cudaSuccess;
  copies->count = 0;
  return status;
}

static cudaError_t add_copy(queue *q, copy_arguments *copies, device_place to, device_place from,
                            const item *i) {
  if (copies->count == MAX_FUSED_COPIES) TRY(launch_copies(q, copies));
  copies->copies[copies->count++] =
      (fused_copy){to.address, from.address, to.pitch, from.pitch, i->width, i->rows};
  return cudaSuccess;
}

static device_place in_slot(const staging_slot *slot, const item *i) {
  return (device_place){HOST, slot->address + i->packed_at, i->width};
}

static cudaError_t pack(int source, staging_slot **slot) {
  copy_arguments copies = {0};
  uint64_t packed = 0;
  TRY(staging_take(source, slot));
  queue *q = (*slot)->sender;
  for (const item *i = items; i < items + count; i++)
    if (i->staged && i->from.at.device == source && i->packed_at >= packed) {
      TRY(hazards_await(i->from.hazards, q, i->from.hull, false));
      TRY(add_copy(q, &copies, in_slot(*slot, i), i->from.at, i));
      packed = i->packed_at + 1;
    }
  TRY(launch_copies(q, &copies));
  (*slot)->filled = queue_issue(q);
  return cudaSuccess;
}

static cudaError_t await_links(queue *q) {
  pace_arguments pace = {0};
  for (const item *i = items; i < items + count; i++)
    if (i->copier == q->device)
      TRY(builtin_note_transfer(q, &pace, i->to.at.device, i->from.at.device, i->width * i->rows));
  return builtin_await_links(q, &pace);
}

static cudaError_t complete(queue *q, staging_slot *const slots[MAX_DEVICES]) {
  copy_arguments copies = {0};
  for (const item *i = items; i < items + count; i++) {
    if (i->copier != q->device) continue;
    const staging_slot *slot = i->staged ? slots[i->from.at.device] : NULL;
    TRY(slot ? queue_await(q, slot->filled)
             : hazards_await(i->from.hazards, q, i->from.hull, false));
    TRY(hazards_await(i->to.hazards, q, i->to.hull, true));
    TRY(add_copy(q, &copies, i->to.at, slot ? in_slot(slot, i) : i->from.at, i));
  }
  TRY(launch_copies(q, &copies));
  return settings.link_rate ? await_links(q) : cudaSuccess;
}

// Destinations fetch, except from a source that has more to serve than they have to fetch from: a
// broadcast is then one kernel, not one on every device.
static uint64_t assign_copiers(void) {
  uint64_t served[MAX_DEVICES] = {0}, fetched_from[MAX_DEVICES] = {0}, copiers = 0;
  for (const item *i = items; i < items + count; i++) {
    served[i->from.at.device] |= set_of(i->to.at.device);
    fetched_from[i->to.at.device] |= set_of(i->from.at.device);
  }
  for (item *i = items; i < items + count; i++) {
    int to = i->to.at.device, from = i->from.at.device;
    bool pushed = !i->staged && size_of(served[from]) > 2 * size_of(fetched_from[to]) &&
                  i->width * i->rows <= LARGEST_PUSH && is_direct(from, to);
    i->copier = pushed ? from : to;
    copiers |= set_of(i->copier);
  }
  return copiers;
}

// Hazards are noted only at the end, or the devices would fetch one after another.
static cudaError_t issue(stream_op *op) {
  staging_slot *slots[MAX_DEVICES] = {0};
  ticket completed[MAX_DEVICES] = {0};
  EACH_DEVICE (source, sources) TRY(pack(source, &slots[source]));
  uint64_t copiers = assign_copiers();
  EACH_DEVICE (copier, copiers) {
    queue *q;
    TRY(stream_op_queue(op, copier, &q));
    TRY(complete(q, slots));
    completed[copier] = queue_issue(q);
  }
  for (const item *i = items; i < items + count; i++) {
    staging_slot *slot = i->staged ? slots[i->from.at.device] : NULL;
    ticket done = completed[i->copier];
    TRY(allocated(!slot || tickets_add(&slot->emptied, done)));
    TRY(hazards_note(i->from.hazards, slot ? slot->filled : done, i->from.hull, false));
    TRY(hazards_note(i->to.hazards, done, i->to.hull, true));
  }
  return cudaSuccess;
}

static cudaError_t flush(stream_op *op) {
  cudaError_t status = count ? queues_set_fault(issue(op)) : cudaSuccess;
  EACH_DEVICE (source, sources) packed_bytes[source] = 0;
  count = sources = 0;
  return status;
}

// The directory already counts the batch's bytes as moved, so they go even after a failure.
cudaError_t batch_end(stream_op *op, cudaError_t status) {
  cudaError_t own = flush(op);
  open = false;
  return status != cudaSuccess ? status : own;
}

// Bytes that several devices want are packed once.
static void place_in_slot(item *added) {
  device_place from = added->from.at;
  for (const item *i = items; i < added; i++)
    if (i->staged && i->from.at.device == from.device && i->from.at.address == from.address &&
        i->from.at.pitch == from.pitch && i->width == added->width && i->rows == added->rows) {
      added->packed_at = i->packed_at;
      return;
    }
  added->packed_at = packed_bytes[from.device];
  packed_bytes[from.device] += round_up(added->width * added->rows, ALIGNMENT);
  sources |= set_of(from.device);
}

cudaError_t batch_add(stream_op *op, const copy_end *to, const copy_end *from, uint64_t width,
                      uint64_t rows) {
  if (count == MAX_ITEMS || packed_bytes[from->at.device] + width * rows > STAGING_SLOT_BYTES)
    TRY(flush(op));
  item *added = &items[count++];
  *added = (item){*to, *from, width, rows, !is_direct(to->at.device, from->at.device), 0, 0};
  if (added->staged) place_in_slot(added);

  return cudaSuccess;
}
