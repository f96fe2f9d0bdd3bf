// This process's place among the ranks, and how it ends them all.
#pragma once
#include "runtime/device/mpi/library.h"

typedef struct {
  char host[64];
  uint64_t program; // a hash of its binary
} rank_identity;

typedef struct {
  bool joined;
  mpi_world world;
  rank_identity self;
  rank_identity *ranks; // all of them, on rank 0 only
} job_state;

extern job_state job;

// Starts MPI and checks that all ranks run one binary. Ends the process, with a reason, if not.
void job_join(const launcher *l);
void job_leave(void);

// Ends the job with a message that begins with this rank and its host.
_Noreturn void job_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

// Other ranks may be waiting for this one, so it cannot go on without memory that it needs.
void job_need(bool allocated);
void *job_allocate(size_t size); // zeroed
