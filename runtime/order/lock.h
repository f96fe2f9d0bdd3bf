// The one lock under which everything below runtime/api runs. It is not recursive. A function
// that blocks until a device catches up lets go of it meanwhile, and says so.
#pragma once

void runtime_lock(void);
void runtime_unlock(void); // also restores the thread's current context
