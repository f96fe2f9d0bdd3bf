#include "runtime/launch/evidence.h"

#include "runtime/order/hold.h"

static bool agree(const digest *a, const digest *b) {
  return digest_value(a) == digest_value(b);
}

static void conclude(evidence *e) {
  const run_digests *split = &e->digests[SPLIT_RUN], *whole = &e->digests[WHOLE_RUN];
  if (e->checked.races)
    e->races[e->checked.axis] = agree(&split->plain, &whole->plain) ? AGREES : DIFFERS;
  if (!e->checked.sums) return;
  e->sums_vary = !agree(&whole->sums, &e->digests[SECOND_WHOLE_RUN].sums);
  e->sums = agree(&split->sums, &whole->sums) ? AGREES : DIFFERS;
}

void evidence_update(evidence *e, bool patient) {
  if (!e->is_pending) return;
  bool waits = patient && holds_end_soon();
  if (!waits && !tickets_end_within(&e->done_when, 0)) return;
  if (tickets_finish(&e->done_when, BLOCK_LOCKED) == cudaSuccess) conclude(e);
  e->is_pending = false;
}

void evidence_note_data(evidence *e, uint64_t renewal) {
  e->renewals += renewal != e->renewal_seen || !e->renewals;
  e->renewal_seen = renewal;
}

static bool data_is_new(const evidence *e) {
  return e->renewals >= 2 * e->renewals_checked;
}

// Two runs may give a sum the same bits by chance, so that finding alone is not final.
judgement evidence_judge(const evidence *e, doubts d, uint64_t launch) {
  finding races = d.races ? e->races[d.axis] : AGREES;
  finding sums = d.sums && !e->sums_vary ? e->sums : AGREES;
  if (races == DIFFERS) return RACES_SHOW;
  if (!d.races && (!d.sums || e->sums_vary)) return MAY_SPLIT;
  if (races == UNCHECKED || sums == UNCHECKED || data_is_new(e))
    return e->is_pending ? AWAITS_A_CHECK : MUST_CHECK;
  if (!e->is_pending && launch >= 2 * e->launches_checked) return MUST_CHECK;
  return sums == DIFFERS ? SUMS_SHOW : MAY_SPLIT;
}

cudaError_t evidence_begin_check(evidence *e, uint64_t launch) {
  if (!e->digests) TRY(devices.backend->pin(RUNS * sizeof *e->digests, (void **)&e->digests));
  memset(e->digests, 0, RUNS * sizeof *e->digests);
  for (int axis = 0; axis < 3 && data_is_new(e); axis++)
    if (e->races[axis] == AGREES) e->races[axis] = UNCHECKED;
  e->launches_checked = launch;
  e->renewals_checked = e->renewals;
  return cudaSuccess;
}

cudaError_t evidence_end_check(evidence *e, doubts d, const stream *s) {
  e->checked = d;
  e->is_pending = true;
  e->done_when.count = 0;
  return stream_mark(s, &e->done_when);
}

void evidence_free(evidence *e) {
  if (!e) return;
  if (e->digests) devices.backend->unpin(e->digests);
  LIST_FREE(e->done_when);
  free(e);
}
