// Queues and events. An event is only a record, on rank 0, of the positions that it follows.
#include "runtime/device/mpi/front_queue.h"

#include "runtime/device/mpi/backlog.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/local.h"
#include "runtime/device/mpi/stamp.h"
#include "runtime/device/mpi/timeline.h"

typedef struct {
  bool timed;
  uint64_t stamp;
  double seconds;
  front_queue *queue; // where it was recorded
  bool follows_stamp; // with no work in between
  ancestry follows;
} front_event;

enum { COMMANDS_PER_ROUND = 8192 };

static LIST(front_queue *) queues;

static front_event *front_event_of(device_event *event) {
  return (front_event *)event;
}

static uint64_t *position_in(ancestry *a, size_t queue) {
  while (a->count <= queue) job_need(LIST_ADD(*a, 0));
  return &a->items[queue];
}

cudaError_t front_queue_new(int device, int priority, front_queue **out) {
  front_queue contents = {(uint32_t)queues.count, device, .rank = rank_of(device)};
  command c = {NEW_QUEUE, .queue = contents.number, .new_queue = {number_of(device), priority}};
  TRY(tell(contents.rank, c, NULL));
  front_queue *q = job_allocate(sizeof *q);
  *q = contents;
  job_need(LIST_ADD(queues, *out = q));
  return cudaSuccess;
}

static cudaError_t add_mark(front_queue *q, uint64_t stamp) {
  *position_in(&q->follows, q->number) = ++q->position;
  q->unmarked_work = false;
  return tell(q->rank, (command){DO_MARK, .queue = q->number, .mark = {q->position, stamp}}, NULL);
}

// Word of a later position will not do, as that one may be waiting for whoever waits for this.
static bool is_watched(front_queue *q, uint64_t position) {
  while (q->watched.count && timeline_has_reached((milestone){q->number, q->watched.items[0]}))
    LIST_REMOVE(q->watched, 0);
  for (size_t i = q->watched.count; i-- > 0;)
    if (q->watched.items[i] == position) return true;
  return false;
}

// Has the queue's rank tell rank 0 when it has reached the position.
static cudaError_t watch_position(front_queue *q, uint64_t position) {
  milestone m = {q->number, position};
  if (q->rank == 0 || timeline_has_reached(m) || is_watched(q, position)) return cudaSuccess;
  job_need(LIST_ADD(q->watched, position));
  return tell(q->rank, (command){WATCH, .milestone = m}, NULL);
}

static bool has_reached(const void *m) {
  return timeline_has_reached(*(const milestone *)m);
}

// As CUDA's own queues do, this holds up a program that has run far ahead of its devices, whose
// backlogs would otherwise grow without end. It waits for the round before the one just issued.
static cudaError_t end_round(front_queue *q) {
  milestone previous = {q->number, q->round_end};
  TRY(add_mark(q, 0));
  TRY(watch_position(q, q->round_end = q->position));
  return progress_until(has_reached, &previous);
}

cudaError_t front_issue(front_queue *q, command c, const void *payload) {
  if (++q->issued % COMMANDS_PER_ROUND == 0) TRY(end_round(q));
  c.queue = q->number;
  q->unmarked_work = true;
  return tell(q->rank, c, payload);
}

cudaError_t front_mark(front_queue *q) {
  return q->unmarked_work ? add_mark(q, 0) : cudaSuccess;
}

static cudaError_t issue_wait(front_queue *q, milestone m) {
  return timeline_has_reached(m) ? cudaSuccess
                                 : front_issue(q, (command){DO_WAIT, .milestone = m}, NULL);
}

static cudaError_t follow(front_queue *q, const ancestry *earlier) {
  if (earlier->count) position_in(&q->follows, earlier->count - 1);
  for (uint32_t other = 0; other < earlier->count; other++) {
    milestone m = {other, earlier->items[other]};
    if (m.position <= q->follows.items[other]) continue;
    q->follows.items[other] = m.position;
    if (queues.items[other]->rank == q->rank) TRY(issue_wait(q, m));
  }
  return cudaSuccess;
}

cudaError_t front_follow_ancestors(front_queue *q, const front_queue *other) {
  return follow(q, &other->follows);
}

cudaError_t front_note_ancestor(front_queue *q, front_queue *other) {
  TRY(front_mark(other));
  *position_in(&q->follows, other->number) = other->position;
  return cudaSuccess;
}

cudaError_t front_follow(front_queue *q, front_queue *other) {
  TRY(front_note_ancestor(q, other));
  return q->rank == other->rank ? issue_wait(q, (milestone){other->number, other->position})
                                : cudaSuccess;
}

static cudaError_t watch(const ancestry *a) {
  for (size_t number = 0; number < a->count; number++)
    TRY(watch_position(queues.items[number], a->items[number]));
  return cudaSuccess;
}

// For what the program can observe in a queue on rank 0.
static cudaError_t await_other_ranks(front_queue *q) {
  if (q->rank != 0) return cudaSuccess;
  TRY(watch(&q->follows));
  for (uint32_t other = 0; other < q->follows.count; other++)
    if (queues.items[other]->rank != 0)
      TRY(issue_wait(q, (milestone){other, q->follows.items[other]}));
  return cudaSuccess;
}

