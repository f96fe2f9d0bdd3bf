// Carries out a plan's merges, on the devices.
#pragma once

#include "runtime/order/stream.h"
#include "runtime/plan/plan.h"

#include "runtime/report/report.h"

// Working memory for a launch's merges, and the devices that need each byte of it.
typedef struct {
  allocation *allocation;
  bytemap users;
  uint64_t notes; // where they begin
} merge_scratch;

static inline byte_range merge_notes(const plan *p, const merge_scratch *scratch) {
  return (byte_range){scratch->notes, scratch->notes + p->note_bytes};
}

cudaError_t merge_scratch_new(const plan *p, merge_scratch *out);
void merge_scratch_free(merge_scratch *scratch);

// Between mirroring and the launch, and after it. The scratch memory must be backed.
cudaError_t merges_prepare(stream_op *op, const plan *p, const merge_scratch *scratch);
// After the parts have counted, and before they run.
cudaError_t merges_deal(stream_op *op, const plan *p, const merge_scratch *scratch,
                        report_row *row);
cudaError_t merges_finish(stream_op *op, const plan *p, const merge_scratch *scratch,
                          report_row *row);
