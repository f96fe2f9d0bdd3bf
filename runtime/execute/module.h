// A registered fat binary: its PTX, its variables, and its copy on each device.
#pragma once
#include "runtime/memory/allocation.h"

typedef struct variable variable;

typedef struct {
  bool tried;
  ptx_program *program;
  ptx_error error;
} module_ptx;

typedef struct {
  const void *wrapper;
  bool gone;
  module_ptx newest, running; // of any architecture, and of the one that the GPUs run
  LIST(variable *) variables;
  variable **numbered; // as the running PTX numbers them, filled in on demand
  void **managed;
  device_module *loaded[MAX_DEVICES];
} module;

module_ptx *module_read(module *m, int architecture);
cudaError_t module_on(module *m, int device, device_module **out);

// The variable with that number in `program`, the module's running PTX. cudaErrorInvalidSymbol if
// only kernels can reach it.
cudaError_t module_allocation(module *m, const ptx_program *program, size_t index,
                              allocation **out);

bool modules_have_code_for(int architecture); // all of them

void module_unload(module *m); // for good, once its kernels are
void modules_close(void);

// Registering needs no device and reads no PTX. It gives NULL, or false, for want of memory.
module *module_register(const void *fatbin_wrapper);
void module_unregister(module *m); // its code is about to be unloaded
bool variable_register(module *m, const void *symbol, const void *for_cuda, const char *name,
                       uint64_t size);
// `storage` is where the host and all devices find it, and has been adopted as ON_HOST. On CPU
// devices, this must come before the module's first use, and it writes the initial value there.
cudaError_t variable_place_managed(module *m, const char *name, void *storage);

// cudaErrorInvalidSymbol for one that was not registered.
cudaError_t variable_find(const void *symbol, allocation **out);
