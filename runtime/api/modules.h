// What nvcc's start-up code registers: fat binaries, kernels and variables.
#pragma once
#include "runtime/base/status.h"

#include <stdint.h>

// Gives storage to the __managed__ variables that have none yet.
cudaError_t modules_place_managed(void);
void modules_forget_managed(void); // before a reset

// Where the program finds a variable, managed or not.
cudaError_t modules_find_symbol(const void *symbol, uint64_t *address, uint64_t *size);
