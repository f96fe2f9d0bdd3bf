#include "runtime/order/hazard.h"
#include "runtime/order/hold.h"

// Beyond this many, two uses by one queue are remembered as one.
enum { HAZARDS_KEPT = 24 };

static bool overlap(byte_range a, byte_range b) {
  return a.begin < b.end && b.begin < a.end;
}
static bool covers(byte_range a, byte_range b) {
  return a.begin <= b.begin && b.end <= a.end;
}

cudaError_t hazards_await(const hazards *recent, queue *q, byte_range range, bool writes) {
  if (!recent || range.begin >= range.end || (q->device == 0 && holds_were_confining()))
    return cudaSuccess;
  // Newest first, since a wait for a later ticket of a queue makes the earlier ones free.
  for (size_t i = recent->count; i-- > 0;) {
    const hazard *h = &recent->items[i];
    if (h->ticket.queue != q && (writes || h->writes) && overlap(h->range, range))
      TRY(queue_await(q, h->ticket));
  }
  return cudaSuccess;
}

static bool has_awaited(const queue *q, ticket t) {
  LIST_EACH (awaited, q->awaited) {
    if (awaited->queue == t.queue) return awaited->number >= t.number;
  }
  return false;
}

// Whoever would have had to wait for the older one now waits for the newer, which follows it.
static bool supersedes(const hazard *newer, const hazard *older) {
  const queue *q = newer->ticket.queue;
  return covers(newer->range, older->range) && (newer->writes || !older->writes) &&
         (q == older->ticket.queue || has_awaited(q, older->ticket));
}

static void fold_oldest_pair(hazards *recent) {
  for (size_t i = 0; i < recent->count; i++)
    for (size_t j = i + 1; j < recent->count; j++) {
      hazard *older = &recent->items[i], *newer = &recent->items[j];
      if (older->ticket.queue != newer->ticket.queue) continue;
      newer->range = (byte_range){lesser(older->range.begin, newer->range.begin),
                                  greater(older->range.end, newer->range.end)};
      newer->writes |= older->writes;
      LIST_REMOVE(*recent, i);
      return;
    }
}

cudaError_t hazards_note(hazards *recent, ticket t, byte_range range, bool writes) {
  if (!recent || range.begin >= range.end) return cudaSuccess;
  hazard added = {range, writes, t};
  size_t kept = 0;
  LIST_EACH (h, *recent) {
    if (h->ticket.number > h->ticket.queue->finished && !supersedes(&added, h))
      recent->items[kept++] = *h;
  }
  recent->count = kept;
  if (kept >= HAZARDS_KEPT) fold_oldest_pair(recent);
  return allocated(LIST_ADD(*recent, added));
}
