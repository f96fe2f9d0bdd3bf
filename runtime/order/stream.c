#include "runtime/order/stream.h"
#include "runtime/order/hold.h"
#include "runtime/order/replay.h"

struct stream {
  bool blocking;
  int priority;
  queue *queues[2][MAX_DEVICES]; // by urgency
  ticket_set done_when;          // all its work so far, and all that it has been told to wait for
  bool is_apart;                 // its queue on device 0 was taken for confined work
  ticket gate;                   // its last timed event, which no later work may start before
};

struct event {
  bool timed, recorded;
  ticket_set done_when;
  device_event *stamp; // on device 0
};

static stream legacy;
static ticket_set blocking_work; // of all blocking streams

stream *stream_legacy(void) {
  return &legacy;
}

stream *stream_new(bool blocking, int priority) {
  stream *s = calloc(1, sizeof *s);
  if (!s) return NULL;
  s->blocking = blocking;
  s->priority = priority;
  return s;
}

void stream_free(stream *s) {
  for (int urgent = 0; urgent < 2; urgent++)
    for (int device = 0; device < MAX_DEVICES; device++)
      if (s->queues[urgent][device]) queue_give_back(s->queues[urgent][device]);
  LIST_FREE(s->done_when);
  free(s);
}

// The legacy stream and the blocking streams wait for one another.
static bool add_implicit_waits(ticket_set *set, const stream *s) {
  if (s == &legacy) return tickets_unite(set, &blocking_work);
  return !s->blocking || tickets_unite(set, &legacy.done_when);
}

static bool add_work(stream *s, ticket t) {
  return tickets_add(&s->done_when, t) && (!s->blocking || tickets_add(&blocking_work, t));
}

cudaError_t stream_finish(stream *s, wait_mode mode) {
  ticket_set all = {0};
  cudaError_t status = allocated(tickets_unite(&all, &s->done_when) &&
                                 (s != &legacy || add_implicit_waits(&all, s)));
  if (status == cudaSuccess) status = tickets_finish(&all, mode);
  LIST_FREE(all);
  return status;
}

cudaError_t stream_op_begin(stream_op *op, stream *s, bool visible) {
  bool confined = holds_confine();
  *op = (stream_op){.stream = s, .visible = visible || confined, .confined = confined};
  queue **first = &s->queues[false][0];
  if (confined && *first && (*first)->was_shared && !s->is_apart) {
    queue_give_back(*first);
    *first = NULL;
  }
  return allocated(add_implicit_waits(&s->done_when, s));
}

cudaError_t stream_op_queue(stream_op *op, int device, queue **out) {
  stream *s = op->stream;
  queue **slot = &s->queues[op->urgent][device], *mirroring = NULL;
  if (op->confined) TRY(holds_mirror_queue(&mirroring));
  if (mirroring && op->mirrors && device == 0) {
    *out = mirroring;
    return cudaSuccess;
  }
  if (!*slot) {
    TRY(queue_take(device, op->urgent ? QUEUE_URGENT : s->priority, op->confined, slot));
    s->is_apart |= op->confined;
  }
  if (mirroring) TRY(queue_await(*slot, (ticket){mirroring, mirroring->issued}));
  queue *q = *out = *slot;
  if (op->used[op->urgent] & set_of(device)) return cudaSuccess;
  op->used[op->urgent] |= set_of(device);
  if (s->blocking) TRY(queue_await(q, legacy.gate));
  TRY(queue_await(q, s->gate));
  return op->visible ? queue_await_set(q, &s->done_when) : cudaSuccess;
}

cudaError_t stream_op_end(stream_op *op, cudaError_t status) {
  for (int urgent = 0; urgent < 2; urgent++)
    EACH_DEVICE (device, op->used[urgent]) {
      queue *q = op->stream->queues[urgent][device];
      if (!add_work(op->stream, (ticket){q, q->issued}) && status == cudaSuccess)
        status = cudaErrorMemoryAllocation;
    }
  return status;
}

cudaError_t stream_call(stream *s, void (*function)(void *), void *argument) {
  stream_op op;
  queue *q;
  TRY(stream_op_begin(&op, s, true));
  TRY(stream_op_queue(&op, 0, &q));
  TRY(hold_begin(HOLD));
  TRY(backend->call(queue_handle(q), function, argument));
  return stream_op_end(&op, hold_end(HOLD, queue_issue(q)));
}

event *event_new(bool timed) {
  event *e = calloc(1, sizeof *e);
  if (e) e->timed = timed;
  return e;
}

void event_free(event *e) {
  if (e->stamp) backend->event_free(e->stamp);
  LIST_FREE(e->done_when);
  free(e);
}

// Clocks of different devices cannot be compared, so all times are taken on device 0.
static cudaError_t take_time(stream_op *op, event *e) {
  queue *q;
  TRY(stream_op_queue(op, 0, &q));
  if (!e->stamp) TRY(backend->event_new(0, true, &e->stamp));
  TRY(backend->record(queue_handle(q), e->stamp));
  op->stream->gate = queue_issue(q);
  return devices.count > 1 ? queue_mark(q) : cudaSuccess;
}

cudaError_t stream_mark(const stream *s, ticket_set *work) {
  replay_release();
  LIST_EACH (each, s->done_when) {
    ticket t = queue_stand_in(*each);
    if (t.number == t.queue->issued && t.number > t.queue->finished) TRY(queue_mark(t.queue));
    TRY(allocated(tickets_add(work, t)));
  }
  return cudaSuccess;
}

cudaError_t event_record(event *e, stream *s) {
  stream_op op;
  TRY(stream_op_begin(&op, s, true));
  TRY(stream_op_end(&op, e->timed ? take_time(&op, e) : cudaSuccess));
  e->recorded = true;
  e->done_when.count = 0;
  return stream_mark(s, &e->done_when);
}

cudaError_t stream_await(stream *s, const event *e) {
  LIST_EACH (t, e->done_when) TRY(allocated(add_work(s, *t)));
  return cudaSuccess;
}

cudaError_t event_finish(const event *e, wait_mode mode) {
  return tickets_finish(&e->done_when, mode);
}

cudaError_t event_elapsed(const event *start, const event *end, float *milliseconds) {
  if (!start->timed || !end->timed || !start->recorded || !end->recorded)
    return cudaErrorInvalidResourceHandle;
  TRY(event_finish(start, JUST_ASK));
  TRY(event_finish(end, JUST_ASK));
  return backend->elapsed(start->stamp, end->stamp, milliseconds);
}

void streams_close(void) {
  LIST_FREE(legacy.done_when);
  LIST_FREE(blocking_work);
  legacy = (stream){0};
  holds_close();
}
