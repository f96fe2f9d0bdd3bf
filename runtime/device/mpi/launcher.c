#include "runtime/device/mpi/launcher.h"

#include <ctype.h>
#include <stdlib.h>

enum { GREATEST_NUMBER = 1 << 24 };

static int read_number(const char **text) {
  if (!*text || !isdigit((unsigned char)**text)) return -1;
  char *end;
  long number = strtol(*text, &end, 10);
  *text = end;
  return number <= GREATEST_NUMBER ? (int)number : -1;
}

static int number_in(const char *variable) {
  const char *text = getenv(variable);
  int number = read_number(&text);
  return text && !*text ? number : -1;
}

static int first_number_in(const char *const *variables) {
  for (; *variables; variables++)
    if (number_in(*variables) >= 0) return number_in(*variables);
  return -1;
}

// counts: TASKS ["(x" NODES ")"] ("," counts)?
static int slurm_tasks_here(void) {
  const char *text = getenv("SLURM_STEP_TASKS_PER_NODE");
  for (int node = number_in("SLURM_NODEID"); node >= 0; text++) {
    int tasks = read_number(&text), nodes = 1;
    if (tasks < 0) return -1;
    if (text[0] == '(' && text[1] == 'x') {
      text += 2;
      if ((nodes = read_number(&text)) < 0 || *text++ != ')') return -1;
    }
    if ((node -= nodes) < 0) return tasks;
    if (*text != ',') return -1;
  }
  return -1;
}

static bool take_local_place(launcher *l, const char *rank_variable, int size) {
  int rank = number_in(rank_variable);
  if (rank < 0 || rank >= size) return false;
  l->local_rank_variable = rank_variable;
  l->local_rank = rank;
  l->local_size = size;
  return true;
}

static void read_local_place(launcher *l) {
  static const char *const names[][2] = {
      {"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"},
      {"MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
      {"MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"},
      {"PALS_LOCAL_RANKID", "PALS_LOCAL_SIZE"}};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (take_local_place(l, names[i][0], number_in(names[i][1]))) return;
  // With these, Slurm has shared the GPUs out already.
  if (!getenv("SLURM_GPUS_PER_TASK") && !getenv("SLURM_GPU_BIND") && !getenv("SLURM_TRES_BIND"))
    take_local_place(l, "SLURM_LOCALID", slurm_tasks_here());
}

launcher launcher_read(void) {
  static const char *const ranks[] = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK",    "PMI_RANK",
                                      "PALS_RANKID",          "SLURM_PROCID", NULL};
  static const char *const sizes[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS",
                                      NULL};
  launcher l = {NO_LAUNCHER, first_number_in(ranks), first_number_in(sizes), 0, 1, NULL};
  if (getenv("OMPI_COMM_WORLD_RANK"))
    l.kind = OPEN_MPI_LAUNCHER;
  else if (getenv("PMIX_RANK"))
    l.kind = PMIX_LAUNCHER;
  else if (getenv("PMI_RANK") || getenv("PALS_RANKID") || l.size > 0)
    l.kind = PMI_LAUNCHER;
  read_local_place(&l);
  return l;
}

gpu_share launcher_share(const launcher *l, int gpu_count) {
  int first = (int)((long long)l->local_rank * gpu_count / l->local_size);
  int end = (int)((long long)(l->local_rank + 1) * gpu_count / l->local_size);
  return (gpu_share){first, end > first ? end - first : 1,
                     (l->local_size + gpu_count - 1) / gpu_count};
}
