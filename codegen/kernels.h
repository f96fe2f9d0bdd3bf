// Gives kernels their mgpu_part parameter and their offsets.
//
// The declarations of one name are rewritten together or not at all, so that every launch picks
// the overload that it picked before. Leaving a kernel alone is always right: the runtime then
// adds the offsets to its PTX.
#pragma once
#include "codegen/edits.h"
#include "codegen/traits.h"

// Which kernels keep their signatures because files that we do not see may depend on them.
enum {
  KEEP_ALL = 1 << 0,
  KEEP_C_LINKAGE = 1 << 1, // a caller with the old signature would link, unawares
  KEEP_EXPORTED = 1 << 2,  // those with a prototype in one file and a body in another
};

// `edits` has a list for each file. Returns the number of definitions rewritten.
size_t rewrite_kernels(const trait_table *traits, unsigned kept, edit_list *edits);
