// The one change that the report's figures say would gain most. Pure.
#pragma once
#include "runtime/launch/report.h"

#define WOULD_NOT_PAY "splitting it would not pay"

void advise(char *text, size_t size, const report_rows *rows, int device_count,
            double link_bytes_per_second);
