// The runtime's end: at the process's exit, or when the shared object that holds it is unloaded.
#pragma once

#include <stdbool.h>

void lifetime_begin(void); // at the first CUDA call

// Whether code that goes away now is being unloaded from a process that goes on. If not, there is
// no need to tidy up after it, and the devices may never become idle.
bool lifetime_goes_on(void);
