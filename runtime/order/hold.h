// Holds: queued work that may not end until the host, or work that is issued later, does something.
// A host function is one, and so is a kernel that polls memory.
//
// The runtime waits for a hold only briefly. And where another stream could overtake one, the order
// in which operations are issued is not the order in which they run, so no directory can follow
// them. Until it ends they are *confined*: they run on device 0, in just the program's own order,
// and their data is brought there by a queue that no hold blocks.
#pragma once

#include "runtime/order/queue.h"

typedef enum {
  NO_HOLD,
  DELAY, // it ends by itself, but the program means it to take long
  HOLD,
} hold_kind;

// Around the call that queues one. A HOLD must be on device 0.
cudaError_t hold_begin(hold_kind kind);
cudaError_t hold_end(hold_kind kind, ticket t);

// Whether none is pending, nor any delay. The second gives them a moment, but only once.
bool holds_have_ended(void);
bool holds_end_soon(void);

void holds_note_streams(bool unordered); // whether two of the program's streams are
bool holds_could_be_overtaken(void);
bool holds_confine(void); // decides that anew; it turns true only in hold_end, or with a stream
bool holds_were_confining(void); // the last decision

// Confined work waits for all that is in this queue, which follows all work before the first hold.
cudaError_t holds_mirror_queue(queue **out);
// Call it for work on device 0 that only its hazards put in order.
void holds_note_hazard(void);

void holds_close(void);
