// How a matrix in compressed rows is cut: where each part's entries lie, and which columns they
// name. Finding that reads all its indices, so it is kept until they are written.
#pragma once
#include "runtime/memory/known_bounds.h"
#include "runtime/plan/array_call.h"

// Every field is a whole word, so that they can be compared as bytes.
typedef struct {
  int64_t rows, columns, entries, base;
  uint64_t offsets, indices; // their addresses
  int64_t index_bytes;       // of both
} sparse_pattern;

typedef struct {
  sparse_pattern pattern;
  uint64_t
      versions[2]; // the `bounds_version` of its offsets and of its indices, once it is watched
  uint64_t epoch;  // of the allocations
  bool was_tried;
  uint64_t uses;  // since they last changed
  int64_t number; // that no other cut has had; 0 until it is made

  int width;
  int64_t first_rows[MAX_DEVICES + 1], first_entries[MAX_DEVICES + 1];
  bytemap named[MAX_DEVICES]; // the columns, with one byte standing for each
  allocation *own_offsets;    // each part's, from its own first entry, and one after another
} sparse_cut;

// Counts a use. NULL for want of memory. It lasts until the next call.
sparse_cut *sparse_cut_for(const sparse_pattern *pattern);

// Cuts it as that call's shares are cut. The host waits for its indices. It stays without a number
// if they are not to be had, or not in order.
cudaError_t sparse_cut_make(sparse_cut *cut, const array_call *call, int axis);

void sparse_cuts_close(void);
