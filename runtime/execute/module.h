// A registered fat binary: its PTX, its variables, and its copy on each device.
#pragma once
#include "runtime/execute/registry.h"

typedef struct variable variable;

typedef struct {
  bool tried;
  ptx_program *program;
  ptx_error error;
} module_ptx;

struct module {
  const void *wrapper;
  bool gone;
  module_ptx newest, running; // of any architecture, and of the one that the GPUs run
  LIST(variable *) variables;
  variable **numbered; // as the running PTX numbers them, filled in on demand
  void **managed;
  device_module *loaded[MAX_DEVICES];
};

module_ptx *module_read(module *m, int architecture);
cudaError_t module_on(module *m, int device, device_module **out);

// The variable with that number in `program`, the module's running PTX. cudaErrorInvalidSymbol if
// only kernels can reach it.
cudaError_t module_allocation(module *m, const ptx_program *program, size_t index,
                              allocation **out);

void module_unload(module *m); // for good, once its kernels are
void modules_close(void);
