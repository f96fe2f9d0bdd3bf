// Wraps launches, marks allocations and renames CUDA's calls, in host code.
//
// None of that is needed for a right result: the linker sends them all to the runtime in any case.
// So the edits are left out wherever they could show, as in a macro's argument that may become a
// string.
#pragma once
#include "codegen/edits.h"
#include "codegen/traits.h"

void wrap_launches(const trait_table *traits, const source *file, edit_list *edits);

// Puts MGPU_ALLOCATES before each statement that plainly begins in a block, and allocates.
void mark_allocations(const trait_table *traits, const source *file, edit_list *edits);

// By name: whether it is one of `functions` and can have its alias. None can if the project
// already uses one of the aliases for something of its own.
const bool *find_aliases(const trait_table *traits, const strings *functions);

// Returns the number renamed.
size_t rename_calls(const trait_table *traits, const bool *has_alias, const source *file,
                    edit_list *edits);
