// When a kernel's loose footprints are worth scouting: by the program's rule, once the moves that
// they have caused, and are likely to cause while the answer lasts, exceed what the scout takes.
#pragma once

#include "runtime/policy/policy.h"

// Of a kernel's launches of one size. It starts as zeros.
typedef struct {
  double forgone; // by loose plans since it was last scouted: seconds, or under `always`, launches
  uint64_t made, served; // scouted plans, and the launches that ran by them
  unsigned failures;     // in a row, that found no less
} scouting_history;

typedef struct {
  move_cost at_stake; // in this launch
  double work;        // of each device that would scout
  bool runs;          // it is not only being priced
  bool is_compiled;
} scouting_case;

typedef enum { NOT_DUE, DUE_ONCE_COMPILED, DUE_AT_ONCE } scouting_urgency;

scouting_urgency scouting_urgency_of(const policy *all, scouting_history *h, scouting_case c);
void scouting_conclude(policy *all, scouting_history *h, double work, bool has_helped);

// While all the data is on one device nothing moves, and a scout only informs the choice of width.
bool scouting_only_informs(const policy *all);
