// The plans of library calls, for the program's real memory, kept while they hold.
#pragma once

#include "runtime/plan/array_call.h"

// Whether each operand lies in one allocation, as a call must to be planned.
bool call_is_located(const array_call *call);

// A plan for the whole call may be on any device. It lasts until call_plans_tidy.
cudaError_t call_plan(const array_call *call, int axis, plan **out);

void call_plans_tidy(void); // forgets the plans if they are out of date or too many
void call_plans_close(void);
