// Modules, functions and launches on CPU devices.
#include "runtime/base/list.h"
#include "runtime/base/notice.h"
#include "runtime/device/cpu/cpu.h"

#include <time.h>

// As on the sm_90 that CPU devices present themselves as.
enum { DEFAULT_SHARED_BYTES = 48 << 10, MAX_SHARED_BYTES = 227 << 10 };

struct device_function {
  device_module *module;
  const ptx_function *kernel;
  interpreter_needs needs;
  uint32_t max_dynamic_shared_bytes;
  cpu_compiled *compiled;
  char name[];
};

struct device_module {
  int device;
  ptx_program *program, *own_program;
  interpreter_module *loaded;
  LIST(device_function *) functions;
};

static const cpu_engine *engine;
static _Atomic uint64_t total_instructions, total_nanoseconds;

void cpu_totals(uint64_t *instructions, double *seconds) {
  *instructions = total_instructions;
  *seconds = 1e-9 * (double)total_nanoseconds;
}

static void unload(device_module *module) {
  if (module->loaded) interpreter_unload(module->loaded);
  if (module->own_program) ptx_free(module->own_program);
  LIST_EACH (function, module->functions) {
    if ((*function)->compiled) engine->release((*function)->compiled);
    free(*function);
  }
  LIST_FREE(module->functions);
  free(module);
}

static cudaError_t load(int device, const device_code *code, device_module **out) {
  device_module *module = calloc(1, sizeof *module);
  TRY(allocated(module));
  ptx_error error = {"the program has no PTX, which CPU devices need"};
  module->device = device;
  module->program = code->program;
  if (code->text)
    module->program = module->own_program = ptx_from_text(code->text, strlen(code->text), &error);
  if (module->program) module->loaded = interpreter_load(module->program, code->managed);
  if (module->loaded) {
    *out = module;
    return cudaSuccess;
  }
  if (!module->program) notice("%s", error.text);
  cudaError_t status =
      module->program ? cudaErrorMemoryAllocation : cudaErrorNoKernelImageForDevice;
  unload(module);
  return status;
}

static cudaError_t find_function(device_module *module, const char *name, const void *symbol,
                                 device_function **out) {
  (void)symbol;
  ptx_error error;
  const ptx_function *kernel = ptx_kernel(module->program, name, &error);
  if (!kernel) {
    notice("CPU devices cannot run %s: %s", name, error.text);
    return cudaErrorInvalidDeviceFunction;
  }
  device_function *f = malloc(sizeof *f + strlen(name) + 1);
  if (!f || !LIST_ADD(module->functions, f)) {
    free(f);
    return cudaErrorMemoryAllocation;
  }
  interpreter_needs needs = interpreter_kernel_needs(kernel);
  *f = (device_function){module, kernel, needs, DEFAULT_SHARED_BYTES - needs.static_shared_bytes,
                         NULL};
  memcpy(f->name, name, strlen(name) + 1);
  *out = f;
  return cudaSuccess;
}

static cudaError_t find_variable(device_module *module, const char *name, const void *symbol,
                                 uint64_t *address) {
  (void)symbol;
  for (size_t i = 0; i < ptx_variable_count(module->program); i++)
    if (strcmp(ptx_variable_at(module->program, i).name, name) == 0) {
      *address = (uintptr_t)interpreter_variable(module->loaded, i);
      return cudaSuccess;
    }
  return cudaErrorInvalidSymbol;
}

static cudaError_t limits(device_function *f, device_limits *out) {
  *out =
      (device_limits){PTX_ANY_ARCHITECTURE, f->needs.max_threads, f->max_dynamic_shared_bytes, 0};
  return cudaSuccess;
}

static cudaError_t parameter(device_function *f, size_t index, ptx_parameter *out) {
  ptx_signature signature;
  if (!ptx_kernel_signature(f->module->program, f->name, &signature) || index >= signature.count)
    return cudaErrorInvalidValue;
  *out = signature.parameters[index];
  return cudaSuccess;
}

// The other attributes are hints.
static cudaError_t set_attribute(device_function *f, enum cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout && (value < -1 || value > 100))
    return cudaErrorInvalidValue;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  if (value < 0 || (uint32_t)value > MAX_SHARED_BYTES - f->needs.static_shared_bytes)
    return cudaErrorInvalidValue;
  f->max_dynamic_shared_bytes = (uint32_t)value;
  return cudaSuccess;
}

typedef struct {
  const device_function *function;
  interpreter_launch launch;
  const cpu_compiled *compiled;
  access_bounds *bounds;
  size_t bounds_count;
  _Alignas(16) uint8_t arguments[];
} launch_task;

static bool is_in_bounds(void *context, uint64_t address, bool write, uint64_t *begin,
                         uint64_t *end) {
  const launch_task *task = context;
  for (size_t i = 0; i < task->bounds_count; i++) {
    const access_bounds *p = &task->bounds[i];
    byte_range run;
    if (address - p->address < p->size &&
        bytemap_at(write ? &p->writable : &p->readable, address - p->address, &run)) {
      *begin = p->address + run.begin;
      *end = p->address + lesser(run.end, p->size);
      return true;
    }
  }
  return false;
}

