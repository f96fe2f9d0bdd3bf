// Copies between devices that are not peers, through pinned host memory.
#pragma once
#include "runtime/order/hazard.h"

// One end of a copy, and what orders its use.
typedef struct {
  device_place at;
  hazards *hazards;
  byte_range hull;
} copy_end;

// `q` is a queue of the destination. The copy is complete when its work so far is.
cudaError_t staging_copy(queue *q, const copy_end *to, const copy_end *from, uint64_t width,
                         uint64_t rows);
void staging_close(void);
