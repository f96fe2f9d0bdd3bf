// Puts memory behind the bytes that an operation is about to use. A device that is full drops
// chunks that the operation does not need: first replicas, then data that another device can take.
// No current byte is ever lost, whether or not there turns out to be room.
#pragma once
#include "runtime/footprint/footprint.h"
#include "runtime/memory/allocation.h"
#include "runtime/order/stream.h"

// Starts a claim. What is kept or backed from now until the next one is not dropped.
void residency_claim(void);

// `users` gives each byte the set of devices that need it. Call the first for everything that an
// operation needs before the second for anything. Both accept any kind of allocation.
bool residency_keep(const allocation *a,
                    const bytemap *users); // true if all of it is backed already
cudaError_t residency_back(stream_op *op, const allocation *a, const bytemap *users);
void residency_keep_all(const allocation *a, int device);
cudaError_t residency_back_all(stream_op *op, const allocation *a, uint64_t users);
// Last of all, and as far as there is room: on a GPU, a read just outside an allocation finds some
// memory, and kernels make such reads and discard them.
void residency_back_around(stream_op *op, const allocation *a, int device, overshoot by);
