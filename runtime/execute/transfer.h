// The program's copies and fills. An address is device memory if it lies in a mirrored or shared
// allocation, and host memory otherwise. A range that runs off the end of its allocation is
// cudaErrorInvalidValue. Pitches do not matter for one row, and are otherwise at least the width.
#pragma once
#include "runtime/order/stream.h"

typedef struct {
  uint64_t to, to_pitch, from, from_pitch;
  uint64_t width, rows;
} transfer;

// Behaves as cudaMemcpy2DAsync does: with pageable memory, it is done with that memory on return,
// and may let go of the lock to wait.
cudaError_t transfer_copy(stream *s, const transfer *t);

// `addresses.offset` is where the first row starts.
cudaError_t transfer_fill(stream *s, byte_rect addresses, uint8_t value);

// For CUDA calls that the runtime cannot follow. Brings all data to device 0, which becomes its
// only holder, and waits until the devices are idle.
cudaError_t transfer_gather_all(void);
