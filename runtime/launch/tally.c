#include "runtime/launch/tally.h"

#include "runtime/launch/cost.h"
#include "runtime/memory/move.h"

enum { ALWAYS_TIMED = 8, TIMED_EVERY = 61 };

// What any launch takes, and so all that is known of one without a plan.
static const double least_work = 3e-6;

static void note_layout(report_row *row, const plan *p) {
  LIST_EACH (each, p->parts)
    for (int axis = 0; axis < 3; axis++) row->axes |= (unsigned)(each->first[axis] > 0) << axis;
  LIST_EACH (m, p->merges) *(m->reduces ? &row->reduced : &row->compared) = true;
}

span_label tally_run(report_row *row, const plan *p) {
  if (!row || !report_is_wanted()) return (span_label){0};
  bool split = p && has_several(p->devices);
  double work = least_work + (p ? cost_of_work(p) : 0);
  uint64_t run = row->runs++;
  row->work[split] += work;
  if (split) note_layout(row, p);
  if (run >= ALWAYS_TIMED && run % TIMED_EVERY && row->timed_work[split] > 0 && !spans_are_traced())
    return (span_label){0};
  row->timed_work[split] += work;
  return (span_label){.seconds = &row->timed_seconds[split],
                      .weight = 1.0 / (p ? size_of(p->devices) : 1)};
}

void tally_bytes(report_row *row, uint64_t before) {
  if (row) row->bytes_between += move_totals().between_devices - before;
}
