// The mpi back end: the ranks of a job lend their devices to the program, which only rank 0 runs.
//
// Rank 0 turns each call of the device interface into commands (command.h) for the ranks that it
// concerns, itself included, and every rank carries its commands out on its own back end.
#pragma once
#include "runtime/base/status.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

bool cluster_is_joined(void);
// On rank 0: fills `devices` with this process's own, and those of the other ranks.
cudaError_t cluster_open(void);
// This process's share of the GPUs, as a set of ordinals. It is not all of them if a launcher has
// started several processes on the machine, joined or not.
uint64_t cluster_share_gpus(int gpu_count);

// Whether the object with this load address is a part of the MPI that the cluster uses.
bool cluster_loaded(uintptr_t base);

// Continues a JSON object with what each rank sent and received. Nothing outside a cluster.
void cluster_write_report(FILE *out);
