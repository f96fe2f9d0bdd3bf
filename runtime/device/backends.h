// How each back end fills in `devices`.
#pragma once
#include "runtime/base/status.h"

// cudaErrorNoDevice if there is no driver or no GPU, cudaErrorInsufficientDriver if it is too old.
cudaError_t cuda_load_driver(void);
cudaError_t cuda_open(void); // explains a cudaErrorInvalidDevice itself

cudaError_t cpu_open(int count);
