#include "runtime/launch/laps.h"

#include <math.h>

enum { LAPS_TO_JUDGE = 2, LAPS_WANTED = 4 };

// A baseline holds up the first split, so it is short. Split launches start slowly, and may differ.
enum { BASELINE_LAUNCHES = 4, SPLIT_LAUNCHES = 24, SPLITS_TO_SETTLE = 10 };

static unsigned length_of(const laps *l) {
  return l->split ? SPLIT_LAUNCHES : BASELINE_LAUNCHES;
}

static uint64_t splits, changes;

void laps_note_split(void) {
  splits++;
}

void laps_note_change(void) {
  changes++;
}

void laps_free(laps *l) {
  if (l->start) devices.backend->event_free(l->start);
  if (l->end) devices.backend->event_free(l->end);
  l->start = l->end = NULL;
}

static void begin(laps *l, queue *q, bool split) {
  if (l->device != q->device) laps_free(l);
  l->device = q->device;
  l->split = split;
  l->launches = 0;
  l->splits_before = splits;
  l->changes_before = changes;
  if (queue_stamp(q, &l->start)) l->state = LAP_RUNNING;
}

static bool was_steady(const laps *l, const queue *q, bool split) {
  return q->device == l->device && split == l->split && changes == l->changes_before &&
         (split || splits == l->splits_before);
}

void laps_pass(laps *l, queue *q, bool split) {
  if (!l) return;
  l->splits_in_a_row = split ? l->splits_in_a_row + 1 : 0;
  if (l->state == LAP_IDLE && l->seen[split] < LAPS_WANTED &&
      (split ? l->seen[false] && l->splits_in_a_row > SPLITS_TO_SETTLE
             : splits == l->splits_at_last_launch)) {
    begin(l, q, split);
  } else if (l->state == LAP_RUNNING && ++l->launches == length_of(l)) {
    l->state = was_steady(l, q, split) && queue_stamp(q, &l->end) ? LAP_ENDED : LAP_IDLE;
  }
  l->splits_at_last_launch = splits;
}

bool laps_have_baseline(const laps *l) {
  return l->seen[false] || (l->state == LAP_ENDED && !l->split);
}

static void read_lap(laps *l) {
  float milliseconds;
  if (l->state != LAP_ENDED || devices.backend->query(l->end) == cudaErrorNotReady) return;
  l->state = LAP_IDLE;
  if (devices.backend->elapsed(l->start, l->end, &milliseconds) != cudaSuccess) return;
  double seconds = 1e-3 * milliseconds / length_of(l);
  l->shortest[l->split] = l->seen[l->split]++ ? fmin(l->shortest[l->split], seconds) : seconds;
}

bool laps_show_a_loss(laps *l) {
  read_lap(l);
  return l->seen[false] && l->seen[true] >= LAPS_TO_JUDGE &&
         l->shortest[true] > 0.95 * l->shortest[false];
}
