#include "runtime/device/mpi/timeline.h"

#include "runtime/base/notice.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/local.h"
#include "runtime/device/mpi/mail.h"
#include "runtime/device/mpi/stamp.h"

#include <sys/queue.h>

typedef struct mark {
  TAILQ_ENTRY(mark) link;
  device_event *event; // NULL after a fault
  uint64_t position, stamp;
  timeline_action *action;
  void *data;
} mark;

typedef struct {
  uint64_t position;
  int rank;
} watch;

typedef struct {
  uint32_t queue;
  int device;
  device_queue *handle; // NULL for another rank's, and for the host's
  uint64_t marked, reached;
  bool unmarked_work;
  TAILQ_HEAD(mark_list, mark) marks; // not yet passed
  LIST(watch) watches;
} timeline;

static LIST(timeline *) timelines, own; // all, by queue; and those on this rank's devices
static size_t awaited;
static cudaError_t fault;
static bool abandoned;

static timeline *timeline_of(uint32_t queue) {
  while (timelines.count <= queue) {
    timeline *t = job_allocate(sizeof *t);
    t->queue = (uint32_t)timelines.count;
    TAILQ_INIT(&t->marks);
    job_need(LIST_ADD(timelines, t));
  }
  return timelines.items[queue];
}

cudaError_t timeline_new(uint32_t queue, int device, int priority) {
  timeline *t = timeline_of(queue);
  t->device = device;
  if (device == HOST) return cudaSuccess;
  TRY(local->queue_new(device, priority, &t->handle));
  job_need(LIST_ADD(own, t));
  return cudaSuccess;
}

cudaError_t timelines_fault(void) {
  return fault;
}

static void tell_first_rank(command c) {
  if (!abandoned) mail_post(0, &c, NULL);
}

void timelines_report(cudaError_t status) {
  if (status == cudaSuccess || fault != cudaSuccess) return;
  fault = status;
  if (job.world.rank == 0) return;
  if (status == cudaErrorMemoryAllocation) job_fail("is out of memory");
  notice("work on rank %d on %s failed with CUDA error %d", job.world.rank, job.self.host, status);
  tell_first_rank((command){.kind = FAULTED, .answer.status = status});
}

void timelines_abandon(void) {
  abandoned = true;
  fault = cudaErrorCudartUnloading;
}

bool timelines_are_abandoned(void) {
  return abandoned;
}

device_queue *timeline_use(uint32_t queue) {
  timeline *t = timeline_of(queue);
  t->unmarked_work = true;
  return t->handle;
}

static void reach(timeline *t, uint64_t position) {
  t->reached = greater(t->reached, position);
  size_t kept = 0;
  LIST_EACH (w, t->watches) {
    if (w->position > t->reached)
      t->watches.items[kept++] = *w;
    else if (!abandoned)
      mail_post(w->rank, &(command){.kind = REACHED, .milestone = {t->queue, t->reached}}, NULL);
  }
  awaited -= t->watches.count - kept;
  t->watches.count = kept;
}

static cudaError_t record(timeline *t, mark *m) {
  TRY(stamp_take_event(t->device, m->stamp, &m->event));
  return local->record(t->handle, m->event);
}

// A device that has faulted may still be running earlier work, so it gets its marks all the same.
static void add_mark(timeline *t, mark contents) {
  mark *m = job_allocate(sizeof *m);
  *m = contents;
  m->position = t->marked;
  if (!abandoned && t->handle) timelines_report(record(t, m));
  TAILQ_INSERT_TAIL(&t->marks, m, link);
  t->unmarked_work = false;
  awaited += m->action != NULL;
}

void timeline_mark(uint32_t queue, uint64_t position, uint64_t stamp) {
  timeline *t = timeline_of(queue);
  t->marked = position;
  if (t->unmarked_work || stamp)
    add_mark(t, (mark){.stamp = stamp});
  else if (!TAILQ_EMPTY(&t->marks))
    TAILQ_LAST(&t->marks, mark_list)->position = position;
  else
    reach(t, position);
}

void timeline_then(uint32_t queue, timeline_action *action, void *data) {
  timeline *t = timeline_of(queue);
  if (t->handle)
    add_mark(t, (mark){.action = action, .data = data});
  else
    action(data);
}

bool timeline_settle(uint32_t queue) {
  timeline *t = timeline_of(queue);
  if (t->unmarked_work) add_mark(t, (mark){0});
  return TAILQ_EMPTY(&t->marks);
}

bool timeline_has_reached(milestone m) {
  return timeline_of(m.queue)->reached >= m.position;
}

bool timeline_wait(uint32_t queue, milestone m) {
  timeline *t = timeline_of(queue), *other = timeline_of(m.queue);
  if (abandoned || other->reached >= m.position) return true;
  if (fault != cudaSuccess || !t->handle || !other->handle || other->marked < m.position)
    return false;
  mark *first = TAILQ_LAST(&other->marks, mark_list);
  for (mark *k; (k = TAILQ_PREV(first, mark_list, link)) && k->position >= m.position;) first = k;
  timelines_report(local->wait(timeline_use(queue), first->event));
  return true;
}

void timeline_watch(milestone m, int rank) {
  timeline *t = timeline_of(m.queue);
  job_need(LIST_ADD(t->watches, (watch){m.position, rank}));
  awaited++;
  reach(t, 0);
}

void timeline_hear(milestone m) {
  reach(timeline_of(m.queue), m.position);
}

static void report_stamp(int device, const mark *m) {
  double seconds;
  timelines_report(stamp_read(device, m->event, &seconds));
  if (job.world.rank == 0)
    stamp_hear(m->stamp, seconds);
  else
    tell_first_rank((command){.kind = STAMPED, .stamped = {m->stamp, seconds}});
}

static bool is_passed(const mark *m) {
  if (abandoned || !m->event) return true;
  cudaError_t status = local->query(m->event);
  if (status == cudaErrorNotReady) return false;
  if (status != cudaSuccess) local->finish(m->event);
  timelines_report(status);
  return true;
}

static void pass(timeline *t, mark *m) {
  TAILQ_REMOVE(&t->marks, m, link);
  if (m->stamp && fault == cudaSuccess)
    report_stamp(t->device, m);
  else
    stamp_spare_event(t->device, m->stamp, m->event);
  if (m->action) m->action(m->data);
  awaited -= m->action != NULL;
  reach(t, m->position);
  free(m);
}

bool timelines_advance(void) {
  bool any = false;
  LIST_EACH (t, own) {
    for (mark *m = TAILQ_FIRST(&(*t)->marks), *next; m && is_passed(m); m = next) {
      next = TAILQ_NEXT(m, link);
      pass(*t, m);
      any = true;
    }
  }
  return any;
}

bool timelines_are_awaited(void) {
  return awaited;
}

// Every queue has reached its last mark.
void timelines_close(void) {
  stamps_close();
  LIST_EACH (t, timelines) {
    if ((*t)->handle) local->queue_free((*t)->handle);
    LIST_FREE((*t)->watches);
    free(*t);
  }
  LIST_FREE(timelines);
  LIST_FREE(own);
  awaited = 0;
  fault = cudaSuccess;
}
