#include "runtime/policy/step_time.h"

enum { TIMES_TO_JUDGE = 2, TIMES_WANTED = 4 };
// A baseline holds up the first split, so it is short. Split launches start slowly, and may differ.
enum { BASELINE_LAUNCHES = 4, SPLIT_LAUNCHES = 24, WHOLES_TO_SETTLE = 2, SPLITS_TO_SETTLE = 10 };

static unsigned length_of(const step_time *t) {
  return t->split ? SPLIT_LAUNCHES : BASELINE_LAUNCHES;
}

static bool is_worth_timing(const step_time *t, const policy *all, bool split) {
  if (t->seen[split] >= TIMES_WANTED) return false;
  if (split) return t->seen[false] && t->in_a_row > SPLITS_TO_SETTLE;
  return all->splits == t->splits_at_last_launch && t->in_a_row > WHOLES_TO_SETTLE;
}

bool step_time_pass(step_time *t, const policy *all, int device, bool split) {
  t->in_a_row = split == t->was_split ? t->in_a_row + 1 : 1;
  t->was_split = split;
  bool starts = t->state == STEP_IDLE && is_worth_timing(t, all, split);
  t->splits_at_last_launch = all->splits;
  if (starts) {
    t->state = STEP_RUNNING;
    t->device = device;
    t->split = split;
    t->launches = 0;
    t->runs_before = all->runs;
    t->splits_before = all->splits;
    t->changes_before = all->changes;
  }
  if (starts || t->state != STEP_RUNNING || ++t->launches < length_of(t)) return starts;
  bool was_steady = device == t->device && split == t->split && all->changes == t->changes_before &&
                    (split || all->splits == t->splits_before);
  t->runs_in_it = (double)(all->runs - t->runs_before) / length_of(t);
  t->state = was_steady ? STEP_ENDED : STEP_IDLE;
  return was_steady;
}

void step_time_learn(step_time *t, double seconds) {
  t->state = STEP_IDLE;
  seconds /= length_of(t);
  if (seconds < 0 || (t->seen[t->split]++ && seconds >= t->shortest[t->split])) return;
  t->shortest[t->split] = seconds;
  t->runs[t->split] = t->runs_in_it;
}

bool step_time_has_baseline(const step_time *t) {
  return t->seen[false] || (t->state == STEP_ENDED && !t->split);
}

// Steps in which the program did more prove nothing.
bool step_time_shows_a_loss(const step_time *t) {
  return t->seen[false] && t->seen[true] >= TIMES_TO_JUDGE &&
         t->shortest[true] > 0.95 * t->shortest[false] && t->runs[true] < 1.25 * t->runs[false];
}
