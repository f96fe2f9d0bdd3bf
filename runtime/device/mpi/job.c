#include "runtime/device/mpi/job.h"

#include "runtime/base/notice.h"
#include "runtime/device/mpi/command.h"
#include "runtime/device/mpi/watcher.h"

#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

job_state job;

// MPI_Abort can outrun the launcher's forwarding of stderr.
static _Noreturn void abort_after_message(void) {
  enum { MICROSECONDS_TO_FORWARD = 100000 };
  watcher_dismiss();
  usleep(MICROSECONDS_TO_FORWARD);
  mpi_abort();
}

void job_fail(const char *format, ...) {
  char text[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  notice("rank %d on %s %s", job.world.rank, job.self.host, text);
  abort_after_message();
}

void job_need(bool allocated) {
  if (!allocated) job_fail("is out of host memory");
}

void *job_allocate(size_t size) {
  void *memory = calloc(1, size);
  job_need(memory);
  return memory;
}

static uint64_t hash_file(uint64_t hash, const char *path) {
  static uint64_t words[8192];
  FILE *file = fopen(path, "rb");
  if (!file) return hash;
  for (size_t size; (size = fread(words, 1, sizeof words, file));)
    for (size_t i = 0; i * sizeof *words < size; i++) {
      hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15;
      hash ^= hash >> 32;
    }
  fclose(file);
  return hash;
}

// The program, and the shared library that holds the runtime if the program does not.
static uint64_t hash_program(void) {
  Dl_info info;
  struct link_map *holder;
  uint64_t hash = hash_file(1, "/proc/self/exe");
  if (dladdr1(&job, &info, (void **)&holder, RTLD_DL_LINKMAP) && *holder->l_name)
    hash = hash_file(hash, holder->l_name);
  return hash;
}

static void complete(mpi_request request) {
  enum { MICROSECONDS_BETWEEN_POLLS = 200 };
  while (!mpi_has_ended(&request)) usleep(MICROSECONDS_BETWEEN_POLLS);
}

static void gather_identities(void) {
  job.ranks = job_allocate((size_t)job.world.size * sizeof *job.ranks);
  job.ranks[0] = job.self;
  for (int rank = 1; rank < job.world.size; rank++) {
    rank_identity *other = &job.ranks[rank];
    complete(mpi_receive(other, sizeof *other, rank, IDENTITY_TAG));
    if (other->program == job.self.program) continue;
    notice(
        "rank %d on %.63s runs a different binary from rank 0's, and all ranks must run the same",
        rank, other->host);
    abort_after_message();
  }
}

static _Noreturn void give_up(void) {
  watcher_dismiss();
  _exit(EXIT_FAILURE);
}

void job_join(const launcher *l) {
  gethostname(job.self.host, sizeof job.self.host - 1);
  job.self.program = hash_program();
  // Open MPI's launcher names a rank that dies, and the others do not.
  if (l->kind != OPEN_MPI_LAUNCHER && l->rank >= 0) watcher_start(l->rank, job.self.host);
  if (!mpi_start(l, &job.world)) give_up();
  if (job.world.size == 1) {
    notice("the MPI library does not see the launcher's other ranks: give the path of the "
           "launcher's own in MGPU_MPI_LIBRARY");
    give_up();
  }
  if (job.world.rank == 0)
    gather_identities();
  else
    complete(mpi_send(&job.self, sizeof job.self, 0, IDENTITY_TAG));
  job.joined = true;
}

void job_leave(void) {
  job.joined = false;
  watcher_dismiss();
  mpi_stop();
}
