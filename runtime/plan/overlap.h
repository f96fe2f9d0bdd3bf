// The rules for bytes of one allocation that several devices write. Whatever they do not allow is
// a refusal.
#pragma once
#include "runtime/plan/plan.h"

typedef enum { RESOLVED, REFUSED, TOO_INTRICATE } outcome;

bool any_overlap(const bytemap *sets);

// Sets the use's `wanted`, `users` and `owners` and adds the plan's merges, or sets its refusal.
// After TOO_INTRICATE it may be tried again with coarser maps.
outcome resolve_overlaps(plan *p, plan_use *use, const bytemap *readers, const bytemap *writers);

void lay_out_notes(plan *p); // once it has all its merges
