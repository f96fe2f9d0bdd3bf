#include "runtime/order/queue.h"

#include "runtime/base/clock.h"
#include "runtime/order/lock.h"
#include "runtime/order/replay.h"

#include <limits.h>

static LIST(queue *) queues;
static cudaError_t fault;
static host_waits waits;

enum { MOST_QUEUES = 32, MOST_QUEUES_APART = 256 }; // of one device and priority

static bool is_pending(ticket t) {
  return t.queue && t.number > t.queue->finished;
}

static cudaError_t queue_new(int device, int priority, queue **out) {
  device_queue *handle;
  TRY(allocated(LIST_MAKE_ROOM(queues)));
  TRY(backend->queue_new(device, priority, &handle));
  queue *q = malloc(sizeof *q);
  if (!q) {
    backend->queue_free(handle);
    return cudaErrorMemoryAllocation;
  }
  *q = (queue){
      .device = device, .priority = priority, .number = (int)queues.count, .handle = handle};
  *out = queues.items[queues.count++] = q;
  return cudaSuccess;
}

cudaError_t queue_take(int device, int priority, bool apart, queue **out) {
  queue *best = NULL;
  unsigned alike = 0, least = UINT_MAX;
  LIST_EACH (each, queues) {
    queue *q = *each;
    if (q->device != device || q->priority != priority) continue;
    unsigned load = q->users + (apart && is_pending((ticket){q, q->issued}));
    alike++;
    if (load < least) best = q, least = load;
  }
  if (!best || (least && alike < (apart ? MOST_QUEUES_APART : MOST_QUEUES)))
    TRY(queue_new(device, priority, &best));
  devices.started |= set_of(device);
  best->was_shared |= best->users++ > 0;
  *out = best;
  return cudaSuccess;
}

void queue_give_back(queue *q) {
  q->users--;
}

static ticket *ticket_for(const ticket_set *set, const queue *q) {
  LIST_EACH (t, *set) {
    if (t->queue == q) return t;
  }
  return NULL;
}

bool tickets_add(ticket_set *set, ticket t) {
  if (!is_pending(t)) return true;
  ticket *slot = ticket_for(set, t.queue);
  if (!slot) return LIST_ADD(*set, t);
  slot->number = greater(slot->number, t.number);
  return true;
}

bool tickets_unite(ticket_set *set, const ticket_set *more) {
  LIST_EACH (t, *more) {
    if (!tickets_add(set, *t)) return false;
  }
  return true;
}

bool tickets_add_everything(ticket_set *set) {
  LIST_EACH (q, queues) {
    if (!tickets_add(set, (ticket){*q, (*q)->issued})) return false;
  }
  return true;
}

// The earliest event that follows a ticket's operation, or NULL.
static queue_event *mark_after(ticket t) {
  queue_event *best = NULL;
  for (queue_event *m = t.queue->marks; m < t.queue->marks + QUEUE_MARKS; m++)
    if (m->number >= t.number && (!best || m->number < best->number)) best = m;
  return best;
}

void queue_stand_behind(queue *q, ticket graph) {
  q->stand_in = graph;
  q->replayed = queue_issue(q).number;
  q->is_behind = true;
}

ticket queue_stand_in(ticket t) {
  if (!t.queue || t.number > t.queue->replayed) return t;
  const queue_event *own = mark_after(t);
  return own && own->number <= t.queue->replayed ? t : t.queue->stand_in;
}

device_queue *queue_handle(queue *q) {
  replay_release();
  if (q->is_behind) {
    q->is_behind = false;
    queues_set_fault(queue_follow(q, q->stand_in));
  }
  return q->handle;
}

cudaError_t queue_launch(queue *q, const device_launch *launch) {
  if (replay_holds_launch(q, launch)) return cudaSuccess;
  device_queue *handle = queue_handle(q);
  q->ends_with_waits = false;
  return backend->launch(handle, launch);
}

static cudaError_t record_mark(queue *q) {
  device_queue *handle = queue_handle(q);
  if (mark_after((ticket){q, q->issued})) return cudaSuccess;
  queue_event *m = &q->marks[q->next_mark++ % QUEUE_MARKS];
  if (!m->event) TRY(backend->event_new(q->device, false, &m->event));
  TRY(backend->record(handle, m->event));
  m->number = q->issued;
  return cudaSuccess;
}

cudaError_t queue_mark(queue *q) {
  return mark_after((ticket){q, q->issued}) || replay_holds_mark(q) ? cudaSuccess : record_mark(q);
}

bool queue_stamp(queue *q, device_event **event) {
  return (*event || backend->event_new(q->device, true, event) == cudaSuccess) &&
         backend->record(queue_handle(q), *event) == cudaSuccess;
}

// A ticket that has a mark is not held, so asking about old work releases nothing.
static cudaError_t ensure_mark(ticket t, queue_event **out) {
  if (!mark_after(queue_stand_in(t))) replay_release();
  t = queue_stand_in(t);
  if (!mark_after(t)) TRY(record_mark(t.queue));
  *out = mark_after(t);
  return *out ? cudaSuccess : cudaErrorUnknown;
}

