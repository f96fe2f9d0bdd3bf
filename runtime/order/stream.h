// The program's streams and events.
//
// A stream has a queue on each device. Work on device memory is ordered by what it touches (see
// hazard.h), so a stream's own order is imposed only where the program could tell: on copies to
// and from the host, callbacks, kernels that print or use host memory, and timed events.
#pragma once
#include "runtime/order/queue.h"

typedef struct stream stream;
typedef struct event event;

stream *stream_legacy(void);
stream *stream_new(bool blocking, int priority); // NULL for want of memory
void stream_free(stream *s);                     // its work goes on

// BLOCK_UNLOCKED is cudaStreamSynchronize, and JUST_ASK is cudaStreamQuery.
cudaError_t stream_finish(stream *s, wait_mode mode);
// Adds its work so far to the set, so that a wait for the set takes in no later work.
cudaError_t stream_mark(const stream *s, ticket_set *work);
cudaError_t stream_call(stream *s, void (*function)(void *), void *argument);

event *event_new(bool timed); // NULL for want of memory
void event_free(event *e);
cudaError_t event_record(event *e, stream *s);
cudaError_t stream_await(stream *s, const event *e);
cudaError_t event_finish(const event *e, wait_mode mode);
// With CUDA's errors for events that are untimed, unrecorded or not yet reached.
cudaError_t event_elapsed(const event *start, const event *end, float *milliseconds);

// One operation of the program, which may put work in several queues.
typedef struct {
  stream *stream;
  bool visible;     // the host could see it overtake earlier work of its stream
  bool urgent;      // for now, use each device's second queue, whose work goes first
  bool confined;    // see hold.h
  bool mirrors;     // for now, its work only makes a replica current
  uint64_t used[2]; // the devices that it has asked for a queue of, by urgency
} stream_op;

cudaError_t stream_op_begin(stream_op *op, stream *s, bool visible);
cudaError_t stream_op_queue(stream_op *op, int device, queue **out);
// Counts its work as the stream's. Returns `status`, or else its own failure.
cudaError_t stream_op_end(stream_op *op, cudaError_t status);

// After a reset. All streams but the legacy one, and all events, have been freed by then.
void streams_close(void);
