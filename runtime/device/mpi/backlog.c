#include "runtime/device/mpi/backlog.h"

#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/launch_form.h"
#include "runtime/device/mpi/local.h"
#include "runtime/device/mpi/timeline.h"

#include <sys/queue.h>

enum { ALLOWED_BYTES = 32 << 20, ALLOWED_MESSAGES = 128, STEPS_AT_ONCE = 256 };

typedef struct {
  uint64_t bytes, messages;
} allowance_used;

typedef struct backlog backlog;

// A piece in a buffer of ours.
typedef struct message {
  STAILQ_ENTRY(message) link;
  backlog *owner;
  allowance_used *charged;
  piece piece;
  void *buffer;
  bool lent; // the buffer has been given to a device, to copy to or from
  mpi_request request;
} message;

typedef struct entry {
  STAILQ_ENTRY(entry) link;
  bool direct, started;
  mpi_request request; // of a direct piece
  void *stand_in;      // a buffer that takes the place of its memory, if the program has ended
  message *incoming;
  command command;
  uint64_t payload[];
} entry;

struct backlog {
  STAILQ_HEAD(, entry) entries;
  entry *ahead; // receives before this one have started
  STAILQ_HEAD(, message) outgoing;
  allowance_used sending, receiving;
};

static LIST(backlog *) by_queue, backlogs;
static size_t unfinished; // entries and messages

static backlog *backlog_of(uint32_t queue) {
  while (by_queue.count <= queue) job_need(LIST_ADD(by_queue, NULL));
  if (!by_queue.items[queue]) {
    backlog *b = by_queue.items[queue] = job_allocate(sizeof *b);
    STAILQ_INIT(&b->entries);
    STAILQ_INIT(&b->outgoing);
    job_need(LIST_ADD(backlogs, b));
  }
  return by_queue.items[queue];
}

static uint64_t bytes_of(const piece *p) {
  return p->width * p->rows;
}

static bool has_room(const allowance_used *used) {
  return used->bytes < ALLOWED_BYTES && used->messages < ALLOWED_MESSAGES;
}

static message *message_new(backlog *b, allowance_used *used, const piece *p) {
  message *m = job_allocate(sizeof *m);
  *m = (message){.owner = b, .charged = used, .piece = *p, .buffer = buffer_take(bytes_of(p))};
  used->bytes += bytes_of(p);
  used->messages++;
  unfinished++;
  return m;
}

// When the program ends, nobody waits for the devices, so one may still be using a buffer.
static bool is_still_lent(const message *m) {
  return m->lent && timelines_are_abandoned();
}

static void message_free(void *data) {
  message *m = data;
  if (is_still_lent(m))
    buffer_retire(m->buffer);
  else
    buffer_give_back(m->buffer, bytes_of(&m->piece));
  m->charged->bytes -= bytes_of(&m->piece);
  m->charged->messages--;
  unfinished--;
  free(m);
}

static void message_send(void *data) {
  message *m = data;
  if (is_still_lent(m)) {
    buffer_retire(m->buffer);
    m->buffer = buffer_take(bytes_of(&m->piece));
  }
  m->lent = false;
  m->request = mpi_send(m->buffer, bytes_of(&m->piece), m->piece.peer, m->piece.channel);
  STAILQ_INSERT_TAIL(&m->owner->outgoing, m, link);
}

// Between a message's buffer and its piece's own place.
static void stage(uint32_t queue, message *m, bool inwards) {
  const piece *p = &m->piece;
  device_place buffer = {HOST, (uintptr_t)m->buffer, p->width};
  device_copy c = {inwards ? p->place : buffer, inwards ? buffer : p->place, p->width, p->rows,
                   false};
  if (timelines_fault() != cudaSuccess) return;
  m->lent = p->place.device != HOST;
  if (m->lent)
    timelines_report(local->copy(timeline_use(queue), &c));
  else
    for (uint64_t row = 0; row < c.rows; row++)
      memcpy((void *)(c.to.address + row * c.to.pitch),
             (const void *)(c.from.address + row * c.from.pitch), c.width);
}

static bool send_staged(backlog *b, const command *c) {
  if (!has_room(&b->sending)) return false;
  message *m = message_new(b, &b->sending, &c->piece);
  stage(c->queue, m, false);
  timeline_then(c->queue, message_send, m);
  return true;
}

static bool receive_staged(const entry *e) {
  if (!e->started || !mpi_has_ended(&e->incoming->request)) return false;
  stage(e->command.queue, e->incoming, true);
  timeline_then(e->command.queue, message_free, e->incoming);
  return true;
}

static bool pass_directly(entry *e) {
  const piece *p = &e->command.piece;
  if (!e->started) {
    if (!timeline_settle(e->command.queue)) return false;
    // The device has not been waited for, and may still be using the piece's own memory.
    if (timelines_are_abandoned()) e->stand_in = buffer_take(bytes_of(p));
    void *memory = e->stand_in ? e->stand_in : (void *)p->place.address;
    local_prepare_for_mpi();
    e->request = e->command.kind == DO_SEND ? mpi_send(memory, bytes_of(p), p->peer, p->channel)
                                            : mpi_receive(memory, bytes_of(p), p->peer, p->channel);
    e->started = true;
  }
  if (!mpi_has_ended(&e->request)) return false;
  if (e->stand_in) buffer_give_back(e->stand_in, bytes_of(p));
  return true;
}

