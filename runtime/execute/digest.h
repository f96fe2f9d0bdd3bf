// A 64-bit hash of some device memory, taken where the bytes are and without the host's waiting.
// It does not depend on which devices hold them.
#pragma once

#include "runtime/memory/allocation.h"
#include "runtime/order/stream.h"

// Lies in pinned memory, and starts as zeros.
typedef struct {
  uint64_t shares[MAX_DEVICES];
} digest;

// A digest that is being taken. It starts as zeros.
typedef struct {
  allocation *totals; // a word on each device
  uint64_t devices;
} digester;

cudaError_t digest_add(digester *d, stream_op *op, allocation *a, const bytemap *bytes,
                       uint64_t salt);
// Frees the digester. The digest is complete once the operation has ended.
cudaError_t digest_end(digester *d, stream_op *op, digest *out, cudaError_t status);

static inline uint64_t digest_value(const digest *d) {
  uint64_t total = 0;
  for (int device = 0; device < MAX_DEVICES; device++) total += d->shares[device];
  return total;
}
