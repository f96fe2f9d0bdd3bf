/* CUDA's header, followed by the calls that it no longer declares. */
#pragma GCC system_header
#include_next <cuda_runtime.h>

#include "removed_calls.h"
