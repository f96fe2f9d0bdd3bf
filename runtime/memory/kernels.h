// The arguments of the runtime's own kernels, which C and CUDA C++ both include. Each works on
// `rows` runs of `width` bytes, `pitch` apart, in units of `unit` bytes.
#pragma once

#include "runtime/base/numbers.h"
#include "runtime/device/fused_copy.h"

typedef struct {
  uint64_t address, width, pitch, rows;
  uint64_t unit;
} kernel_region;

// The other parts' replicas of the region lie packed at `others`, `stride` apart.
typedef struct {
  kernel_region region;
  uint64_t others, stride, count;
  uint64_t own_place; // merge_reductions: how many of them come before the region's own
  uint64_t before;    // merge_changes: the region as it was before the launch, packed
  uint64_t identity;  // merge_reductions and fill_identity: the bits that change nothing
  uint32_t op, type;  // a reduce_operator and a reduce_type
} merge_arguments;

// The region is the root's, and lies `first_unit` units after the start of the marks. For each
// writer in order, these are its marks and its replica of the region. `moved` counts bytes.
typedef struct {
  kernel_region region;
  uint64_t first_unit, count, own_place, moved;
  uint64_t marks[MAX_DEVICES], replicas[MAX_DEVICES];
} mark_arguments;

enum { MAX_PACED_TRANSFERS = 32 };

typedef struct {
  uint32_t to, from;
  uint64_t nanoseconds;
} paced_transfer;

// `clocks` has, for each lane, when its link will be free to send, and to receive.
typedef struct {
  uint64_t clocks, count;
  paced_transfer transfers[MAX_PACED_TRANSFERS];
} pace_arguments;

// Adds to the word at `total` a hash of each unit and its place. `origin` is the address of place
// 0.
typedef struct {
  kernel_region region;
  uint64_t origin, total;
} digest_arguments;

// Each block leaves its least and its greatest value at `results`. With a `value_count`, each of so
// many values from `first_value` on also sets the byte at `lines` for its 2^shift values.
typedef struct {
  kernel_region region;
  uint64_t results;
  uint32_t is_signed, skips_zeros;
  uint64_t lines, shift, value_count;
  int64_t first_value;
} bounds_arguments;
