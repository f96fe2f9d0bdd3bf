// What mpirun, mpiexec or srun says in the environment of the processes that it starts.
#pragma once
#include <stdbool.h>

typedef enum {
  NO_LAUNCHER,
  OPEN_MPI_LAUNCHER,
  PMIX_LAUNCHER, // usually in front of Open MPI
  PMI_LAUNCHER,  // usually in front of MPICH or one of its descendants
} launcher_kind;

typedef struct {
  launcher_kind kind;
  int rank, size;             // -1 where it does not say
  int local_rank, local_size; // among the ranks that see the same GPUs; 0 and 1 if it does not say
  const char *local_rank_variable;
} launcher;

launcher launcher_read(void);

typedef struct {
  int first, count;
  int sharers; // the most ranks that any GPU has
} gpu_share;

// Consecutive GPUs for each rank, or with more ranks than GPUs, consecutive ranks for each GPU.
gpu_share launcher_share(const launcher *l, int gpu_count);
