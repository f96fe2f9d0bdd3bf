// Whether a kernel's launches of one size give one GPU's result when they are split.
//
// Footprints cannot say so where a part may read or overwrite what another writes: one GPU starts
// blocks in order, and programs lean on that. Nor can they say whether the order of floating-point
// atomics is fixed, so that splitting only some launches would show. So such launches are checked:
// the first, and then whenever the launches so far, or the times that they got new data, have
// doubled.
#pragma once

#include "runtime/memory/digest.h"

typedef enum { UNCHECKED, AGREES, DIFFERS } finding;

// The runs of a check. The last is made only for sums.
typedef enum { SPLIT_RUN, WHOLE_RUN, SECOND_WHOLE_RUN, RUNS } check_run;

typedef struct {
  digest plain, sums;
} run_digests;

// What is in doubt about a split.
typedef struct {
  int axis;
  bool races, sums;
} doubts;

typedef struct {
  finding races[3], sums; // the first by axis
  bool sums_vary;         // on one device too, so their bits were never the program's to keep
  uint64_t launches_checked, renewals, renewals_checked, renewal_seen;
  run_digests *digests; // for each run of the latest check; pinned
  bool is_pending;      // they have yet to be read
  doubts checked;
  ticket_set done_when;
} evidence;

typedef enum { MAY_SPLIT, MUST_CHECK, AWAITS_A_CHECK, RACES_SHOW, SUMS_SHOW } judgement;

// Reads the latest check if it has ended. With `patient`, waits for it unless a hold is in the way.
void evidence_update(evidence *e, bool patient);
// Call it for each launch in doubt. `renewal` changes when its arrays get new data.
void evidence_note_data(evidence *e, uint64_t renewal);
judgement evidence_judge(const evidence *e, doubts d, uint64_t launch);

// Around a check. Its digests are zeros at first.
cudaError_t evidence_begin_check(evidence *e, uint64_t launch);
cudaError_t evidence_end_check(evidence *e, doubts d, const stream *s);

void evidence_free(evidence *e); // once the devices are idle; takes NULL
