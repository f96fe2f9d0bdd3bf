// Keeps a rank's work moving, and is how rank 0 addresses any rank, itself included.
//
// MPI moves nothing unless it is called, so whichever thread waits also polls, and on rank 0 a
// thread of its own polls while the program is elsewhere. The longer nothing happens, the longer
// it sleeps in between. One lock guards everything in this folder, MPI and the rank's own back end.
#pragma once
#include "runtime/device/mpi/command.h"

_Noreturn void progress_run_agent(void);

void progress_start(void);
void progress_expect_exit(void); // once, after CUDA has started
// Has all ranks give up their work and leave MPI. Later commands and questions fail.
void progress_stop(void);

void progress_lock(void);
void progress_unlock(void);

// For the end of one of the program's calls: sends its commands, one message for each rank.
void progress_leave(void);

// The rest need the lock, and let go of it while they wait.
void progress_poll(void);
typedef bool progress_condition(const void *data);
cudaError_t progress_until(progress_condition *is_met, const void *data);

// Fails only on rank 0, for work that a device refused at once.
cudaError_t tell(int rank, command c, const void *payload);

// Several ranks may be asked before the first is heard, but each only one thing at a time.
void ask_begin(int rank, command c, const void *payload);
answer ask_end(int rank, offer *offered); // which may be NULL
answer ask(int rank, command c, const void *payload);
uint64_t questions_asked(int rank);
