#include "runtime/policy/evidence.h"

void evidence_conclude(evidence *e, const run_result results[RUNS]) {
  e->is_pending = false;
  if (!results) return;
  const run_result *split = &results[SPLIT_RUN], *whole = &results[WHOLE_RUN];
  if (e->checked.races) e->races[e->checked.axis] = split->plain == whole->plain ? AGREES : DIFFERS;
  if (!e->checked.sums) return;
  e->sums_vary = whole->sums != results[SECOND_WHOLE_RUN].sums;
  e->sums = split->sums == whole->sums ? AGREES : DIFFERS;
}

void evidence_note_data(evidence *e, uint64_t renewal) {
  e->renewals += renewal != e->renewal_seen || !e->renewals;
  e->renewal_seen = renewal;
}

static bool data_is_new(const evidence *e) {
  return e->renewals >= 2 * e->renewals_checked;
}

// Two runs may give a sum the same bits by chance, so that finding alone is not final.
const reason *evidence_judge(const evidence *e, doubts d, uint64_t launch, bool *must_check) {
  finding races = d.races ? e->races[d.axis] : AGREES;
  finding sums = d.sums && !e->sums_vary ? e->sums : AGREES;
  *must_check = false;
  if (races == DIFFERS) return WHY(RACE_SHOWS);
  if (!d.races && (!d.sums || e->sums_vary)) return NULL;
  bool is_unknown = races == UNCHECKED || sums == UNCHECKED || data_is_new(e);
  if (is_unknown && e->is_pending) return WHY(AWAITS_CHECK);
  *must_check = is_unknown || (!e->is_pending && launch >= 2 * e->launches_checked);
  return sums == DIFFERS && !*must_check ? WHY(SUM_SHOWS) : NULL;
}

void evidence_begin_check(evidence *e, uint64_t launch) {
  for (int axis = 0; axis < 3 && data_is_new(e); axis++)
    if (e->races[axis] == AGREES) e->races[axis] = UNCHECKED;
  e->launches_checked = launch;
  e->renewals_checked = e->renewals;
}