static bool is_anywhere(void *context, uint64_t address, bool write, uint64_t *begin,
                        uint64_t *end) {
  (void)context, (void)address, (void)write;
  *begin = 0;
  *end = UINT64_C(1) << 57; // the host's addresses, which lie below the interpreter's apertures
  return true;
}

static bool find_texture(void *context, uint64_t handle, interpreter_texture *out) {
  const launch_task *task = context;
  bool found = cpu_texture(task->function->module->device, handle, out);
  if (engine) out->copy = NULL; // it checks no accesses
  return found;
}

static uint64_t thread_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static cudaError_t run_launch(void *data) {
  static const cudaError_t errors[] = {
      [INTERPRETER_OK] = cudaSuccess,
      [INTERPRETER_ILLEGAL_ADDRESS] = cudaErrorIllegalAddress,
      [INTERPRETER_MISALIGNED_ADDRESS] = cudaErrorMisalignedAddress,
      [INTERPRETER_ASSERT] = cudaErrorAssert,
      [INTERPRETER_TRAP] = cudaErrorLaunchFailure,
      [INTERPRETER_UNSUPPORTED] = cudaErrorIllegalInstruction,
      [INTERPRETER_NO_MEMORY] = cudaErrorLaunchOutOfResources,
  };
  const launch_task *task = data;
  const device_module *module = task->function->module;
  uint64_t start = thread_nanoseconds();
  interpreter_result result =
      task->compiled ? engine->run(module->device, task->compiled, module->loaded, &task->launch)
                     : interpreter_run(module->loaded, &task->launch);
  if (!task->compiled) total_nanoseconds += thread_nanoseconds() - start;
  total_instructions += result.instructions;
  if (result.status != INTERPRETER_OK)
    notice("%s on CPU device %d: %s", task->function->name, module->device, result.message);
  return errors[result.status];
}

static void release_launch(void *data) {
  launch_task *task = data;
  for (size_t i = 0; i < task->bounds_count; i++) {
    bytemap_free(&task->bounds[i].readable);
    bytemap_free(&task->bounds[i].writable);
  }
  free(task->bounds);
  free(task);
}

static bool copy_bounds(launch_task *task, const device_launch *l) {
  if (!(task->bounds = calloc(l->bounds_count + 1, sizeof *task->bounds))) return false;
  for (size_t i = 0; i < l->bounds_count; i++) {
    access_bounds *p = &task->bounds[task->bounds_count++];
    *p = (access_bounds){.address = l->bounds[i].address, .size = l->bounds[i].size};
    if (!bytemap_copy(&p->readable, &l->bounds[i].readable) ||
        !bytemap_copy(&p->writable, &l->bounds[i].writable))
      return false;
  }
  return true;
}

// Whether any sm_90 GPU could run all its blocks at once.
static bool fits_at_once(const device_launch *l) {
  enum { MOST_MULTIPROCESSORS = 132 };
  stand_in_kernel k = {l->function->module->program, l->function->kernel, {0}};
  int each = 0, threads = (int)(l->block[0] * l->block[1] * l->block[2]);
  limits(l->function, &k.limits);
  cpu_stand_ins.cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&each, &k, threads,
                                                                       l->shared_bytes, 0);
  return (uint64_t)l->grid[0] * l->grid[1] * l->grid[2] <= (uint64_t)each * MOST_MULTIPROCESSORS;
}

static cudaError_t launch(device_queue *queue, const device_launch *l) {
  if (l->function->module->device != cpu_queue_device(queue))
    return cpu_refuse("a function is launched in another device's queue");
  if (l->cooperative && !fits_at_once(l)) return cudaErrorCooperativeLaunchTooLarge;
  launch_task *task = calloc(1, sizeof *task + l->argument_bytes);
  TRY(allocated(task));
  task->function = l->function;
  task->launch =
      (interpreter_launch){.kernel = l->function->kernel,
                           .arguments = task->arguments,
                           .shared_bytes = l->shared_bytes,
                           .cooperative = l->cooperative,
                           .world = {task, l->trusted || engine ? is_anywhere : is_in_bounds,
                                     find_texture, cpu_stand_aside}};
  memcpy(task->launch.grid, l->grid, sizeof l->grid);
  memcpy(task->launch.block, l->block, sizeof l->block);
  if (l->argument_bytes) memcpy(task->arguments, l->arguments, l->argument_bytes);
  if (engine)
    task->compiled =
        engine->prepare(&l->function->compiled, l->function->module->loaded, &task->launch);
  if (copy_bounds(task, l)) return cpu_enqueue(queue, run_launch, release_launch, task);
  release_launch(task);
  return cudaErrorMemoryAllocation;
}

void cpu_add_code(device_backend *entries, const cpu_engine *chosen) {
  engine = chosen;
  SET_CODE_ENTRIES(entries);
}
