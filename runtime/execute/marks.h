// Merges by marks, in which each root reads the other writers' memory itself.
#pragma once
#include "runtime/execute/merge.h"

// False where devices are not all peers. The second tests that, and the first then remembers.
bool marks_are_possible(void);
bool marks_can_reach(uint64_t set);

cudaError_t marks_merge(stream_op *op, const plan *p, const merge_scratch *scratch,
                        report_row *row); // or NULL

void marks_close(void);
