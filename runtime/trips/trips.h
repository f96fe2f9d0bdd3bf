// Rewrites a kernel so that it can be cut by the trips of its loops, where every block would touch
// every device's data. Pure. docs/trips.md explains it, and says which kernels it takes.
//
// Each *group* runs all the blocks, but only the trips whose *key* lies in its range. A trip's key
// is the first address that it touches. If there are accumulators, or effects after the loops, a
// *finish* then combines the groups' values, thread by thread, and runs the rest of the kernel.
#pragma once

#include "runtime/ptx/program.h"

enum { KEY_BYTES = 4, MAX_SLOTS = 8 };

// Keys are counted from the kernel's lead pointer, in KEY_BYTES. None lies this far from it.
#define FARTHEST_KEY (INT64_C(1) << 54)

typedef enum {
  RUN_A_GROUP,
  FINISH,
  SHOW_KEYS, // only in the outline: it reads a byte at each key, and runs no trip
} trip_role;

// The rewritten kernel's last parameter.
typedef struct {
  int64_t first_key, end_key;
  uint64_t partials;    // the address of the groups' accumulators
  uint64_t group_bytes; // from one group's to the next's
  uint64_t threads;     // of the whole grid, rounded up to a multiple of 8
  uint32_t group, group_count;
  uint32_t role, unused;
} trip_arguments;

// An accumulator in shared memory, at a multiple of each thread index.
typedef struct {
  uint32_t width, strides[3];
} trip_slot;

typedef struct {
  char *text;
  char *outline;        // touches the same bytes, and is simpler to analyse: it skips no trips
  uint32_t lead_offset; // among the arguments
  uint32_t bytes_for_a_thread;
  bool has_finish;
  bool regroups; // it adds floating-point numbers in another order
  bool skips;    // all its loops pass over other groups' trips at once
  trip_slot slots[MAX_SLOTS];
  size_t slot_count;
} trip_kernel;

// The kernel is that of a variant, whose mgpu_part is at `part_offset`. Its rewriting is compiled
// with at most that many registers. False if it cannot be rewritten, or for want of memory.
bool trips_rewrite(const ptx_function *kernel, uint32_t part_offset, uint32_t registers,
                   trip_kernel *out);
void trips_free(trip_kernel *k);

// Whether each thread of such a block has slots of its own.
bool trips_suit_block(const trip_kernel *k, const uint32_t block[3]);
