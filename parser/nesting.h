// Pairs a file's brackets and conditionals, and so fills in its places.
//
// Every branch of an #if starts from the brackets that were open at the #if, and the text after
// #endif continues from the first branch. So braces that each branch opens for itself pair up.
// The tokens under `#if 0`, which need not be C++, are dropped.
#pragma once
#include "parser/source.h"

// Returns 0, or the token at which MOST_NESTING is exceeded.
uint32_t find_nesting(source *file, arena *memory);
