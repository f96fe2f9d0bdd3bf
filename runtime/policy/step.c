#include "runtime/policy/step.h"

// Longer than most steps, so that one which is about to repeat is not cut short.
enum { OPERATIONS_WITHOUT_A_STEP = 256 };

void step_note(step_finder *f, uint64_t *exact, uint64_t *kind) {
  const uint64_t *token = *exact ? exact : kind;
  uint64_t turn = ++f->turn;
  if (!f->period || f->tokens[(turn - f->period) % LONGEST_STEP] != token) {
    f->period = *token && turn - *token < LONGEST_STEP ? turn - *token : 0;
    f->matched = 0;
  }
  f->matched += f->period > 0;
  f->tokens[turn % LONGEST_STEP] = token;
  *exact = *kind = turn;
}

bool step_is_complete(const step_finder *f, uint64_t operations) {
  if (f->period && f->matched >= f->period) return operations % f->period == 0;
  return operations >= greater(OPERATIONS_WITHOUT_A_STEP, f->period);
}
