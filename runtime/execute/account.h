// Tells the report, if one is wanted, what a plan runs and moves. The row may be NULL.
#pragma once

#include "runtime/order/span.h"
#include "runtime/plan/plan.h"
#include "runtime/report/report.h"

// Says how to time its parts. The plan may be NULL too.
span_label account_for_run(report_row *row, const plan *p);

void account_for_use(report_row *row, const plan_use *use, uint64_t bytes_mirrored);
void account_for_merge(report_row *row, const allocation *a, uint64_t bytes);

// With no bytes, and no address either if it is not the program's.
report_array account_array(const allocation *a);
