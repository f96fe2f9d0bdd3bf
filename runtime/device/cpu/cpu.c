// The cpu back end: devices that interpret PTX.
#include "runtime/device/cpu/cpu.h"

#include "runtime/base/notice.h"

#define MEMORY (16 * GIB) // of each device

cudaError_t cpu_refuse(const char *what) {
  notice("internal error: %s", what);
  return cudaErrorUnknown;
}

static cudaError_t enter(int device) {
  (void)device;
  return cudaSuccess;
}

static cudaError_t native_stream(device_queue *queue, int64_t *out) {
  *out = (int64_t)queue;
  return cudaSuccess;
}

static void leave(void) {}

cudaError_t cpu_open(int count, const cpu_engine *engine) {
  static device_backend entries = {.textures = &cpu_textures,
                                   .audit = &cpu_audit,
                                   .interprets = true,
                                   .enter = enter,
                                   .native_stream = native_stream,
                                   .settle = enter,
                                   .leave = leave};
  entries.set_limit = cpu_stand_ins.cudaDeviceSetLimit; // the interpreter needs none
  cpu_add_memory(&entries);
  cpu_add_queues(&entries);
  cpu_add_code(&entries, engine);
  cpu_reset_limits();
  backend = &entries;
  stand_ins = &cpu_stand_ins;
  devices = (machine){
      .count = count,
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
