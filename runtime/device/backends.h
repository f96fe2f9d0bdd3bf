// How each back end fills in `devices`.
#pragma once
#include "runtime/base/status.h"

// cudaErrorNoDevice if there is no driver or no GPU, cudaErrorInsufficientDriver if it is too old.
cudaError_t cuda_load_driver(void);
cudaError_t cuda_open(void); // explains a cudaErrorInvalidDevice itself

cudaError_t cpu_open(int count);

// Whichever of the two the settings ask for.
cudaError_t devices_open_own(void);

// Fills `devices` with this process's own and, on rank 0 of a cluster, those of the other ranks.
cudaError_t cluster_open(void);

// Narrows the settings to this process's share of the GPUs, if a launcher has started several
// processes on the machine. The driver must be loaded.
void cluster_share_gpus(void);
