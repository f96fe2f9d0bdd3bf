// Copies and fills. A copy that no one back end can make becomes messages: the queue that it was
// put in takes one end, and the other goes to a queue of ours beside the memory there. That end
// waits only for its own rank, so data leaves as soon as it is ready.
#include "runtime/device/mpi/backlog.h"
#include "runtime/device/mpi/front_queue.h"
#include "runtime/device/mpi/job.h"

#include "runtime/base/table.h"

// Small enough that staging one piece overlaps with sending the last, and far below MPI's 2 GiB.
#define PIECE_BYTES (4 * MIB)

typedef enum {
  SENDS,
  RECEIVES,
  HOST_SENDS, // these three are on rank 0, for the sake of the device
  HOST_RECEIVES,
  HOST_SENDS_AT_ONCE,
  ROLES
} role;

static front_queue *far_queues[MAX_DEVICES][ROLES];
static table channels;                 // by pair of queues
static int channels_used[MAX_DEVICES]; // by the lender that sends

static cudaError_t far_queue(int device, role r, front_queue **out) {
  if (!far_queues[device][r])
    TRY(front_queue_new(r >= HOST_SENDS ? HOST : device, 0, &far_queues[device][r]));
  *out = far_queues[device][r];
  return cudaSuccess;
}

static int channel_between(const front_queue *sender, const front_queue *receiver) {
  uint64_t pair = (uint64_t)sender->number << 32 | receiver->number;
  intptr_t channel = (intptr_t)table_get(&channels, pair);
  if (!channel) {
    int lender = sender->device == HOST ? 0 : devices.node[sender->device];
    channel = FIRST_CHANNEL + channels_used[lender]++;
    if (channel > MPI_GREATEST_TAG) job_fail("has too many streams that copy between ranks");
    job_need(table_put(&channels, pair, (void *)channel));
  }
  return (int)channel;
}

static device_place on_its_rank(device_place p, uint64_t row, uint64_t column) {
  return (device_place){number_of(p.device), p.address + row * p.pitch + column, p.pitch};
}

static bool can_send(const void *q) {
  return backlog_can_send(((const front_queue *)q)->number);
}

static cudaError_t pass_piece(front_queue *sender, front_queue *receiver, const device_copy *c) {
  int channel = channel_between(sender, receiver);
  piece in = {c->to, c->width, c->rows, sender->rank, channel};
  piece out = {c->from, c->width, c->rows, receiver->rank, channel};
  if (c->borrowed) TRY(progress_until(can_send, sender));
  front_count_piece(sender->rank, receiver->rank, c->width * c->rows);
  TRY(front_issue(receiver, (command){DO_RECEIVE, .piece = in}, NULL));
  return front_issue(sender, (command){DO_SEND, .piece = out}, NULL);
}

static cudaError_t pass_pieces(front_queue *sender, front_queue *receiver, const device_copy *c) {
  uint64_t columns_at_once = lesser(c->width, PIECE_BYTES);
  uint64_t rows_at_once = PIECE_BYTES / columns_at_once;
  for (uint64_t row = 0; row < c->rows; row += rows_at_once)
    for (uint64_t column = 0; column < c->width; column += columns_at_once)
      TRY(pass_piece(sender, receiver,
                     &(device_copy){on_its_rank(c->to, row, column),
                                    on_its_rank(c->from, row, column),
                                    lesser(columns_at_once, c->width - column),
                                    lesser(rows_at_once, c->rows - row),
                                    c->borrowed && c->from.device == HOST}));
  return cudaSuccess;
}

// The queue's own earlier work can have touched the far end only if that is on its rank.
static cudaError_t ready_far_end(front_queue *far, front_queue *q) {
  if (far->rank == q->rank) TRY(front_mark(q));
  return front_follow_ancestors(far, q);
}

static cudaError_t pull(front_queue *q, const device_copy *c) {
  front_queue *far;
  bool from_host = c->from.device == HOST;
  if (from_host && c->borrowed) {
    TRY(far_queue(q->device, HOST_SENDS_AT_ONCE, &far));
    return pass_pieces(far, q, c);
  }
  TRY(far_queue(from_host ? q->device : c->from.device, from_host ? HOST_SENDS : SENDS, &far));
  TRY(ready_far_end(far, q));
  TRY(pass_pieces(far, q, c));
  return front_note_ancestor(q, far);
}

static cudaError_t push(front_queue *q, const device_copy *c) {
  front_queue *far;
  bool to_host = c->to.device == HOST;
  TRY(far_queue(to_host ? q->device : c->to.device, to_host ? HOST_RECEIVES : RECEIVES, &far));
  TRY(ready_far_end(far, q));
  TRY(pass_pieces(q, far, c));
  return front_follow(q, far);
}

static bool is_within_one_back_end(const front_queue *q, const device_copy *c) {
  int to = c->to.device, from = c->from.device;
  if (rank_of(to) != q->rank || rank_of(from) != q->rank) return false;
  if (to != HOST && from != HOST) return homes[to].peers & set_of(number_of(from));
  return !c->borrowed || to == HOST || backlog_is_empty(q->number);
}

static cudaError_t copy(device_queue *queue, const device_copy *c) {
  LOCKED;
  front_queue *q = front_queue_of(queue);
  if (!c->width || !c->rows) return cudaSuccess;
  if (!is_within_one_back_end(q, c)) return c->to.device == q->device ? pull(q, c) : push(q, c);
  if (c->borrowed && c->from.device == HOST) TRY(front_submit(q));
  device_copy there = {on_its_rank(c->to, 0, 0), on_its_rank(c->from, 0, 0), c->width, c->rows,
                       c->borrowed};
  return front_issue(q, (command){DO_COPY, .copy = there}, NULL);
}

static cudaError_t fill(device_queue *queue, byte_rect addresses, uint8_t value) {
  LOCKED;
  return front_issue(front_queue_of(queue), (command){DO_FILL, .fill = {addresses, value}}, NULL);
}

void front_forget_copies(void) {
  memset(far_queues, 0, sizeof far_queues);
  memset(channels_used, 0, sizeof channels_used);
  table_clear(&channels, NULL);
}

void front_add_copies(device_backend *entries) {
  entries->copy = copy;
  entries->fill = fill;
}
