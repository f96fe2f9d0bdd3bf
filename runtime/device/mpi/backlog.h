// The work in this rank's queues that cannot go to a device yet, because it follows a message or a
// milestone that has not come. A device is only given work that can end with no more help from the
// host, so a call that blocks in the driver never holds up what it is waiting for.
//
// Each queue has its own allowance of buffers and uses it in order, so the earliest unfinished copy
// can always go on. After a fault the work is skipped, but messages are still exchanged.
#pragma once
#include "runtime/device/mpi/command.h"

// Fails only for work that went to the device at once.
cudaError_t backlog_add(const command *c, const void *payload);

bool backlog_is_empty(uint32_t queue);
bool backlog_can_send(uint32_t queue); // host memory, at once

bool backlogs_advance(void);  // false if nothing happened
bool backlogs_are_idle(void); // no work is waiting, and no message is on its way
void backlogs_close(void);
