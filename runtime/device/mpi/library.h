// The few calls of MPI that the cluster needs, on MPI_COMM_WORLD. The library is found when the
// program runs, and may have Open MPI's binary interface or MPICH's. One thread calls at a time.
// A failure inside MPI ends the job, as is MPI's default.
#pragma once
#include "runtime/device/mpi/launcher.h"

#include <stddef.h>
#include <stdint.h>

enum { MPI_GREATEST_TAG = 32767 }; // that every MPI allows

typedef struct {
  uintptr_t handle;
} mpi_request;

typedef struct {
  int rank, size;
  bool takes_device_addresses; // those of mapped GPU memory
} mpi_world;

bool mpi_is_in_program(void);

bool mpi_start(const launcher *l, mpi_world *out); // explains a failure
void mpi_stop(void);
_Noreturn void mpi_abort(void);

// Whether the object that holds `address` was loaded before MPI, and so has its destructors run
// before MPI's.
bool mpi_outlasts(const void *address);

// No message may have 2 GiB or more.
mpi_request mpi_send(const void *data, size_t size, int to, int tag);
mpi_request mpi_receive(void *data, size_t size, int from, int tag);
bool mpi_has_ended(mpi_request *request); // not to be asked again once it has

// Whether a message with this tag is waiting, and its source and size.
bool mpi_probe(int tag, int *from, size_t *size);