static cudaError_t queue_new(int device, int priority, device_queue **out) {
  LOCKED;
  return front_queue_new(device, priority, (front_queue **)out);
}

static void queue_free(device_queue *queue) {
  (void)queue;
}

static bool is_submitted(const void *q) {
  return backlog_is_empty(((const front_queue *)q)->number);
}

cudaError_t front_submit(const front_queue *q) {
  return progress_until(is_submitted, q);
}

// A stand-in for a library puts its work in through this interface.
static cudaError_t native_stream(device_queue *queue, int64_t *out) {
  *out = (int64_t)queue;
  if (!has_cuda()) return cudaSuccess;
  LOCKED;
  front_queue *q = front_queue_of(queue);
  if (q->rank != 0) return cudaErrorInvalidDevice;
  TRY(front_submit(q));
  q->unmarked_work = true;
  return local->native_stream(timeline_use(q->number), out);
}

static cudaError_t call(device_queue *queue, void (*function)(void *), void *argument) {
  LOCKED;
  front_queue *q = front_queue_of(queue);
  if (q->rank != 0) return cudaErrorInvalidDevice;
  TRY(await_other_ranks(q));
  return front_issue(q, (command){DO_CALL, .call = {function, argument}}, NULL);
}

static cudaError_t event_new(int device, bool timed, device_event **out) {
  (void)device;
  front_event *e = calloc(1, sizeof *e);
  TRY(allocated(e));
  e->timed = timed;
  *out = (device_event *)e;
  return cudaSuccess;
}

static void event_free(device_event *event) {
  LOCKED;
  front_event *e = front_event_of(event);
  if (e->stamp) stamp_forget(e->stamp);
  LIST_FREE(e->follows);
  free(e);
}

// Whoever takes a time will ask for it, so it is sent for at once.
static cudaError_t take_time(front_queue *q, front_event *e) {
  static uint64_t last_stamp;
  if (e->stamp) stamp_forget(e->stamp);
  stamp_expect(e->stamp = ++last_stamp, &e->seconds);
  TRY(await_other_ranks(q));
  TRY(add_mark(q, e->stamp));
  q->stamped = q->position;
  return watch(&q->follows);
}

static cudaError_t record(device_queue *queue, device_event *event) {
  LOCKED;
  front_queue *q = front_queue_of(queue);
  front_event *e = front_event_of(event);
  TRY(e->timed ? take_time(q, e) : front_mark(q));
  e->queue = q;
  e->follows_stamp = q->stamped && q->stamped == q->position;
  e->follows.count = 0;
  LIST_EACH (position, q->follows) {
    job_need(LIST_ADD(e->follows, *position));
  }
  return cudaSuccess;
}

// Work that is being timed must not start before the clock does.
static cudaError_t await_stamp(front_queue *q, const front_event *e) {
  milestone m = {e->queue->number, e->follows.items[e->queue->number]};
  if (timeline_has_reached(m)) return cudaSuccess;
  timeline_watch(m, q->rank);
  return issue_wait(q, m);
}

static cudaError_t wait_for(device_queue *queue, device_event *event) {
  LOCKED;
  front_queue *q = front_queue_of(queue);
  const front_event *e = front_event_of(event);
  if (e->follows_stamp && e->queue->rank == 0 && q->rank != 0) TRY(await_stamp(q, e));
  return follow(q, &e->follows);
}

static bool is_reached(const void *data) {
  const ancestry *a = data;
  for (uint32_t number = 0; number < a->count; number++)
    if (!timeline_has_reached((milestone){number, a->items[number]})) return false;
  return true;
}

static cudaError_t query(device_event *event) {
  LOCKED;
  const ancestry *follows = &front_event_of(event)->follows;
  TRY(watch(follows));
  if (!is_reached(follows)) progress_poll();
  return is_reached(follows) ? timelines_fault() : cudaErrorNotReady;
}

static cudaError_t finish_ancestry(const ancestry *a) {
  TRY(watch(a));
  TRY(progress_until(is_reached, a));
  return timelines_fault();
}

// The caller may not have the runtime's lock, in which case nothing else gives its context back.
static cudaError_t finish(device_event *event) {
  progress_lock();
  cudaError_t status = finish_ancestry(&front_event_of(event)->follows);
  progress_unlock();
  progress_leave();
  return status;
}

static cudaError_t elapsed(device_event *start, device_event *end, float *milliseconds) {
  TRY(query(start));
  TRY(query(end));
  LOCKED;
  *milliseconds = (float)(1e3 * (front_event_of(end)->seconds - front_event_of(start)->seconds));
  return cudaSuccess;
}

cudaError_t front_finish_queues(int device) {
  ancestry all = {0};
  LIST_EACH (q, queues) {
    if ((device == HOST || (*q)->device == device) && front_mark(*q) == cudaSuccess)
      *position_in(&all, (*q)->number) = (*q)->position;
  }
  cudaError_t status = finish_ancestry(&all);
  LIST_FREE(all);
  return status;
}

void front_forget_queues(void) {
  LIST_EACH (q, queues) {
    LIST_FREE((*q)->follows);
    LIST_FREE((*q)->watched);
    free(*q);
  }
  LIST_FREE(queues);
}

void front_add_queues(device_backend *entries) {
  SET_QUEUE_ENTRIES(entries);
  entries->native_stream = native_stream;
}
