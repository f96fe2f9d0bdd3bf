// Enters a run of a plan in its row of the report. Both functions take a NULL row.
#pragma once
#include "runtime/launch/plan.h"
#include "runtime/launch/report.h"
#include "runtime/order/span.h"

// With no plan, the run is one that may touch anything. Returns how to time its parts.
span_label tally_run(report_row *row, const plan *p);

// `before` is what move_totals had between devices when the run began.
void tally_bytes(report_row *row, uint64_t before);
