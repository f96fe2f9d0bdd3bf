// Gives kernels their mgpu_part parameter and their offsets.
//
// The declarations of one name are rewritten together or not at all, so that every launch picks
// the overload that it picked before. Leaving a kernel alone is always right: the runtime then
// adds the offsets to its PTX.
#pragma once
#include "codegen/edits.h"
#include "codegen/traits.h"

// Which kernels keep their signatures, beyond those that cannot be rewritten.
typedef enum {
  KEEP_NONE,
  // Those that other files may name: with a prototype in one file and a body in another, or with
  // C linkage, where a caller with the old signature would link unawares.
  KEEP_EXPORTED,
  KEEP_ALL,
} kept_kernels;

// `edits` has a list for each file. Returns the number of definitions rewritten.
size_t rewrite_kernels(const trait_table *traits, kept_kernels kept, edit_list *edits);
