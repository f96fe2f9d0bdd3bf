#include "runtime/api/modules.h"

#include "runtime/api/exports.h"
#include "runtime/api/lifetime.h"
#include "runtime/api/wrap.h"
#include "runtime/base/process.h"
#include "runtime/execute/launch.h"

void **__real___cudaRegisterFatBinary(void *wrapper);
void __real___cudaUnregisterFatBinary(void **handle);
char __real___cudaInitModule(void **handle);
void __real___cudaRegisterFunction(void **handle, const char *symbol, char *device_symbol,
                                   const char *name, int thread_limit, uint3 *thread, uint3 *block,
                                   dim3 *block_size, dim3 *grid_size, int *warp);
void __real___cudaRegisterVar(void **handle, char *symbol, char *device_symbol, const char *name,
                              int external, size_t size, int constant, int global);
void __real___cudaRegisterManagedVar(void **handle, void **slot, char *device_symbol,
                                     const char *name, int external, size_t size, int constant,
                                     int global);

typedef struct {
  void **handle;
  void **slot; // the program reads the variable's address from here
  const char *name;
  uint64_t size;
  void *own_storage; // on CPU devices; never freed, as the program may hold its address
  allocation *memory;
} managed_variable;

static table modules; // by CUDA's handle
static LIST(managed_variable) managed;
static bool some_unplaced;
static bool some_lost; // for want of memory, so that no launch can be trusted

static module *module_of(void **handle) {
  return table_get(&modules, (uintptr_t)handle);
}

EXPORTED void **__wrap___cudaRegisterFatBinary(void *wrapper) {
  void **handle = __real___cudaRegisterFatBinary(wrapper);
  call_lock();
  module *m = module_register(wrapper);
  some_lost |= !m || !table_put(&modules, (uintptr_t)handle, m);
  call_unlock();
  return handle;
}

static void forget_module(void **handle) {
  module *m = table_take(&modules, (uintptr_t)handle);
  if (m && lifetime_goes_on()) launch_unload(m);
  if (m) module_unregister(m);
  for (size_t i = managed.count; i-- > 0;) {
    if (managed.items[i].handle != handle) continue;
    if (managed.items[i].memory) allocation_free(managed.items[i].memory);
    LIST_REMOVE(managed, i);
  }
}

EXPORTED void __wrap___cudaUnregisterFatBinary(void **handle) {
  if (!process_is_forked()) {
    call_lock();
    if (!call_is_nested()) forget_module(handle);
    call_unlock();
  }
  __real___cudaUnregisterFatBinary(handle);
}

EXPORTED void __wrap___cudaRegisterFunction(void **handle, const char *symbol, char *device_symbol,
                                            const char *name, int thread_limit, uint3 *thread,
                                            uint3 *block, dim3 *block_size, dim3 *grid_size,
                                            int *warp) {
  call_lock();
  module *m = module_of(handle);
  const char *renamed = m ? symbol_register(m, symbol) : NULL;
  some_lost |= !renamed || !kernel_register(m, symbol, renamed, name);
  call_unlock();
  __real___cudaRegisterFunction(handle, symbol, device_symbol, name, thread_limit, thread, block,
                                block_size, grid_size, warp);
  if (renamed && renamed != symbol)
    __real___cudaRegisterFunction(handle, renamed, device_symbol, name, thread_limit, thread, block,
                                  block_size, grid_size, warp);
}

EXPORTED void __wrap___cudaRegisterVar(void **handle, char *symbol, char *device_symbol,
                                       const char *name, int external, size_t size, int constant,
                                       int global) {
  call_lock();
  module *m = module_of(handle);
  char *renamed = m ? (char *)symbol_register(m, symbol) : NULL;
  some_lost |= !renamed || !variable_register(m, symbol, renamed, name, size);
  call_unlock();
  __real___cudaRegisterVar(handle, symbol, device_symbol, name, external, size, constant, global);
  if (renamed && renamed != symbol)
    __real___cudaRegisterVar(handle, renamed, device_symbol, name, external, size, constant,
                             global);
}

EXPORTED void __wrap___cudaRegisterManagedVar(void **handle, void **slot, char *device_symbol,
                                              const char *name, int external, size_t size,
                                              int constant, int global) {
  call_lock();
  void **renamed = module_of(handle) ? (void **)symbol_register(module_of(handle), slot) : NULL;
  some_lost |=
      !renamed || !LIST_ADD(managed, (managed_variable){handle, slot, name, size, NULL, NULL});
  some_unplaced = true;
  call_unlock();
  __real___cudaRegisterManagedVar(handle, slot, device_symbol, name, external, size, constant,
                                  global);
  if (renamed && renamed != slot)
    __real___cudaRegisterManagedVar(handle, renamed, device_symbol, name, external, size, constant,
                                    global);
}

