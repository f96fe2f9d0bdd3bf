#include "runtime/execute/account.h"

#include "runtime/plan/cost.h"
#include "runtime/plan/layout.h"

// Any launch takes `least_work`, which is all that is known of one without a plan.
span_label account_for_run(report_row *row, const plan *p) {
  const double least_work = 3e-6;
  if (!row || !report_is_wanted()) return (span_label){0};
  bool split = p && has_several(p->devices);
  if (split) {
    LIST_EACH (each, p->parts)
      for (int axis = 0; axis < 3; axis++)
        row->axes |= each->group.count ? 1U << BY_TRIPS : (unsigned)(each->first[axis] > 0) << axis;
    LIST_EACH (m, p->merges)
      *(m->kind >= BY_REDUCTION ? &row->reduced
        : m->kind == BY_MARKS   ? &row->marked
                                : &row->compared) = true;
  }
  return (span_label){.seconds =
                          report_add_work(row, split, least_work + (p ? cost_of_work(p) : 0)),
                      .weight = 1.0 / (p ? size_of(p->devices) : 1)};
}

report_array account_array(const allocation *a) {
  if (a->use != BY_THE_PROGRAM) return (report_array){0};
  return (report_array){a->base, a->requested, a->file, .line = a->line};
}

static void count(report_row *row, const allocation *a, uint64_t bytes, const report_row *rival) {
  report_array moved = account_array(a);
  moved.bytes = bytes;
  moved.rival = rival;
  report_count_array(row, moved);
}

// Neither halos nor what all devices read are a matter of dispute.
void account_for_use(report_row *row, const plan_use *use, uint64_t bytes_mirrored) {
  allocation *a = use->allocation;
  if (!row || !report_is_wanted()) return;
  uint64_t wanted = bytes_mirrored ? bytemap_bytes(&use->wanted) : 0;
  bool takes_much = bytes_mirrored > wanted / 4 && bytes_mirrored <= wanted;
  count(row, a, bytes_mirrored, takes_much && a->placed_by != row ? a->placed_by : NULL);
  if (takes_much || use->owners.count) a->placed_by = row;
}

void account_for_merge(report_row *row, const allocation *a, uint64_t bytes) {
  if (row && report_is_wanted()) count(row, a, bytes, NULL);
}
