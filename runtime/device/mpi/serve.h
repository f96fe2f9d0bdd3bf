// Carries out a command on this rank, whether it came in the mail or, on rank 0, from itself.
#pragma once
#include "runtime/device/mpi/command.h"

// For all but questions. Fails only for work that a device refused at once.
cudaError_t serve_command(int from, const command *c, const void *payload);

// Only ASK_OPEN fills in `offered`.
answer serve_question(const command *c, const void *payload, offer *offered);
