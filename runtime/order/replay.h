// Replays short launches that recur, as graphs.
//
// A split launch with its halos takes dozens of calls to the driver, and longer than a short kernel
// runs. So such launches are *held*, with the waits among them, and are released together: after a
// few operations, when anything else needs one of the queues, or when the program has made no call
// for a moment. A series that has come often enough is then one call.
#pragma once

#include "runtime/order/queue.h"

// Around an operation that is short, and whose work the host cannot see. A series that is held
// keeps to one stream, and only a split launch begins one.
void replay_begin(const void *stream, bool is_split);
void replay_end(void);

// These put all that is held in the queues; the second before a long launch or call. A
// failure is a fault.
void replay_release(void);
void replay_make_way(void);

// For queue.c. These return true if the command has been held.
bool replay_holds_launch(queue *q, const device_launch *launch);
bool replay_holds_wait(queue *q, ticket earlier);
bool replay_holds_mark(queue *q);

void replay_forget(void); // releases, and forgets the graphs, before a function changes or goes
void replay_close(void);
