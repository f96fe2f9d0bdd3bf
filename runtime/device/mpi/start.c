// Joins the job before any of the program has run, and leaves it after all of the program has.
// Nothing refers to this file, so only programs have it, and not the tools that share the runtime.
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/progress.h"

#include <dlfcn.h>
#include <unistd.h>

static pid_t joiner;
static int holders;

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

// A job cannot be joined twice, so the shared object that has joined one is never unloaded.
static void stay_loaded(void) {
  Dl_info own;
  if (dladdr(&joiner, &own))
    dlmopen(LM_ID_BASE, own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

static void join(void) {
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
  stay_loaded();
  job_join(&l);
  if (job.world.rank != 0) progress_run_agent();
  joiner = getpid();
  progress_start();
}

// Each shared object that is linked with the runtime has a copy of it, but the loader binds these
// two to the copy that gets the program's calls. The job lasts until the last of those objects has
// run its destructors.
__attribute__((visibility("default"))) bool mgpu_hold_cluster(const void *holder) {
  static bool tried;
  if (!tried) join();
  tried = true;
  bool holds = joiner && mpi_outlasts(holder);
  holders += holds;
  return holds;
}

__attribute__((visibility("default"))) void mgpu_release_cluster(void) {
  if (--holders == 0 && joiner == getpid()) progress_stop();
}

static bool this_copy_holds;

__attribute__((constructor(101))) static void hold(void) {
  this_copy_holds = mgpu_hold_cluster(&this_copy_holds);
}

__attribute__((destructor(101))) static void release(void) {
  if (this_copy_holds) mgpu_release_cluster();
}
