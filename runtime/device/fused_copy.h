// The arguments of the kernel that makes several small copies, which C and CUDA C++ both include.
#pragma once

#include <stdint.h>

#define FUSED_COPY_KERNEL "copy_fused"

enum { MAX_FUSED_COPIES = 16 };

typedef struct {
  uint64_t to, from, to_pitch, from_pitch, width, rows;
} fused_copy;

// Each row of the grid makes one of them.
typedef struct {
  uint64_t count;
  fused_copy copies[MAX_FUSED_COPIES];
} copy_arguments;
