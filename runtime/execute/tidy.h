// Keeps a directory small under many small operations in scattered places. Each leaves a piece in
// it, and each takes time in proportion to its pieces.
#pragma once

#include "runtime/memory/allocation.h"
#include "runtime/order/stream.h"

// If it has grown too much that way, completes each ragged slab on the devices that hold most of
// it. Call it between operations.
cudaError_t tidy_directory(stream *s, allocation *a);
