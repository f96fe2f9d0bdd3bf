#include "runtime/device/mpi/mail.h"

#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/packet.h"

#include <sched.h>
#include <sys/queue.h>

enum { BATCH_BYTES = 64 << 10, BATCHES_PER_POLL = 16 };

typedef struct batch {
  STAILQ_ENTRY(batch) link;
  packet commands;
  mpi_request request;
} batch;

typedef struct {
  packet gathering;
  STAILQ_HEAD(, batch) on_their_way;
  message_count sent;
  bool active;
} outbox;

static outbox *outboxes;
static LIST(int) active; // the ranks whose outboxes hold anything
static size_t unsent;

static void send_batch(int to) {
  outbox *box = &outboxes[to];
  if (!box->gathering.count) return;
  if (box->gathering.count > INT32_MAX) job_fail("has a module of over 2 GiB to send");
  batch *b = job_allocate(sizeof *b);
  b->commands = box->gathering;
  box->gathering = (packet){0};
  b->request = mpi_send(b->commands.items, b->commands.count, to, COMMAND_TAG);
  STAILQ_INSERT_TAIL(&box->on_their_way, b, link);
  box->sent.bytes += b->commands.count;
  box->sent.messages++;
}

void mail_post(int to, const command *c, const void *payload) {
  if (!outboxes) outboxes = job_allocate((size_t)job.world.size * sizeof *outboxes);
  outbox *box = &outboxes[to];
  if (!box->active) {
    job_need(LIST_ADD(active, to));
    STAILQ_INIT(&box->on_their_way);
    box->active = true;
  }
  packet_add(&box->gathering, c, sizeof *c);
  packet_add(&box->gathering, payload, c->payload_bytes);
  unsent += sizeof *c + packet_padded(c->payload_bytes);
  if (box->gathering.count >= BATCH_BYTES) send_batch(to);
}

void mail_flush(void) {
  LIST_EACH (rank, active) {
    send_batch(*rank);
  }
}

static bool retire_batches(outbox *box) {
  bool any = false;
  for (batch *b; (b = STAILQ_FIRST(&box->on_their_way)) && mpi_has_ended(&b->request); any = true) {
    STAILQ_REMOVE_HEAD(&box->on_their_way, link);
    unsent -= b->commands.count;
    LIST_FREE(b->commands);
    free(b);
  }
  box->active = box->gathering.count || !STAILQ_EMPTY(&box->on_their_way);
  return any;
}

static bool receive_batch(command_handler *handle) {
  int from;
  size_t size;
  if (!mpi_probe(COMMAND_TAG, &from, &size)) return false;
  uint8_t *commands = job_allocate(size);
  mpi_request request = mpi_receive(commands, size, from, COMMAND_TAG);
  while (!mpi_has_ended(&request)) sched_yield();
  for (const uint8_t *at = commands; at < commands + size;) {
    const command *c = packet_take(&at, sizeof *c);
    handle(from, c, packet_take(&at, c->payload_bytes));
  }
  free(commands);
  return true;
}

bool mail_poll(command_handler *handle) {
  bool any = false;
  for (size_t i = active.count; i-- > 0;) {
    any |= retire_batches(&outboxes[active.items[i]]);
    if (!outboxes[active.items[i]].active) active.items[i] = active.items[--active.count];
  }
  for (int count = 0; count < BATCHES_PER_POLL && receive_batch(handle); count++) any = true;
  return any;
}

size_t mail_bytes_unsent(void) {
  return unsent;
}

message_count mail_sent_to(int rank) {
  return outboxes ? outboxes[rank].sent : (message_count){0};
}
