// What the files of the cpu back end share.
//
// It is strict, so that a fault in the runtime shows without a GPU: it refuses another device's
// queue, event, function or memory, and a kernel may touch only what its bounds allow, through a
// texture too.
#pragma once
#include "runtime/device/cpu/interpreter/interpreter.h"
#include "runtime/device/device.h"
#include "runtime/device/stand_ins.h"

// What runs kernels in the interpreter's place, with no bounds. `prepare` adds to a kernel's list
// of compiled forms, and gives the one for this launch, or NULL if it is to be interpreted.
typedef struct cpu_compiled cpu_compiled;
typedef struct {
  const cpu_compiled *(*prepare)(cpu_compiled **list, const interpreter_module *module,
                                 const interpreter_launch *launch);
  interpreter_result (*run)(int device, const cpu_compiled *compiled, interpreter_module *module,
                            const interpreter_launch *launch);
  void (*release)(cpu_compiled *list);
} cpu_engine;

cudaError_t cpu_open(int count, const cpu_engine *engine); // or NULL
// What CPU devices have interpreted so far, and the processor time that it took.
void cpu_totals(uint64_t *instructions, double *seconds);

int cpu_queue_device(const device_queue *queue);

// Has a worker call `run` in its turn, unless an earlier task has faulted, and then `release`. A
// task's failure is a fault. If this call fails, it has called `release`.
cudaError_t cpu_enqueue(device_queue *queue, cudaError_t (*run)(void *data),
                        void (*release)(void *data), void *data);

// From a task that may be waiting for another: lets those of its device's other queues run a while.
void cpu_stand_aside(void);

// Says what the runtime did that a real device would refuse, and returns an error.
cudaError_t cpu_refuse(const char *what);

// False if the device has no texture with that handle, or its array has been freed. Workers call
// it, without the runtime's lock.
bool cpu_texture(int device, uint64_t handle, interpreter_texture *out);

// Each file fills in its own entries.
void cpu_add_memory(device_backend *entries);
void cpu_add_queues(device_backend *entries);
void cpu_add_code(device_backend *entries, const cpu_engine *chosen);
extern const device_textures cpu_textures;
extern const device_audit cpu_audit;
extern const cuda_stand_ins cpu_stand_ins;

// They describe themselves as an sm_90 GPU does.
void cpu_properties(struct cudaDeviceProp *out);
cudaError_t cpu_attribute(int *out, enum cudaDeviceAttr attribute, int ordinal);
void cpu_reset_limits(void);
