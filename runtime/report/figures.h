// What the report has been told so far.
#pragma once

#include "runtime/report/report.h"

typedef struct {
  report_rows rows;
  double transfer_seconds; // of all devices together
  double host_seconds;
} report_figures;

extern report_figures figures;
