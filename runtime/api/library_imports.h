// Which uses of CUDA's libraries the runtime can account for, judged by what an object imports.
#pragma once
#include <stdbool.h>

// Whether a file is a library that touches the GPU only when one of its functions is called, and
// whose functions can all be told by their names.
bool library_is_known_by_symbols(const char *file_name);

// Whether importing a symbol is a use of such a library that the runtime does not see. `wrapped`
// says that the importer was linked with the wrappers.
bool library_import_is_foreign(const char *symbol, bool wrapped);

// Whether a text names one of those libraries, as an object must that loads one itself.
bool library_is_named_in(const char *text, unsigned long size);