// Data can arrive in buffers while the device is still busy with the work before it.
static void start_receives(backlog *b) {
  for (entry *e; (e = b->ahead); b->ahead = STAILQ_NEXT(e, link)) {
    if (e->command.kind != DO_RECEIVE || e->started) continue;
    if (e->direct || !has_room(&b->receiving)) return;
    const piece *p = &e->command.piece;
    e->incoming = message_new(b, &b->receiving, p);
    e->incoming->request = mpi_receive(e->incoming->buffer, bytes_of(p), p->peer, p->channel);
    e->started = true;
  }
}

// As in CUDA, callbacks still run after a fault.
static cudaError_t submit(const command *c, const void *payload) {
  if (timelines_are_abandoned() || (timelines_fault() != cudaSuccess && c->kind != DO_CALL))
    return cudaSuccess;
  device_queue *queue = timeline_use(c->queue);
  switch (c->kind) {
  case DO_COPY: return local->copy(queue, &c->copy);
  case DO_FILL: return local->fill(queue, c->fill.addresses, c->fill.value);
  case DO_LAUNCH: return launch_submit(queue, &c->launch, payload);
  case DO_CALL: return local->call(queue, c->call.function, c->call.argument);
  default: return local->textures->array_load(queue, c->about.object, c->about.number);
  }
}

// For all but messages. cudaErrorNotReady if the command has to wait.
static cudaError_t try_command(const command *c, const void *payload) {
  if (c->kind == DO_WAIT)
    return timeline_wait(c->queue, c->milestone) ? cudaSuccess : cudaErrorNotReady;
  if (c->kind != DO_MARK) return submit(c, payload);
  timeline_mark(c->queue, c->mark.position, c->mark.stamp);
  return cudaSuccess;
}

static bool try_entry(backlog *b, entry *e) {
  if (e->direct) return pass_directly(e);
  if (e->command.kind == DO_SEND) return send_staged(b, &e->command);
  if (e->command.kind == DO_RECEIVE) return receive_staged(e);
  cudaError_t status = try_command(&e->command, e->payload);
  if (status != cudaErrorNotReady) timelines_report(status);
  return status != cudaErrorNotReady;
}

cudaError_t backlog_add(const command *c, const void *payload) {
  backlog *b = backlog_of(c->queue);
  bool is_message = c->kind == DO_SEND || c->kind == DO_RECEIVE;
  bool direct = is_message && local_is_direct(&c->piece);
  if (STAILQ_EMPTY(&b->entries)) {
    cudaError_t status = is_message ? cudaErrorNotReady : try_command(c, payload);
    if (status != cudaErrorNotReady) return status;
    if (c->kind == DO_SEND && !direct && send_staged(b, c)) return cudaSuccess;
  }
  entry *e = job_allocate(sizeof *e + c->payload_bytes);
  e->direct = direct;
  e->command = *c;
  if (c->payload_bytes) memcpy(e->payload, payload, c->payload_bytes);
  STAILQ_INSERT_TAIL(&b->entries, e, link);
  if (!b->ahead) b->ahead = e;
  unfinished++;
  return cudaSuccess;
}

bool backlog_is_empty(uint32_t queue) {
  return STAILQ_EMPTY(&backlog_of(queue)->entries);
}

bool backlog_can_send(uint32_t queue) {
  return backlog_is_empty(queue) && has_room(&backlog_of(queue)->sending);
}

static bool advance(backlog *b) {
  int steps = 0;
  for (message *m; (m = STAILQ_FIRST(&b->outgoing)) && mpi_has_ended(&m->request); steps++) {
    STAILQ_REMOVE_HEAD(&b->outgoing, link);
    message_free(m);
  }
  start_receives(b);
  for (entry *e; steps < STEPS_AT_ONCE && (e = STAILQ_FIRST(&b->entries)) && try_entry(b, e);
       steps++) {
    if (b->ahead == e) b->ahead = STAILQ_NEXT(e, link);
    STAILQ_REMOVE_HEAD(&b->entries, link);
    unfinished--;
    free(e);
  }
  return steps > 0;
}

bool backlogs_advance(void) {
  bool any = false;
  LIST_EACH (b, backlogs) {
    any |= advance(*b);
  }
  return any;
}

bool backlogs_are_idle(void) {
  return unfinished == 0;
}

// Every queue has reached its last mark, so all that was sent has been received.
void backlogs_close(void) {
  while (!backlogs_are_idle()) backlogs_advance();
  LIST_EACH (b, backlogs) {
    free(*b);
  }
  LIST_FREE(backlogs);
  LIST_FREE(by_queue);
}
