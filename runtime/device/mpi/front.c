// Learns what each rank lends, and numbers the devices so that those of one machine are neighbours.
#include "runtime/device/mpi/front.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/mpi/cluster.h"
#include "runtime/device/mpi/front_queue.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/local.h"
#include "runtime/device/mpi/mail.h"

#include <inttypes.h>

typedef struct {
  int devices;
  message_count sent, received;
} rank_totals;

device_home homes[MAX_DEVICES];
lender_list lenders;

static rank_totals *totals; // by rank
static bool reopening;      // after a reset, when what was left out has been said already

cudaError_t front_ask_all(command c) {
  cudaError_t status = cudaSuccess;
  for (int i = lenders.count; i-- > 0;) ask_begin(lenders.ranks[i], c, NULL);
  for (int i = 0; i < lenders.count; i++) {
    cudaError_t result = ask_end(lenders.ranks[i], NULL).status;
    if (status == cudaSuccess) status = result;
  }
  return status;
}

// Footprints come from the PTX of one architecture, so every device must run the same code.
static bool can_join(int rank, cudaError_t status, const offer *o, const offer *first) {
  char why[80];
  if (status != cudaSuccess)
    snprintf(why, sizeof why, "its devices could not be opened");
  else if (!o->count)
    snprintf(why, sizeof why, "it has no GPU that can be used");
  else if (o->architecture == first->architecture)
    return true;
  else if (o->architecture && first->architecture)
    snprintf(why, sizeof why, "its GPUs are sm_%d, and rank 0's are sm_%d", o->architecture,
             first->architecture);
  else
    snprintf(why, sizeof why, "only one of it and rank 0 has CPU devices");
  if (!reopening || totals[rank].devices)
    notice("rank %d on %s is left out: %s", rank, job.ranks[rank].host, why);
  return false;
}

static void add_devices(int rank, const offer *o) {
  int count = totals[rank].devices = (int)lesser(o->count, MAX_DEVICES - devices.count);
  if (!count) return;
  for (int number = 0; number < count; number++, devices.count++) {
    homes[devices.count] = (device_home){rank, number, o->peers[number]};
    devices.capacity[devices.count] = o->capacity[number];
    devices.node[devices.count] = lenders.count;
    devices.architectures[devices.count] = o->architecture;
  }
  lenders.ranks[lenders.count++] = rank;
}

// Returns how many devices the agent offered that could run the program.
static int hear_agent(int rank, const offer *first) {
  offer o = {0};
  cudaError_t status = ask_end(rank, &o).status;
  bool joins = can_join(rank, status, &o, first);
  totals[rank].devices = 0;
  if (joins) add_devices(rank, &o);
  if (!totals[rank].devices) ask(rank, (command){.kind = ASK_CLOSE}, NULL);
  return joins ? o.count : 0;
}

// Hears the agents that share a host with `leader`, which is the first rank there.
static int hear_host(int leader, bool *heard, const offer *first) {
  int offered = 0;
  for (int rank = leader; rank < job.world.size; rank++)
    if (!heard[rank] && strcmp(job.ranks[rank].host, job.ranks[leader].host) == 0) {
      offered += hear_agent(rank, first);
      heard[rank] = true;
    }
  return offered;
}

static void gather_devices(const offer *first) {
  int size = job.world.size, offered = first->count;
  bool *heard = job_allocate((size_t)size * sizeof *heard);
  for (int rank = 1; rank < size; rank++)
    ask_begin(rank, (command){ASK_OPEN, .payload_bytes = sizeof *first}, first);
  devices.count = lenders.count = 0;
  add_devices(0, first);
  heard[0] = true;
  for (int leader = 0; leader < size; leader++)
    if (leader == 0 || !heard[leader]) offered += hear_host(leader, heard, first);
  if (offered > devices.count && !reopening)
    notice("the ranks have %d devices, but a program can use only %d, so the rest stay idle",
           offered, MAX_DEVICES);
  free(heard);
}

static void close_all(void) {
  LOCKED;
  front_finish_queues(HOST);
  front_ask_all((command){.kind = ASK_CLOSE});
  front_forget_copies();
  front_forget_queues();
}

// Assumed, not measured: a network of 100 Gbit/s, and for CPU devices, ranks that sleep.
static void add_network_speeds(device_speeds *speeds) {
  speeds->network_bytes_per_second = !has_cuda() ? 1e9 : 10e9;
  speeds->network_latency = !has_cuda() ? 200e-6 : 30e-6;
}

bool cluster_is_joined(void) {
  return job.joined;
}

cudaError_t cluster_open(void) {
  static device_backend entries = {
      .textures = &front_textures, .leave = progress_leave, .close = close_all};
  LOCKED;
  offer first;
  TRY(local_open_first(&first));
  if (!totals) totals = job_allocate((size_t)job.world.size * sizeof *totals);
  gather_devices(&first);
  if (!reopening) progress_expect_exit();
  reopening = true;
  add_network_speeds(&devices.speeds);
  devices.take_turns = false;
  if (devices.managed == PAGES_ARE_PLACED) devices.managed = PAGES_THRASH;
  front_add_memory(&entries);
  front_add_queues(&entries);
  front_add_copies(&entries);
  front_add_code(&entries);
  entries.audit = local->audit;
  entries.interprets = local->interprets;
  entries.enter = local->enter;
  entries.settle = local->settle;
  backend = &entries;
  return cudaSuccess;
}

void front_count_piece(int from_rank, int to_rank, uint64_t bytes) {
  if (from_rank == to_rank) return;
  totals[from_rank].sent.bytes += bytes;
  totals[from_rank].sent.messages++;
  totals[to_rank].received.bytes += bytes;
  totals[to_rank].received.messages++;
}

static void write_count(FILE *out, const char *name, message_count count) {
  fprintf(out, ", \"%s\": {\"bytes\": %" PRIu64 ", \"messages\": %" PRIu64 "}", name, count.bytes,
          count.messages);
}

void cluster_write_report(FILE *out) {
  if (!totals) return;
  LOCKED;
  fputs(",\n \"ranks\": [", out);
  for (int rank = 0; rank < job.world.size; rank++) {
    fprintf(out, "%s\n  {\"devices\": %d", rank ? "," : "", totals[rank].devices);
    write_count(out, "sent", totals[rank].sent);
    write_count(out, "received", totals[rank].received);
    write_count(out, "commands", mail_sent_to(rank));
    fprintf(out, ", \"round_trips\": %" PRIu64 "}", rank ? questions_asked(rank) : 0);
  }
  fputc(']', out);
}
