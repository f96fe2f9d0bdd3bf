// Makes sure that a rewritten kernel never runs without its mgpu_part. A caller in another file
// knows only the original signature, so a launch that goes straight to CUDA is given a part for the
// whole grid, and a handle that would let code launch it past the runtime is refused.
#pragma once
#include "runtime/execute/kernel.h"

bool signature_ends_with_part(const kernel *k, const ptx_signature *signature);

// The arguments, with that part if the kernel takes one. They last until the thread's next call.
void **whole_grid_arguments(kernel *k, const void *symbol, void **arguments);

// A notice and cudaErrorNotSupported, if the kernel takes a part. `call` asks for its handle.
cudaError_t whole_grid_allow_handle(kernel *k, const void *symbol, const char *call);
