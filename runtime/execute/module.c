#include "runtime/execute/module.h"

#include "runtime/base/table.h"
#include "runtime/device/cpu/interpreter/interpreter.h"
#include "runtime/execute/record.h"
#include "runtime/ptx/fatbin.h"

struct variable {
  module *module;
  const void *symbol, *for_cuda; // NULL if the program did not register it
  uint64_t size;
  void *managed;
  allocation *allocation;
  uint64_t addresses[MAX_DEVICES];
  char name[];
};

static LIST(module *) modules;
static table variables_by_symbol;

module *module_register(const void *fatbin_wrapper) {
  module *m = calloc(1, sizeof *m);
  if (!m || !LIST_ADD(modules, m)) {
    free(m);
    return NULL;
  }
  m->wrapper = fatbin_wrapper;
  return m;
}

// Its record stays, for the report. Its variables' memory is about to be anyone's.
void module_unregister(module *m) {
  m->gone = true;
  LIST_EACH (each, m->variables) {
    variable *v = *each;
    if (v->allocation) allocation_free(v->allocation);
    v->allocation = NULL;
    if (table_get(&variables_by_symbol, (uintptr_t)v->symbol) == v)
      table_take(&variables_by_symbol, (uintptr_t)v->symbol);
  }
}

module_ptx *module_read(module *m, int architecture) {
  module_ptx *ptx = architecture == PTX_ANY_ARCHITECTURE ? &m->newest : &m->running;
  if (!ptx->tried && !m->gone)
    ptx->program = ptx_from_fatbin(m->wrapper, architecture, &ptx->error);
  ptx->tried = true;
  return ptx;
}

bool modules_have_code_for(int architecture) {
  LIST_EACH (m, modules) {
    if (!(*m)->gone && !fatbin_runs_on((*m)->wrapper, architecture)) return false;
  }
  return true;
}

static variable *named(const module *m, const char *name) {
  LIST_EACH (v, m->variables) {
    if (strcmp((*v)->name, name) == 0) return *v;
  }
  return NULL;
}

static variable *add_variable(module *m, const char *name, uint64_t size) {
  variable *v = calloc(1, sizeof *v + strlen(name) + 1);
  if (!v || !LIST_ADD(m->variables, v)) {
    free(v);
    return NULL;
  }
  v->module = m;
  v->size = size;
  memcpy(v->name, name, strlen(name) + 1);
  return v;
}

bool variable_register(module *m, const void *symbol, const void *for_cuda, const char *name,
                       uint64_t size) {
  variable *v = add_variable(m, name, size);
  if (v) v->symbol = symbol, v->for_cuda = for_cuda;
  return v && table_put(&variables_by_symbol, (uintptr_t)symbol, v);
}

static cudaError_t place_for_interpreter(module *m, const char *name, void *storage) {
  ptx_program *program = module_read(m, PTX_ANY_ARCHITECTURE)->program;
  size_t count = program ? ptx_variable_count(program) : 0, index = 0;
  while (index < count && strcmp(ptx_variable_at(program, index).name, name) != 0) index++;
  if (index == count) return cudaSuccess; // no kernel uses it
  if (!m->managed) m->managed = calloc(count, sizeof *m->managed);
  interpreter_module *initial = m->managed ? interpreter_load(program, NULL) : NULL;
  TRY(allocated(initial));
  memcpy(storage, interpreter_variable(initial, index), ptx_variable_at(program, index).size);
  interpreter_unload(initial);
  m->managed[index] = storage;
  return cudaSuccess;
}

cudaError_t variable_place_managed(module *m, const char *name, void *storage) {
  variable *v = named(m, name) ? named(m, name) : add_variable(m, name, 0);
  TRY(allocated(v));
  v->managed = storage;
  return backend->interprets ? place_for_interpreter(m, name, storage) : cudaSuccess;
}

cudaError_t module_on(module *m, int device, device_module **out) {
  if (!m->loaded[device]) {
    device_code code = {.managed = m->managed, .wrapper = m->wrapper};
    if (backend->interprets) code.program = module_read(m, PTX_ANY_ARCHITECTURE)->program;
    TRY(backend->load(device, &code, &m->loaded[device]));
  }
  *out = m->loaded[device];
  return cudaSuccess;
}

static cudaError_t address_on(variable *v, int device, uint64_t *address) {
  if (!v->addresses[device]) {
    device_module *loaded;
    TRY(module_on(v->module, device, &loaded));
    TRY(backend->variable(loaded, v->name, v->for_cuda, &v->addresses[device]));
  }
  *address = v->addresses[device];
  return cudaSuccess;
}

static cudaError_t locate(const allocation *a, int device, uint64_t *address) {
  return address_on(a->owner, device, address);
}

static cudaError_t track(variable *v, allocation **out) {
  if (v->managed) {
    *out = allocation_at((uintptr_t)v->managed);
    return *out && (*out)->base == (uintptr_t)v->managed ? cudaSuccess : cudaErrorInvalidSymbol;
  }
  if (!v->allocation) {
    uint64_t address;
    TRY(address_on(v, 0, &address));
    TRY(allocation_adopt(devices.are_lanes ? SHARED : VARIABLE, address, v->size, &v->allocation));
    v->allocation->owner = v;
    v->allocation->locate = locate;
    record_variable(v->module, v->name, v->allocation);
  }
  *out = v->allocation;
  return cudaSuccess;
}

cudaError_t variable_find(const void *symbol, allocation **out) {
  variable *v = table_get(&variables_by_symbol, (uintptr_t)symbol);
  return v ? track(v, out) : cudaErrorInvalidSymbol;
}

cudaError_t module_allocation(module *m, const ptx_program *program, size_t index,
                              allocation **out) {
  if (!m->numbered) m->numbered = calloc(ptx_variable_count(program), sizeof *m->numbered);
  TRY(allocated(m->numbered));
  ptx_variable_info info = ptx_variable_at(program, index);
  if (!m->numbered[index]) m->numbered[index] = named(m, info.name);
  if (!m->numbered[index]) m->numbered[index] = add_variable(m, info.name, info.size);
  TRY(allocated(m->numbered[index]));
  if (info.managed && !m->numbered[index]->managed) return cudaErrorInvalidSymbol;
  return track(m->numbered[index], out);
}

static void close_module(module *m) {
  LIST_EACH (v, m->variables) {
    (*v)->managed = NULL;
    memset((*v)->addresses, 0, sizeof(*v)->addresses);
  }
  for (int device = 0; device < devices.count; device++)
    if (m->loaded[device]) backend->unload(m->loaded[device]);
  memset(m->loaded, 0, sizeof m->loaded);
  free(m->managed);
  m->managed = NULL;
}

void module_unload(module *m) {
  close_module(m);
  if (m->newest.program) ptx_free(m->newest.program);
  if (m->running.program) ptx_free(m->running.program);
  m->newest.program = m->running.program = NULL;
}

void modules_close(void) {
  LIST_EACH (m, modules) {
    LIST_EACH (v, (*m)->variables) (*v)->allocation = NULL;
    close_module(*m);
  }
}
