// Finds code in the process that reaches CUDA without passing through the wrappers, and so would
// see stale data: CUDA's libraries, the driver API, and objects that were linked without cu2mgpu.
#pragma once

// A name for the first such code that was loaded since the last call, or NULL. It lasts until the
// next call. When nothing has been loaded, this costs next to nothing.
const char *foreign_find(void);
