// The one lock under which everything below runtime/api runs. A function that blocks until a device
// catches up lets go of it meanwhile, and says so.
#pragma once

#include <stdbool.h>

void runtime_lock(void);
bool runtime_try_lock(void); // for a thread that does not have it
void runtime_unlock(void);   // also restores the thread's current context

// True if the thread had the lock already, as when a signal's handler calls exit in the middle of a
// CUDA call. The runtime's state is then half made, and must be left alone.
bool runtime_is_reentered(void);
