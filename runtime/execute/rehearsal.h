// Plans an operation as it would be split, against a second directory of each of its allocations,
// which follows all that has been rehearsed so far. Nothing runs or moves.
#pragma once

#include "runtime/execute/operation.h"

// `why_whole` may be NULL.
cudaError_t rehearse(operation *o, const reason *why_whole);

// Around anything that really reads or moves data while a plan is made.
void rehearsal_suspend(void);
void rehearsal_resume(void);
