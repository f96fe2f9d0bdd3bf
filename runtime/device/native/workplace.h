// Where one of the host's threads runs compiled blocks. A block that rests keeps its own.
#pragma once
#include "runtime/device/native/compiler/compiler.h"
#include "runtime/device/native/compiler/context.h"

// What all the blocks of a launch share.
typedef struct native_grid {
  uint32_t threads[3][MAX_BLOCK_THREADS]; // as native_context has them
  const native_code *code;
  const native_entry *entry;
  interpreter_module *module;
  const interpreter_launch *launch;
  uint64_t *workspace; // as grid_run has it
} native_grid;

// The interpreter's structures are there for the steps that are borrowed.
typedef struct workplace {
  native_context context; // first
  struct workplace *next; // in its owner's list
  const native_code *code;
  const native_entry *entry;
  uint64_t first_block, end_block;
  grid_run run;
  block *block; // with one warp
  frame *frame;
  char *room; // shared memory, strands and stacks
  uint64_t room_bytes;
  bool holds_output;
} workplace;

// Takes one from a list of spare ones, or makes it. NULL for want of memory.
workplace *workplace_for(const native_grid *grid, workplace **spare);
void workplaces_free(workplace *list);

// Runs its blocks until they have ended, or one rests. False after a fault, which is in `run`.
bool workplace_run(workplace *own);
