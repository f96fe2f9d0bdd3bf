// Wraps launches and renames CUDA's calls, in host code.
//
// Neither edit is needed for a right result: the linker sends both to the runtime in any case. So
// they are left out wherever they could show, as in a macro's argument that may become a string.
#pragma once
#include "codegen/edits.h"
#include "codegen/traits.h"

void wrap_launches(const trait_table *traits, const source *file, edit_list *edits);

// By name: whether it is one of `functions` and can have its alias. None can if the project
// already uses one of the aliases for something of its own.
const bool *find_aliases(const trait_table *traits, const strings *functions);

// Returns the number renamed.
size_t rename_calls(const trait_table *traits, const bool *has_alias, const source *file,
                    edit_list *edits);
