#include "runtime/launch/laps.h"

enum { LAPS_TO_JUDGE = 2, LAPS_WANTED = 4 };

// A baseline holds up the first split, so it is short. Split launches start slowly, and may differ.
enum { BASELINE_LAUNCHES = 4, SPLIT_LAUNCHES = 24, WHOLES_TO_SETTLE = 2, SPLITS_TO_SETTLE = 10 };

static unsigned length_of(const laps *l) {
  return l->split ? SPLIT_LAUNCHES : BASELINE_LAUNCHES;
}

static uint64_t runs, splits, changes;

void laps_note_run(bool split) {
  runs++;
  splits += split;
}

void laps_note_change(void) {
  changes++;
}

uint64_t laps_changes(void) {
  return changes;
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
  l->runs_before = runs;
  l->splits_before = splits;
  l->changes_before = changes;
  if (queue_stamp(q, &l->start)) l->state = LAP_RUNNING;
}

static bool was_steady(const laps *l, const queue *q, bool split) {
  return q->device == l->device && split == l->split && changes == l->changes_before &&
         (split || splits == l->splits_before);
}

static bool is_worth_a_lap(const laps *l, bool split) {
  if (l->seen[split] >= LAPS_WANTED) return false;
  if (split) return l->seen[false] && l->in_a_row > SPLITS_TO_SETTLE;
  return splits == l->splits_at_last_launch && l->in_a_row > WHOLES_TO_SETTLE;
}

void laps_pass(laps *l, queue *q, bool split) {
  if (!l) return;
  l->in_a_row = split == l->was_split ? l->in_a_row + 1 : 1;
  l->was_split = split;
  if (l->state == LAP_IDLE && is_worth_a_lap(l, split)) {
    begin(l, q, split);
  } else if (l->state == LAP_RUNNING && ++l->launches == length_of(l)) {
    l->runs_in_it = (double)(runs - l->runs_before) / length_of(l);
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
  if (l->seen[l->split]++ && seconds >= l->shortest[l->split]) return;
  l->shortest[l->split] = seconds;
  l->runs[l->split] = l->runs_in_it;
}

// A lap in which the program did more proves nothing.
bool laps_show_a_loss(laps *l) {
  read_lap(l);
  return l->seen[false] && l->seen[true] >= LAPS_TO_JUDGE &&
         l->shortest[true] > 0.95 * l->shortest[false] && l->runs[true] < 1.25 * l->runs[false];
}
