// NVML, which knows every GPU, visible or not.
#include "tests/machines/machine.h"

#include <unistd.h>

enum { SUCCESS = 0, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };

int nvmlInitWithFlags(unsigned flags) {
  (void)flags;
  return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, played_gpu **gpu) {
  long index = strtol(bus_id + strlen("0000:"), NULL, 16);
  if (index >= all_count) return NOT_FOUND;
  *gpu = &all_gpus[index];
  return SUCCESS;
}

// Each process begins with its number.
int nvmlDeviceGetComputeRunningProcesses_v3(played_gpu *gpu, unsigned *count, unsigned *first) {
  LOCKED;
  unsigned room = *count, others = gpu->busy && !gpu->unseen;
  gpu->busy |= gpu->busy_later;
  *count = others + (gpu->contexts > 0);
  if (*count > room) return INSUFFICIENT_SIZE;
  if (*count) *first = others ? 1 : (unsigned)getpid();
  return SUCCESS;
}

int nvmlDeviceGetMemoryInfo(const played_gpu *gpu, unsigned long long total_free_used[3]) {
  total_free_used[0] = (uint64_t)gpu->memory * MIB;
  total_free_used[2] = (gpu->unseen ? 0 : (uint64_t)gpu->used * MIB) + gpu->allocated;
  total_free_used[1] = total_free_used[0] - total_free_used[2];
  return SUCCESS;
}

int nvmlDeviceGetTopologyCommonAncestor(const played_gpu *one, const played_gpu *other,
                                        int *level) {
  enum { ONE_SWITCH = 10, SYSTEM = 50 };
  *level = can_be_peers(one, other) ? ONE_SWITCH : SYSTEM;
  return SUCCESS;
}
