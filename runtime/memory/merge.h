// Makes one replica whole again where several parts of a launch may have written the same bytes.
#pragma once
#include "runtime/footprint/footprint.h"
#include "runtime/memory/allocation.h"
#include "runtime/order/stream.h"

typedef struct {
  allocation *allocation;
  byte_rect bytes;
  uint64_t writers; // the set of devices
  int root;         // the one of them that ends up with the result
  unsigned unit;    // the size of each write
  // Plain stores are found by comparing each replica with a copy from before the launch. For
  // atomics, the replicas other than the root's start from the operator's identity. So does a
  // lone writer, which then takes in the earlier value as a root would have taken in its own.
  bool reduces;
  reduce_operator op;
  reduce_type type;
} merge;

typedef LIST(merge) merge_list;

// Working memory for a launch's merges, and the devices that need each byte of it.
typedef struct {
  allocation *allocation;
  bytemap users;
} merge_scratch;

void merges_size_scratch(const merge_list *merges, uint64_t bytes[MAX_DEVICES]);
cudaError_t merge_scratch_new(const merge_list *merges, merge_scratch *out);
void merge_scratch_free(merge_scratch *scratch);

// Between mirroring and the launch, and after it. The scratch memory must be backed.
cudaError_t merges_prepare(operation *op, const merge_list *merges, const merge_scratch *scratch);
cudaError_t merges_finish(operation *op, const merge_list *merges, const merge_scratch *scratch);