// The last operation of a ticket's queue that is known to have ended once its mark has.
static uint64_t reach_of(ticket t, const queue_event *m) {
  return queue_stand_in(t).queue == t.queue ? m->number : t.queue->replayed;
}

cudaError_t queue_follow(queue *q, ticket earlier) {
  queue_event *m;
  device_queue *handle = queue_handle(q);
  if (!is_pending(earlier) || queue_stand_in(earlier).queue == q) return cudaSuccess;
  TRY(ensure_mark(earlier, &m));
  TRY(backend->wait(handle, m->event));
  q->ends_with_waits = true;
  return allocated(tickets_add(&q->awaited, (ticket){earlier.queue, reach_of(earlier, m)}));
}

cudaError_t queue_await(queue *q, ticket earlier) {
  if (earlier.queue == q || !is_pending(earlier)) return cudaSuccess;
  const ticket *awaited = ticket_for(&q->awaited, earlier.queue);
  if (awaited && awaited->number >= earlier.number) return cudaSuccess;
  if (!replay_holds_wait(q, earlier)) return queue_follow(q, earlier);
  return allocated(tickets_add(&q->awaited, earlier));
}

cudaError_t queue_await_set(queue *q, const ticket_set *earlier) {
  LIST_EACH (t, *earlier) {
    TRY(queue_await(q, *t));
  }
  return cudaSuccess;
}

cudaError_t queues_fault(void) {
  return fault;
}

cudaError_t queues_set_fault(cudaError_t status) {
  if (fault == cudaSuccess) fault = status;
  return status;
}

// While the lock is let go, the ring may come round to this event, so it is taken out meanwhile.
static cudaError_t block_unlocked(queue_event *m) {
  queue_event taken = *m;
  *m = (queue_event){0};
  runtime_unlock();
  cudaError_t status = backend->finish(taken.event);
  runtime_lock();
  if (m->event)
    backend->event_free(taken.event);
  else
    *m = taken;
  return status;
}

cudaError_t ticket_finish(ticket t, wait_mode mode) {
  if (!is_pending(t)) return cudaSuccess;
  double start = mode == JUST_ASK ? 0 : clock_seconds();
  queue_event *m;
  cudaError_t status = ensure_mark(t, &m);
  if (status != cudaSuccess && mode != JUST_ASK && backend->drain)
    backend->drain(queue_handle(t.queue));
  uint64_t number = status == cudaSuccess ? reach_of(t, m) : 0;
  if (status == cudaSuccess)
    status = mode == JUST_ASK       ? backend->query(m->event)
             : mode == BLOCK_LOCKED ? backend->finish(m->event)
                                    : block_unlocked(m);
  if (status == cudaSuccess)
    t.queue->finished = greater(t.queue->finished, number);
  else if (status != cudaErrorNotReady)
    queues_set_fault(status);
  if (mode != JUST_ASK) waits = (host_waits){true, waits.seconds + clock_seconds() - start};
  return status;
}

host_waits queues_take_waits(void) {
  host_waits taken = waits;
  waits = (host_waits){0};
  return taken;
}

// A GPU shows what its kernels have printed when the host waits, even for work that has ended.
static void show_output(void) {
  LIST_EACH (each, queues) {
    queue *q = *each;
    if (!q->printed || q->printed > q->finished) continue;
    q->printed = 0;
    if (!devices.node[q->device]) backend->settle(q->device);
  }
}

cudaError_t tickets_finish(const ticket_set *set, wait_mode mode) {
  // Another thread may change the set during a wait.
  ticket_set pending = {0};
  cudaError_t status = allocated(tickets_unite(&pending, set));
  queue_event *m;
  LIST_EACH (t, pending) {
    ensure_mark(*t, &m);
  } // so that the queues' events are recorded together
  LIST_EACH (t, pending) {
    cudaError_t result = ticket_finish(*t, mode);
    if (status == cudaSuccess) status = result;
  }
  LIST_FREE(pending);
  if (mode == BLOCK_UNLOCKED) show_output();
  return fault != cudaSuccess ? fault : status;
}

cudaError_t queues_finish(wait_mode mode) {
  ticket_set all = {0};
  cudaError_t status = allocated(tickets_add_everything(&all));
  if (status == cudaSuccess) status = tickets_finish(&all, mode);
  LIST_FREE(all);
  return status;
}

static bool have_ended(const ticket_set *set) {
  LIST_EACH (t, *set) {
    if (ticket_finish(*t, JUST_ASK) == cudaErrorNotReady) return false;
  }
  return true;
}

bool tickets_end_within(const ticket_set *set, double seconds) {
  if (have_ended(set)) return true;
  for (double end = clock_seconds() + seconds; seconds > 0 && clock_seconds() < end;) {
    clock_pause(20e-6);
    if (have_ended(set)) return true;
  }
  return false;
}

void queues_close(void) {
  replay_close();
  LIST_EACH (each, queues) {
    queue *q = *each;
    for (int i = 0; i < QUEUE_MARKS; i++)
      if (q->marks[i].event) backend->event_free(q->marks[i].event);
    backend->queue_free(q->handle);
    LIST_FREE(q->awaited);
    free(q);
  }
  LIST_FREE(queues);
  fault = cudaSuccess;
}
