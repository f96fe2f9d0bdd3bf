// Finds code in the process that reaches CUDA without passing through the wrappers, and so would
// see stale data: CUDA's libraries, the driver API, and objects that were linked without cu2mgpu.
#pragma once

#include <stdbool.h>

// A name for the first such code that was loaded since the last call, or NULL. It lasts until the
// next call. When nothing has been loaded, this costs next to nothing.
// It is `early` while the newest objects' constructors have yet to run.
const char *foreign_find(bool early);
// Whether an early call would find any. This one needs no lock.
bool foreign_is_arriving(void);
