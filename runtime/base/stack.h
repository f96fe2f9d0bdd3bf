// Reading PTX, analysing it and compiling it take more stack than some of a program's threads have.
#pragma once

#include "runtime/base/status.h"

// Calls `work` on this thread: on a spare stack if its own is small, or is not the one it began
// with.
cudaError_t stack_run(cudaError_t (*work)(void *), void *argument);
