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
  device_queue *handle;      // see queue_handle
  uint64_t issued, finished; // the host has seen those up to `finished` end
  uint64_t printed;          // the last that may have printed, until a wait has shown its output
  unsigned users;
  bool was_shared, traced;
  queue_event marks[QUEUE_MARKS]; // the latest events, in a ring
  unsigned next_mark;
  ticket_set awaited;
  bool ends_with_waits; // that its last ticket may not take in

  // Its operations up to `replayed` end with a graph in another queue, which it has yet to wait for
  // if it `is_behind`.
  ticket stand_in;
  uint64_t replayed;
  bool is_behind;
};

enum { QUEUE_URGENT = -100 }; // a priority above any that a program asks for

// A queue outlives its user, since tickets name it: one that is given back serves the next. Past a
// few dozen, users share them, as streams share a GPU's channels. One that must not stand behind
// others' work asks for a queue `apart`.
cudaError_t queue_take(int device, int priority, bool apart, queue **out);
void queue_give_back(queue *q);

// For putting work in it, after all that it has been given so far. The second may hold the launch
// back: see replay.h.
device_queue *queue_handle(queue *q);
cudaError_t queue_launch(queue *q, const device_launch *launch);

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

// For series.h. The first waits whatever the queue is said to have awaited. The second gives a
// ticket that implies this one, and that needs no new event in a queue whose work was in a graph.
cudaError_t queue_follow(queue *q, ticket earlier);
ticket queue_stand_in(ticket t);
void queue_stand_behind(queue *q, ticket graph);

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

typedef struct {
  bool any;
  double seconds;
} host_waits;

host_waits queues_take_waits(void); // since the last call

void queues_close(void);
