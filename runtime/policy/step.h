// Finds the step that a program repeats, from a token for each of its operations.
//
// While the tokens repeat with a period, that stands. A token that breaks it is the rare one of an
// outer loop, so the distance to its last appearance is the next period to try. Nested loops thus
// give the outermost step that has come twice.
#pragma once

#include "runtime/base/numbers.h"

enum { LONGEST_STEP = 8192 }; // operations

typedef struct {
  uint64_t turn;                        // operations so far
  uint64_t period;                      // that is being tried, or 0
  uint64_t matched;                     // operations in a row that have had it
  const uint64_t *tokens[LONGEST_STEP]; // a ring
} step_finder;

// A token is a word that starts as 0, in which the finder keeps its last turn. An operation has one
// for its very shape and arrays, and one for its kind, which stands in while those are new. So a
// step whose sizes drift is found too.
void step_note(step_finder *f, uint64_t *exact, uint64_t *kind);

// Whether that many of the latest operations are whole steps, or enough work that does not repeat.
bool step_is_complete(const step_finder *f, uint64_t operations);