static char fill_slots(void **handle) {
  char is_done = __real___cudaInitModule(handle);
  if (process_is_forked()) return is_done;
  call_lock();
  LIST_EACH (v, managed) {
    void *const *renamed = v->handle == handle ? symbol_for_cuda(v->slot) : v->slot;
    if (renamed != v->slot && *renamed) *v->slot = *renamed;
  }
  call_unlock();
  return is_done;
}

// These are wrapped only so that a shared object's calls reach the CUDA runtime that has its
// module, and not the idle one that it is linked with.
#define FORWARD(name)                                                                              \
  uintptr_t __real_##name(ANY_PARAMETERS);                                                         \
  EXPORTED uintptr_t __wrap_##name(ANY_PARAMETERS) {                                               \
    return __real_##name(ANY_ARGUMENTS);                                                           \
  }
FORWARD(__cudaRegisterFatBinaryEnd)
FORWARD(__cudaRegisterHostVar)
FORWARD(__cudaRegisterUnifiedTable)
FORWARD(__cudaPushCallConfiguration)
FORWARD(__cudaPopCallConfiguration)

// What the prefix has objects call it, so that a link without the runtime says what to do.
EXPORTED __typeof__(__wrap___cudaPopCallConfiguration) mgpu_put_cu2mgpu_before_the_link_command
    __attribute__((alias("__wrap___cudaPopCallConfiguration")));

// The program calls this before it first touches a managed variable.
EXPORTED char __wrap___cudaInitModule(void **handle) {
  if (!call_begin(DESPITE_FAULT)) return fill_slots(handle);
  return (char)(call_end(call_refusal()) == cudaSuccess);
}

// With separate compilation, each file that declares a variable registers it.
static const managed_variable *placed_twin(const managed_variable *v) {
  LIST_EACH (other, managed) {
    if (other->memory && other->handle == v->handle && strcmp(other->name, v->name) == 0)
      return other;
  }
  return NULL;
}

static cudaError_t place_variable(managed_variable *v) {
  enum { ALIGNMENT = 256 };
  const managed_variable *twin = placed_twin(v);
  if (twin) {
    *v->slot = *twin->slot;
    return cudaSuccess;
  }
  if (!has_cuda()) {
    if (!v->own_storage) v->own_storage = aligned_alloc(ALIGNMENT, round_up(v->size, ALIGNMENT));
    TRY(allocated((*v->slot = v->own_storage)));
  } else {
    call_prepare_real();
    if (!fill_slots(v->handle) || !*v->slot) return cudaErrorInitializationError;
  }
  TRY(allocation_adopt(ON_HOST, (uintptr_t)*v->slot, v->size, &v->memory));
  v->memory->is_managed = true;
  return variable_place_managed(module_of(v->handle), v->name, *v->slot);
}

cudaError_t modules_place_managed(void) {
  TRY(allocated(!some_lost));
  if (!some_unplaced) return cudaSuccess;
  LIST_EACH (v, managed) {
    if (!v->memory) TRY(place_variable(v));
  }
  some_unplaced = false;
  return cudaSuccess;
}

void modules_forget_managed(void) {
  LIST_EACH (v, managed) {
    if (v->memory) allocation_free(v->memory);
    v->memory = NULL;
  }
  some_unplaced = true;
}

cudaError_t modules_find_symbol(const void *symbol, uint64_t *address, uint64_t *size) {
  allocation *found = NULL;
  LIST_EACH (v, managed) {
    if (v->memory && *v->slot == symbol) found = v->memory;
  }
  if (!found) TRY(variable_find(symbol, &found));
  *address = found->base;
  *size = found->requested;
  return cudaSuccess;
}

HANDLE(cudaGetSymbolAddress, (void **, pointer), (const void *, symbol)) {
  uint64_t address, size;
  TRY(modules_find_symbol(symbol, &address, &size));
  TRY(valid(pointer));
  *pointer = (void *)address;
  return cudaSuccess;
}

HANDLE(cudaGetSymbolSize, (size_t *, size), (const void *, symbol)) {
  uint64_t address;
  TRY(valid(size));
  return modules_find_symbol(symbol, &address, size);
}
