#include "runtime/order/queue.h"

#include "runtime/base/clock.h"
#include "runtime/order/lock.h"

#include <limits.h>

static LIST(queue *) queues;
static cudaError_t fault;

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

cudaError_t queue_mark(queue *q) {
  if (mark_after((ticket){q, q->issued})) return cudaSuccess;
  queue_event *m = &q->marks[q->next_mark++ % QUEUE_MARKS];
  if (!m->event) TRY(backend->event_new(q->device, false, &m->event));
  TRY(backend->record(q->handle, m->event));
  m->number = q->issued;
  return cudaSuccess;
}

bool queue_stamp(queue *q, device_event **event) {
  return (*event || backend->event_new(q->device, true, event) == cudaSuccess) &&
         backend->record(q->handle, *event) == cudaSuccess;
}

static cudaError_t ensure_mark(ticket t, queue_event **out) {
  if (!mark_after(t)) TRY(queue_mark(t.queue));
  *out = mark_after(t);
  return *out ? cudaSuccess : cudaErrorUnknown;
}

cudaError_t queue_await(queue *q, ticket earlier) {
  if (earlier.queue == q || !is_pending(earlier)) return cudaSuccess;
  const ticket *awaited = ticket_for(&q->awaited, earlier.queue);
  if (awaited && awaited->number >= earlier.number) return cudaSuccess;
  queue_event *m;
  TRY(ensure_mark(earlier, &m));
  TRY(backend->wait(q->handle, m->event));
  return allocated(tickets_add(&q->awaited, (ticket){earlier.queue, m->number}));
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
  queue_event *m;
  cudaError_t status = ensure_mark(t, &m);
  if (status != cudaSuccess && mode != JUST_ASK && backend->drain) backend->drain(t.queue->handle);
  uint64_t number = status == cudaSuccess ? m->number : 0;
  if (status == cudaSuccess)
    status = mode == JUST_ASK       ? backend->query(m->event)
             : mode == BLOCK_LOCKED ? backend->finish(m->event)
                                    : block_unlocked(m);
  if (status == cudaSuccess)
    t.queue->finished = greater(t.queue->finished, number);
  else if (status != cudaErrorNotReady)
    queues_set_fault(status);
  return status;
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
  const struct timespec moment = {.tv_nsec = 20000};
  if (have_ended(set)) return true;
  for (double end = clock_seconds() + seconds; seconds > 0 && clock_seconds() < end;) {
    nanosleep(&moment, NULL);
    if (have_ended(set)) return true;
  }
  return false;
}

void queues_close(void) {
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
