// Makes what nvcc produced from a translation look as if it came from the original.
#pragma once
#include "codegen/translate.h"
#include "driver/tool.h"

// Gives rewritten kernels their old symbols on the host, so that the object links with any other
// that declares them. That is safe because the runtime never reads the caller's mgpu_part.
bool restore_symbols(const tool *self, const char *object, const char *scratch_file);

// Puts the originals in the place of their copies in a dependency file.
bool restore_dependencies(arena *memory, const char *path, const translation *translated);
