#include "runtime/device/cuda/nvml.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

// As in nvml.h, which is a package of its own.
enum { SUCCESS = 0, INSUFFICIENT_SIZE = 7, TOPOLOGY_SYSTEM = 50 };

typedef struct {
  unsigned pid;
  unsigned long long used;
  unsigned gpu_instance, compute_instance;
} process;

typedef struct {
  unsigned long long total, free, used;
} memory;

static struct {
  int (*find)(const char *bus_id, void **gpu);
  int (*processes)(void *gpu, unsigned *count, process *out);
  int (*memory)(void *gpu, memory *out);
  int (*ancestor)(void *one, void *other, int *level);
} nvml;

static void load(void) {
  void *library = dlmopen(LM_ID_BASE, "libnvidia-ml.so.1", RTLD_LAZY); // dlopen is wrapped
  int (*start)(unsigned) = library ? dlsym(library, "nvmlInitWithFlags") : NULL;
  enum { NO_ATTACH = 2 }; // to a GPU before it is asked about
  if (!start || start(NO_ATTACH) != SUCCESS) return;
  nvml.processes = dlsym(library, "nvmlDeviceGetComputeRunningProcesses_v3");
  nvml.memory = dlsym(library, "nvmlDeviceGetMemoryInfo");
  nvml.ancestor = dlsym(library, "nvmlDeviceGetTopologyCommonAncestor");
  if (nvml.processes && nvml.memory && nvml.ancestor)
    nvml.find = dlsym(library, "nvmlDeviceGetHandleByPciBusId_v2");
}

// Its numbers are not CUDA's.
static void *handle_of(CUdevice gpu) {
  static pthread_once_t loaded = PTHREAD_ONCE_INIT;
  char bus_id[32];
  void *handle;
  pthread_once(&loaded, load);
  return nvml.find && driver.cuDeviceGetPCIBusId(bus_id, sizeof bus_id, gpu) == CUDA_SUCCESS &&
                 nvml.find(bus_id, &handle) == SUCCESS
             ? handle
             : NULL;
}

bool nvml_is_busy(CUdevice gpu) {
  void *handle = handle_of(gpu);
  process only;
  unsigned count = 1;
  int status = handle ? nvml.processes(handle, &count, &only) : -1;
  return status == INSUFFICIENT_SIZE ||
         (status == SUCCESS && count && only.pid != (unsigned)getpid());
}

uint64_t nvml_used_bytes(CUdevice gpu) {
  void *handle = handle_of(gpu);
  memory found;
  return handle && nvml.memory(handle, &found) == SUCCESS ? found.used : 0;
}

int nvml_distance(CUdevice one, CUdevice other) {
  void *first = handle_of(one), *second = handle_of(other);
  int level;
  return first && second && nvml.ancestor(first, second, &level) == SUCCESS ? level
                                                                            : TOPOLOGY_SYSTEM;
}
