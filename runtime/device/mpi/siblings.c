#include "runtime/device/mpi/siblings.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char visible[] = "CUDA_VISIBLE_DEVICES";

// Each launcher names its job in some of these.
static const char *const job_names[] = {"PMIX_NAMESPACE", "SLURM_JOB_ID", "SLURM_STEP_ID",
                                        "PALS_APID", "MPI_LOCALNRANKS"};

// Of the environment that a process started with. The caller frees it; NULL if it is not set.
static char *value_in(const char *process, const char *name) {
  char path[64], *entry = NULL;
  size_t room = 0, length = strlen(name);
  bool is_found = false;
  snprintf(path, sizeof path, "%s/environ", process);
  FILE *file = fopen(path, "re");
  while (file && !is_found && getdelim(&entry, &room, '\0', file) > 0)
    is_found = !strncmp(entry, name, length) && entry[length] == '=';
  if (file) fclose(file);
  if (is_found) return memmove(entry, entry + length + 1, strlen(entry + length));
  free(entry);
  return NULL;
}

static bool agrees_on(const char *process, const char *name) {
  char *theirs = value_in(process, name);
  const char *ours = getenv(name);
  bool agrees = ours && theirs ? !strcmp(ours, theirs) : !ours && !theirs;
  free(theirs);
  return agrees;
}

static bool runs_this_program(const char *process) {
  char path[64];
  struct stat ours, theirs;
  snprintf(path, sizeof path, "%s/exe", process);
  return !stat("/proc/self/exe", &ours) && !stat(path, &theirs) && ours.st_dev == theirs.st_dev &&
         ours.st_ino == theirs.st_ino;
}

// -1 unless it is a rank of this job.
static int local_rank_of(const char *process, const launcher *l) {
  if (!runs_this_program(process)) return -1;
  for (size_t i = 0; i < sizeof job_names / sizeof *job_names; i++)
    if (!agrees_on(process, job_names[i])) return -1;
  char *text = value_in(process, l->local_rank_variable);
  long rank = text ? strtol(text, NULL, 10) : -1;
  free(text);
  return rank < l->local_size ? (int)rank : -1;
}

// Until some rank is seen to differ, one that has not started yet counts as the same.
void siblings_narrow(launcher *l) {
  glob_t processes = {0};
  bool *is_same = calloc((size_t)l->local_size, sizeof *is_same);
  bool any_differs = !agrees_on("/proc/self", visible);
  if (is_same && !any_differs && getenv(visible))
    glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes);
  for (size_t i = 0; is_same && i < processes.gl_pathc; i++) {
    int rank = local_rank_of(processes.gl_pathv[i], l);
    if (rank >= 0) any_differs |= !(is_same[rank] = agrees_on(processes.gl_pathv[i], visible));
  }
  if (is_same && any_differs) {
    int before = 0, others = 0;
    for (int rank = 0; rank < l->local_size; rank++) {
      others += is_same[rank] && rank != l->local_rank;
      before += is_same[rank] && rank < l->local_rank;
    }
    l->local_rank = before;
    l->local_size = others + 1;
  }
  globfree(&processes);
  free(is_same);
}
