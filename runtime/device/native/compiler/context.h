// What a compiled kernel is given. This text also begins each one.
#pragma once
#include <stdbool.h>
#include <stdint.h>

enum {
  NATIVE_ZERO_ROW = 10,    // after a step's inputs and outputs
  NATIVE_SHARED_BITS = 21, // of a shared address. It is signed, and each leads to memory.
};

// Faults, which are borrowed in place of a step.
enum { NATIVE_ABSENT = 0x7ffffff0, NATIVE_NO_FUNCTION, NATIVE_OVERFLOW };

// What a block's warps share from one round of turns to the next.
typedef struct {
  uint32_t strands, ayes, voters, ayes_before, voters_before;
} native_round;

typedef struct native_context {
  uint64_t rows[NATIVE_ZERO_ROW + 1][32];
  const char *arguments;
  const uint64_t *addresses;
  const uint32_t (*threads)[1024]; // along each axis, the place of each of a block's threads
  uint32_t grid[3], block[3];
  char *shared, *stacks;
  void *strands; // room for one for each thread
  const char *host_stack_floor;
  uint64_t stack_base; // of the function that borrows
  bool is_resting;     // its block waits for another, and the next run takes it up again
  native_round round;
  // Has the interpreter do a step on the rows. After a fault it does not return.
  void (*borrow)(struct native_context *context, uint32_t number, uint32_t mask, uint32_t warp,
                 uint32_t x, uint32_t y, uint32_t z);
} native_context;

typedef struct {
  void (*run)(native_context *context, uint64_t first_block, uint64_t end_block);
  uint64_t strand_bytes;
} native_entry;
