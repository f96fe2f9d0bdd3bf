// Whether a kernel's launches of one size give one GPU's result when they are split.
//
// Footprints cannot say so where a part may read or overwrite what another writes: one GPU starts
// blocks in order, and programs lean on that. Nor can they say whether the order of floating-point
// atomics is fixed, so that splitting only some launches would show. So such launches are checked:
// the first, and then whenever the launches so far, or the times that they got new data, have
// doubled.
#pragma once

#include "runtime/base/numbers.h"
#include "runtime/base/reason.h"

typedef enum { UNCHECKED, AGREES, DIFFERS } finding;

// The runs of a check. The last is made only for sums.
typedef enum { SPLIT_RUN, WHOLE_RUN, SECOND_WHOLE_RUN, RUNS } check_run;

typedef struct {
  uint64_t plain, sums; // digests of what it wrote
} run_result;

// What is in doubt about a split.
typedef struct {
  int axis;
  bool races, sums;
} doubts;

typedef struct {
  finding races[3], sums; // the first by axis
  bool sums_vary;         // on one device too, so their bits were never the program's to keep
  uint64_t launches_checked, renewals, renewals_checked, renewal_seen;
  bool is_pending; // the latest check has yet to be read
  doubts checked;
} evidence;

// Call it for each launch in doubt. `renewal` changes when its arrays get new data.
void evidence_note_data(evidence *e, uint64_t renewal);
// NULL if it may split. `must_check` then says whether this launch is to be checked.
const reason *evidence_judge(const evidence *e, doubts d, uint64_t launch, bool *must_check);

void evidence_begin_check(evidence *e, uint64_t launch);
// Once it is pending and has ended. The results are NULL if they were lost.
void evidence_conclude(evidence *e, const run_result results[RUNS]);
