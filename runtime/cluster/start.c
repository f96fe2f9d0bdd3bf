// Joins the job before any of the program has run, and leaves it after all of the program has.
// Nothing refers to this file, so only programs have it, and not the tools that share the runtime.
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/cluster/job.h"
#include "runtime/cluster/progress.h"

#include <unistd.h>

static pid_t joiner;

static bool should_join(const launcher *l) {
  if (mpi_is_in_program()) {
    if (l->rank <= 0)
      notice("MGPU_CLUSTER is ignored: the program uses MPI itself, so every rank runs it");
    return false;
  }
  if (l->kind == NO_LAUNCHER)
    notice("MGPU_CLUSTER is ignored: the program was not started by mpirun, mpiexec or srun");
  return l->kind != NO_LAUNCHER && l->size != 1;
}

// Exported, so that of several copies of the runtime the one that gets the program's calls joins.
__attribute__((visibility("default"))) void mgpu_join_cluster(void) {
  const char *wanted = getenv("MGPU_CLUSTER");
  if (!wanted || !*wanted) return;
  if (!settings_read()) _exit(EXIT_FAILURE);
  unsetenv("MGPU_CLUSTER"); // the processes that the program starts are not ranks
  launcher l = launcher_read();
  if (!should_join(&l)) return;
  if (settings.kind == DEVICES_LANES) {
    notice("MGPU_DEVICES cannot ask for lanes in a cluster");
    _exit(EXIT_FAILURE);
  }
  job_join(&l);
  if (job.world.rank != 0) progress_run_agent();
  joiner = getpid();
  progress_start();
}

__attribute__((constructor(101))) static void join(void) {
  mgpu_join_cluster();
}

__attribute__((destructor(101))) static void leave(void) {
  if (joiner == getpid()) progress_stop();
}
