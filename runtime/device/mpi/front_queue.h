// Queues as rank 0 sees them.
//
// A rank's memory is touched only by work in its own queues, and data between ranks is ordered by
// the messages that carry it. So a rank need only keep its own work in order, and waiting for an
// event of another rank sends nothing between the two: rank 0 works out which positions in the
// waiting rank's own queues the event follows, and has it wait for those. Only what the program can
// observe, which is the host, callbacks and times, waits for other ranks.
#pragma once
#include "runtime/device/mpi/front.h"

// For each queue, by number, a position that comes earlier. A vector clock.
typedef LIST(uint64_t) ancestry;

typedef struct {
  uint32_t number;
  int device, rank;
  uint64_t position;      // of its last mark
  uint64_t stamped;       // the position of its last timed one
  LIST(uint64_t) watched; // the positions that rank 0 is to hear of
  uint64_t issued;        // commands, in all
  uint64_t round_end;     // the position that ended its last round of them
  bool unmarked_work;
  ancestry follows;
} front_queue;

static inline front_queue *front_queue_of(device_queue *queue) {
  return (front_queue *)queue;
}

// It lasts until the devices are closed. With HOST, it is on rank 0 and only passes messages.
cudaError_t front_queue_new(int device, int priority, front_queue **out);

cudaError_t front_issue(front_queue *q, command c, const void *payload);

// Makes the queue's later work follow all that `other` has so far.
cudaError_t front_follow(front_queue *q, front_queue *other);

// Makes it follow only what `other` itself has been made to follow, and its marked work.
cudaError_t front_follow_ancestors(front_queue *q, const front_queue *other);

cudaError_t front_mark(front_queue *q);

// Notes that the queue's later work follows all that `other` has so far, as a message makes it.
cudaError_t front_note_ancestor(front_queue *q, front_queue *other);

cudaError_t front_submit(const front_queue *q); // waits until rank 0's device has all its work
cudaError_t front_finish_queues(int device);    // those of all devices, for HOST
void front_forget_queues(void);
