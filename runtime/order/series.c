#include "runtime/order/series.h"

// Kernels' parameters are aligned to no more than this.
enum { ALIGNMENT = 16 };

static bool take_in(series *s, queue *q) {
  LIST_EACH (t, s->before) {
    if (t->queue == q) return true;
  }
  if (q->ends_with_waits) queue_issue(q);
  q->ends_with_waits = false;
  return LIST_ADD(s->before, (ticket){q, q->issued});
}

bool series_add(series *s, held_command command) {
  size_t bytes = command.launch.argument_bytes,
         end = s->arguments.count + round_up(bytes, ALIGNMENT);
  while (s->arguments.capacity < end)
    if (!list_grow(&s->arguments.items, &s->arguments.capacity, 1)) return false;
  command.arguments = s->arguments.count;
  if (!take_in(s, command.queue)) return false;
  command.issued = (command.kind == HELD_WAIT ? command.earlier.queue : command.queue)->issued;
  if (!LIST_ADD(s->commands, command)) return false;
  if (bytes) memcpy(s->arguments.items + command.arguments, command.launch.arguments, bytes);
  s->arguments.count = end;
  s->launches += command.kind == HELD_LAUNCH;
  return true;
}

void series_turn(series *s) {
  LIST_EACH (t, s->before) {
    uint64_t issued = t->queue->issued;
    t->queue->issued = t->number;
    t->number = issued;
  }
}

static cudaError_t submit(const series *s, const held_command *c) {
  device_launch launch = c->launch;
  launch.arguments = s->arguments.items + c->arguments;
  (c->kind == HELD_WAIT ? c->earlier.queue : c->queue)->issued = c->issued;
  if (c->kind == HELD_WAIT) return queue_follow(c->queue, c->earlier);
  return c->kind == HELD_MARK ? queue_mark(c->queue) : queue_launch(c->queue, &launch);
}

cudaError_t series_submit(series *s) {
  cudaError_t status = cudaSuccess;
  series_turn(s);
  LIST_EACH (c, s->commands) status = status ? status : submit(s, c);
  series_turn(s);
  return status;
}

void series_free(series *s) {
  LIST_FREE(s->commands);
  LIST_FREE(s->arguments);
  LIST_FREE(s->before);
  s->launches = 0;
}
