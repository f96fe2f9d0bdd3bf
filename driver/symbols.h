// The names that a kernel had before the translator gave it an mgpu_part.
#pragma once
#include "driver/tool.h"

// NULL unless this is the symbol of a kernel whose last parameter is an mgpu_part.
const char *original_symbol(arena *memory, const char *symbol);

// As the source declares it, whether it was rewritten or not.
const char *readable_name(arena *memory, const char *symbol);
