// Launches and waits that have been held back, and the two ways to put them in their queues.
#pragma once

#include "runtime/order/queue.h"

enum { MOST_HELD_LAUNCHES = 1024 };

typedef struct {
  enum { HELD_LAUNCH, HELD_WAIT, HELD_MARK } kind;
  queue *queue;
  ticket earlier;
  uint64_t issued;  // at the time, in the queue that is waited for, or else in its own
  size_t arguments; // where the launch's lie among the series'
  device_launch launch;
} held_command;

typedef struct {
  LIST(held_command) commands;
  LIST(uint8_t) arguments;
  ticket_set before; // of each queue that has commands, its last operation before them
  size_t launches;
} series;

// Fills in its `issued` and `arguments`. False for want of memory, and then it has not been added.
bool series_add(series *s, held_command command);

// An event takes the number of the last operation before it. So this turns the queues' numbers back
// to what they have really been given, and a second call turns them forward again.
void series_turn(series *s);

// One command at a time, just as if they had never been held.
cudaError_t series_submit(series *s);

// As a graph, if one was made for a series like it, or is worth making now. Sets `done` if so.
cudaError_t series_replay(series *s, bool *done);
void series_forget_graphs(void);

void series_free(series *s);
