#include "runtime/device/mpi/launcher.h"
#include "tests/unit/check.h"

#include <stdlib.h>

TEST(every_gpu_is_shared_out_evenly) {
  for (int gpus = 1; gpus <= 16; gpus++)
    for (int ranks = 1; ranks <= 20; ranks++) {
      int users[16] = {0}, most = 0;
      for (int rank = 0; rank < ranks; rank++) {
        gpu_share s = launcher_share(&(launcher){.local_rank = rank, .local_size = ranks}, gpus);
        CHECK(s.count >= 1 && s.count >= gpus / ranks && s.count <= (gpus + ranks - 1) / ranks);
        CHECK(s.first >= 0 && s.first + s.count <= gpus);
        for (int gpu = s.first; gpu < s.first + s.count; gpu++) users[gpu]++;
        most = s.sharers;
      }
      CHECK(ranks > gpus || most == 1);
      for (int gpu = 0; gpu < gpus; gpu++) CHECK(users[gpu] >= 1 && users[gpu] <= most);
    }
}

static int slurm_tasks(const char *counts, const char *node) {
  setenv("SLURM_STEP_TASKS_PER_NODE", counts, true);
  setenv("SLURM_NODEID", node, true);
  return launcher_read().local_size;
}

TEST(slurm_says_how_many_tasks_a_node_has) {
  clearenv();
  setenv("SLURM_LOCALID", "1", true);
  CHECK_EQUAL(slurm_tasks("4", "0"), 4);
  CHECK_EQUAL(slurm_tasks("4(x3),2,3(x2)", "2"), 4);
  CHECK_EQUAL(slurm_tasks("4(x3),2,3(x2)", "3"), 2);
  CHECK_EQUAL(slurm_tasks("4(x3),2,3(x2)", "5"), 3);
  CHECK_EQUAL(slurm_tasks("4(x3),2,3(x2)", "6"), 1);
  CHECK_EQUAL(slurm_tasks("4(x", "0"), 1);
  CHECK_EQUAL(slurm_tasks("4(x3", "0"), 1);
  CHECK_EQUAL(slurm_tasks("99999999999999999999", "0"), 1);
  setenv("SLURM_GPUS_PER_TASK", "2", true);
  CHECK_EQUAL(slurm_tasks("4", "0"), 1);
}

TEST(a_batch_script_is_not_a_rank) {
  clearenv();
  setenv("SLURM_PROCID", "0", true);
  setenv("SLURM_NTASKS", "8", true);
  CHECK_EQUAL(launcher_read().kind, NO_LAUNCHER);
}

TEST(mpirun_inside_slurm_has_the_last_word) {
  clearenv();
  setenv("SLURM_PROCID", "0", true);
  setenv("SLURM_LOCALID", "0", true);
  setenv("SLURM_STEP_NUM_TASKS", "1", true);
  setenv("PMI_RANK", "5", true);
  setenv("PMI_SIZE", "8", true);
  setenv("MPI_LOCALRANKID", "1", true);
  setenv("MPI_LOCALNRANKS", "4", true);
  slurm_tasks("1", "0");
  launcher l = launcher_read();
  CHECK(l.kind == PMI_LAUNCHER && l.rank == 5 && l.size == 8);
  CHECK(l.local_rank == 1 && l.local_size == 4);
}
