// The devices that this rank drives itself, and the buffers through which their data passes.
#pragma once
#include "runtime/device/mpi/command.h"

extern const device_backend *local; // NULL while they are closed

// Both fill `devices`. An agent follows rank 0, whose offer is `first`, to the same kind of device,
// and if it has none it offers nothing.
cudaError_t local_open_first(offer *out);
cudaError_t local_open_agent(const offer *first, offer *out);
void local_close(void);

// Starts the driver, which takes a while, before anyone is waiting for it.
void local_warm_up(void);

// These two keep track of the mappings, for local_is_direct. Mapping cannot fail but by ending the
// job, since nobody waits to hear.
void local_map(int device, uint64_t address, uint64_t size);
void local_unmap(int device, uint64_t address, uint64_t size);

// Whether MPI itself is to read or write the piece in device memory.
bool local_is_direct(const piece *p);
void local_prepare_for_mpi(void); // makes a context current if MPI may need one

// Pinned memory for one piece.
void *buffer_take(uint64_t size);
void buffer_give_back(void *buffer, uint64_t size);
void buffer_retire(void *buffer); // it is never used again, nor freed
