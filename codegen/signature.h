// Tells whether two declarations of a kernel's name are the same overload, and how they differ.
#pragma once
#include "codegen/traits.h"

// Equal keys mean the same namespace, template head and parameter types. The names and defaults of
// parameters do not count. One overload that is spelled in two ways has two keys.
uint64_t signature_key(const trait_table *traits, const source *file, const kernel *declared);

// Those in the text: a macro counts as one.
size_t count_parameters(const source *file, const kernel *declared);
