// Reads the words of a link, as the host's compilers and linkers take them.
#pragma once
#include "driver/tool.h"

// With each @file replaced by its contents.
strings expand_response_files(arena *memory, const strings *words);

bool has_any(const strings *words, const char *list);

// Each value of an option, whether it is joined to the name or is the next word.
void collect_values(arena *memory, const strings *words, const char *name, strings *values);

// Whether a word is -lNAME, or the path of a library, and that is one of CUDA's.
bool is_cuda_library(const char *word);

bool links_cudart(const strings *words);
bool links_runtime(const strings *words);
