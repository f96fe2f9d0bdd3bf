// How far each queue has got: by marks on the device for this rank's own, and by what it is told
// for the others. It tells the ranks that have asked.
//
// A fault holds up no mark, so that no rank is left waiting. Once the timelines are abandoned,
// marks are passed at once, while the devices may still be working.
#pragma once
#include "runtime/device/mpi/command.h"

// Called when all the work before it has ended, in the order in which they were asked for.
typedef void timeline_action(void *data);

// A queue with HOST for its device holds no work, and so passes its marks at once.
cudaError_t timeline_new(uint32_t queue, int device, int priority);
void timelines_close(void);

// The back end's queue, which from now on counts as holding work that no mark follows.
device_queue *timeline_use(uint32_t queue);

void timeline_mark(uint32_t queue, uint64_t position, uint64_t stamp);
void timeline_then(uint32_t queue, timeline_action *action, void *data);
bool timeline_settle(uint32_t queue); // whether all its work has ended; to be asked until it has

// Makes later work in the queue follow a milestone. False if that cannot be arranged yet.
bool timeline_wait(uint32_t queue, milestone m);

bool timeline_has_reached(milestone m);
void timeline_watch(milestone m, int rank);
void timeline_hear(milestone m); // that another rank's queue has reached it

bool timelines_advance(void);     // false if nothing happened
bool timelines_are_awaited(void); // by an action or by another rank

// The first failure of this rank's work or, on rank 0, of any rank's. Reporting success is nothing.
cudaError_t timelines_fault(void);
void timelines_report(cudaError_t status);
void timelines_abandon(void); // the program is ending: as a fault, but nobody is told
bool timelines_are_abandoned(void);
