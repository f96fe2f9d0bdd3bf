// The cpu back end: devices that interpret PTX.
#include "runtime/device/cpu.h"

#include "runtime/base/notice.h"

#define MEMORY (16 * GIB) // of each device

cudaError_t cpu_refuse(const char *what) {
  notice("internal error: %s", what);
  return cudaErrorUnknown;
}

// The interpreter's stack and heap grow as they are needed.
static cudaError_t set_limit(enum cudaLimit limit, size_t value) {
  (void)limit, (void)value;
  return cudaSuccess;
}

static void leave(void) {}

cudaError_t cpu_open(int count) {
  static device_backend backend = {
      .set_limit = set_limit, .textures = &cpu_textures, .leave = leave};
  cpu_add_memory(&backend);
  cpu_add_queues(&backend);
  cpu_add_code(&backend);
  devices = (device_set){
      .backend = &backend,
      .count = count,
      .strict = true,
      .multiprocessors = INTERPRETER_MULTIPROCESSORS,
      .first_memory = MEMORY,
      .speeds = {.instructions_per_second = 5e8,
                 .memory_bytes_per_second = 5e9,
                 .link_bytes_per_second = 5e9,
                 .seconds_per_call = 5e-6,
                 .calls_per_copy = 1},
  };
  for (int device = 0; device < count; device++) devices.capacity[device] = MEMORY;
  return cudaSuccess;
}
