// Which GPUs a program uses, and in what order. Nothing here starts one.
#pragma once
#include "runtime/device/machine.h"

typedef struct {
  int chosen;                       // the program's own ordinal, or -1
  uint64_t (*share)(int gpu_count); // the set of ordinals that are this process's; NULL for all
  // Optional, and only for GPUs that differ from the first: why the program cannot use them.
  const char *(*why_not_on)(int architecture);
  int local_rank, local_size; // of a rank that lends its devices, among those of its machine; or 0
} gpu_wishes;

typedef struct {
  int count;                        // of those that are used
  int ordinals[MAX_DEVICES];        // neighbours have the fastest links
  const char *why_not[MAX_DEVICES]; // by ordinal: NULL for one that is used, or another's
} gpu_choice;

// These need the driver. `failed` is a set of ordinals that could not be started as the first.
int gpus_count(void);
int gpus_first(const gpu_wishes *wishes, uint64_t failed);
// False, after a message, if MGPU_DEVICES names one that is not there.
bool gpus_choose(const gpu_wishes *wishes, uint64_t failed, gpu_choice *out);

// What a GPU keeps for code and stacks, and for a context; with less left than the last, it is
// full.
#define GPU_RESERVE (256 * MIB)
#define CONTEXT_BYTES (640 * MIB)
#define LEAST_CAPACITY (64 * MIB)

#define IS_BUSY "another process computes on it"
#define IS_FULL "its memory is full"
#define CANNOT_START "it cannot be started"
