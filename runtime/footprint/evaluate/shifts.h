// Whether a launch can run on another device by adding a shift to its pointer arguments.
//
// Each register is given the ways in which its value would change. The launch is movable if no
// change can reach a stored value or a branch, and each address changes as its target does.
#pragma once
#include "runtime/footprint/lower/flow.h"

// How a source of addresses changes. Sources are the flow's address words, then its variables.
typedef struct {
  enum { SOURCE_NULL, SOURCE_FIXED, SOURCE_SHIFTED } kind;
  int group;          // sources of one group shift alike, unless it is SHIFT_ODD_GROUP
  int alignment_bits; // that the shift keeps
  int is_variable;    // not a bool, so that sources have no padding and compare as bytes
} shift_source;

// The last group holds all the sources for which no other is left.
enum { SHIFT_MAX_GROUPS = 16, SHIFT_ODD_GROUP = SHIFT_MAX_GROUPS - 1 };

typedef uint64_t change_set;

typedef struct {
  shift_source *sources; // those that the rest was worked out for
  change_set *changes;   // of each register
  bool *from_variable;
  bool unmovable;
  bool leaks_variable, is_current;
} shift_effects;

void shifts_prepare(flow *code, shift_effects *effects);

// Does nothing if the sources are as they were last time.
void shifts_follow(flow *code, const shift_source *sources, shift_effects *effects);

// Whether the address in a register follows a target of that group, or of none if it is negative.
// If the register may hold one of several things, `by_source` says that it then holds a source
// that names the target, plus an offset.
bool shifts_follow_target(const shift_effects *effects, register_id address, int group,
                          bool by_source);
