// The instructions of a kernel that lead to some of its accesses, its *sites*. Run alone, they
// reach the same sites with the same addresses, and write no global memory.
#pragma once
#include "runtime/ptx/graph.h"

enum { PTX_SITE_KINDS = 8, PTX_WIDEST_SITE = 16 };

typedef struct {
  bool is_kept;
  bool is_taken; // a branch that is not kept, and must now always jump
  uint8_t site;  // 0, or 1 + the kind of site, which is the caller's own
} ptx_fate;

typedef struct {
  const ptx_function *kernel;
  ptx_fate *fates; // by instruction
  bool *relevant;  // by byte of the arguments: whether it is read
  bool counts;     // its sites are atomic additions, whose amounts it computes too
} ptx_slice;

// Completes a slice that has only its sites and `counts`, in the arena. False if the slice might
// differ from run to run, or from the kernel: if it needs an atomic's result, for example.
bool ptx_slice_complete(ptx_slice *slice, const ptx_graph *kernel, arena *memory);

// NULL for an instruction of another function.
static inline const ptx_fate *ptx_fate_of(const ptx_slice *slice, const ptx_instruction *at) {
  size_t index = ((uintptr_t)at - (uintptr_t)slice->kernel->instructions) / sizeof *at;
  return index < slice->kernel->instruction_count ? &slice->fates[index] : NULL;
}
