// The native back end: CPU devices that compile their kernels, and run them on all their cores.
// Queues, memory and modules are those of cpu/, without its checks.
#pragma once
#include "runtime/device/cpu/cpu.h"

#include <sched.h>

// The process may be one of several ranks that share the machine. If not, `ranks` is 0.
cudaError_t native_open(int count, int rank, int ranks);

// Why a kernel of this name was interpreted, or NULL.
const char *native_why_interpreted(const char *name);

// cores.c: divides those that the process may use. Each device gets one at least.
void cores_divide(int count, int rank, int ranks, cpu_set_t shares[]);

// team.c: each device's threads. The caller is the first of them.
void teams_open(int count, const cpu_set_t shares[]);
void teams_close(void);
int team_size(int device);
void team_run(int device, int members, void (*work)(void *data, int member), void *data);

// cache.c: the library that the C compiler makes of a text. NULL, with a reason, if there is none.
void *cache_load(const char *text, size_t length, const char **why_not);

// launch.c
extern const cpu_engine native_engine;

// blocks.c
struct native_grid;
interpreter_result blocks_run(int device, struct native_grid *grid);
void blocks_close(void);
