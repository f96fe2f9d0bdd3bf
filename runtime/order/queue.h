// Queues whose work is numbered, so that any operation can be waited for afterwards by its ticket.
// Events are recorded only when a wait needs one, and a wait that an earlier one implies is free.
#pragma once
#include "runtime/base/list.h"
#include "runtime/device/device.h"

typedef struct queue queue;

// An operation, and all before it in its queue. A zeroed ticket stands for nothing.
typedef struct {
  queue *queue;
  uint64_t number;
} ticket;

// At most one ticket for each queue.
typedef LIST(ticket) ticket_set;

typedef struct {
  device_event *event;
  uint64_t number; // of the last operation before it
} queue_event;

enum { QUEUE_MARKS = 8 };

struct queue {
  int device, priority, number;
  device_queue *handle;
  uint64_t issued, finished; // the host has seen those up to `finished` end
  uint64_t printed;          // the last that may have printed, until a wait has shown its output
  unsigned users;
  bool was_shared, traced;
  queue_event marks[QUEUE_MARKS]; // the latest events, in a ring
  unsigned next_mark;
  ticket_set awaited;
};

enum { QUEUE_URGENT = -100 }; // a priority above any that a program asks for

// A queue outlives its user, since tickets name it: one that is given back serves the next. Past a
// few dozen, users share them, as streams share a GPU's channels. One that must not stand behind
// others' work asks for a queue `apart`.
cudaError_t queue_take(int device, int priority, bool apart, queue **out);
void queue_give_back(queue *q);

// Numbers the operation that was just put in the queue.
static inline ticket queue_issue(queue *q) {
  return (ticket){q, ++q->issued};
}

// Records an event now, so that a later wait for the work so far takes in nothing newer.
cudaError_t queue_mark(queue *q);

// Records a timed event, which is made if it is NULL. False if that failed.
bool queue_stamp(queue *q, device_event **event);

// Makes the queue's next operations wait.
cudaError_t queue_await(queue *q, ticket earlier);
cudaError_t queue_await_set(queue *q, const ticket_set *earlier);

bool tickets_add(ticket_set *set, ticket t);
bool tickets_unite(ticket_set *set, const ticket_set *more);
bool tickets_add_everything(ticket_set *set);

// The first fault that a device reported. As in CUDA, it stays until the devices are reset.
cudaError_t queues_fault(void);

// For a failure after which some replica is not what the directory says. Returns it.
cudaError_t queues_set_fault(cudaError_t status);

typedef enum {
  JUST_ASK,       // cudaErrorNotReady if the work has not ended
  BLOCK_UNLOCKED, // others may use the runtime meanwhile
  BLOCK_LOCKED,   // in the middle of an operation
} wait_mode;

cudaError_t ticket_finish(ticket t, wait_mode mode);
cudaError_t tickets_finish(const ticket_set *set, wait_mode mode);
cudaError_t queues_finish(wait_mode mode);                      // all work so far
bool tickets_end_within(const ticket_set *set, double seconds); // with the lock held
void queues_close(void);
