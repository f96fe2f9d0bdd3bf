// The driver's modules and launches. A "cubin" is PTX behind a line that names its GPU's
// architecture.
#include "runtime/ptx/fatbin.h"
#include "runtime/ptx/ir.h"
#include "tests/machines/machine.h"

#include <stdio.h>

static const char cubin_mark[] = "// cubin for sm_";

struct CUmod_st {
  CUcontext context;
  ptx_program *program;
  interpreter_module *loaded;
  int architecture;
  LIST(CUfunction) functions;
};

struct CUfunc_st {
  CUmodule module;
  stand_in_kernel kernel;
  ptx_signature signature;
  CUfunc_cache cache;
};

struct CUlinkState_st {
  char *image;
};

static CUresult load_program(ptx_program *program, int architecture, void *const *managed,
                             CUmodule *out) {
  if (!program) return CUDA_ERROR_INVALID_PTX;
  CUmodule made = *out = new_zeroed(sizeof *made);
  *made = (struct CUmod_st){current, program, interpreter_load(program, managed),
                            .architecture = architecture};
  for (size_t i = 0; i < ptx_variable_count(program); i++) {
    uint64_t address = (uintptr_t)interpreter_variable(made->loaded, i);
    if (!managed || !managed[i])
      region_add((region){{address, address + ptx_variable_at(program, i).size},
                          OF_CONTEXT,
                          current->gpu,
                          .context = current});
  }
  return CUDA_SUCCESS;
}

CUresult load_fat_binary(const void *wrapper, void *const *managed, CUmodule *out) {
  ptx_error error;
  int architecture = fatbin_runs_on(wrapper, current->gpu->sm);
  if (!architecture) return CUDA_ERROR_NO_BINARY_FOR_GPU;
  ptx_program *program = ptx_from_fatbin(wrapper, architecture, &error);
  return load_program(program ? program : ptx_from_fatbin(wrapper, PTX_ANY_ARCHITECTURE, &error),
                      architecture, managed, out);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  IN_A_CONTEXT;
  ptx_error error;
  if (strncmp(image, cubin_mark, strlen(cubin_mark)) != 0) {
    const struct {
      uint32_t magic, version;
      const void *container, *unused;
    } wrapper = {0x466243b1, 1, image, NULL};
    return load_fat_binary(&wrapper, NULL, module);
  }
  long made_for = strtol((const char *)image + strlen(cubin_mark), NULL, 10);
  REQUIRE(made_for / 10 == current->gpu->sm / 10 && made_for <= current->gpu->sm,
          CUDA_ERROR_NO_BINARY_FOR_GPU, "the cubin is for another architecture");
  ptx_program *program = ptx_from_text(image, strlen(image), &error);
  return load_program(program, program ? ptx_architecture(program) : 0, NULL, module);
}

CUresult cuModuleUnload(CUmodule module) {
  return drain_context(module->context);
}

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values,
                      CUlinkState *state) { // NOLINT(readability-non-const-parameter): the header's
  IN_A_CONTEXT;
  (void)count, (void)options, (void)values;
  *state = new_zeroed(sizeof **state);
  return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                       const char *name, unsigned count, CUjit_option *options,
                       void **values) { // NOLINT(readability-non-const-parameter): the header's
  IN_A_CONTEXT;
  (void)type, (void)size, (void)name, (void)count, (void)options, (void)values;
  const char *target = strstr(data, ".target sm_");
  if (!target || strtol(target + strlen(".target sm_"), NULL, 10) > current->gpu->sm)
    return CUDA_ERROR_INVALID_PTX;
  return asprintf(&state->image, "%s%d\n%s", cubin_mark, current->gpu->sm, (const char *)data) < 0
             ? CUDA_ERROR_OUT_OF_MEMORY
             : CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState state, void **image, size_t *size) {
  *image = state->image;
  *size = strlen(state->image) + 1;
  return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState state) {
  free(state->image);
  free(state);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  LOCKED;
  ptx_error error;
  const ptx_function *code = ptx_kernel(module->program, name, &error);
  if (!code) return CUDA_ERROR_NOT_FOUND;
  LIST_EACH (known, module->functions) {
    if ((*function = *known)->kernel.code == code) return CUDA_SUCCESS;
  }
  interpreter_needs needs = interpreter_kernel_needs(code);
  CUfunction made = *function = new_zeroed(sizeof *made);
  made->module = module;
  made->kernel = (stand_in_kernel){
      module->program,
      code,
      {module->architecture, needs.max_threads, 48 * KIB - needs.static_shared_bytes, 32}};
  ptx_kernel_signature(module->program, name, &made->signature);
  return LIST_ADD(module->functions, made) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name) {
  for (size_t i = 0; i < ptx_variable_count(module->program); i++) {
    if (strcmp(ptx_variable_at(module->program, i).name, name) != 0) continue;
    *address = (uintptr_t)interpreter_variable(module->loaded, i);
    if (size) *size = ptx_variable_at(module->program, i).size;
    return CUDA_SUCCESS;
  }
  return CUDA_ERROR_NOT_FOUND;
}

const stand_in_kernel *describe_function(CUfunction function) {
  return &function->kernel;
}

CUcontext context_of(CUfunction function) {
  return function->module->context;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function) {
  *module = function->module;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  const device_limits *limits = &function->kernel.limits;
  *value = attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION             ? limits->architecture
           : attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? (int)limits->max_threads
           : attribute == CU_FUNC_ATTRIBUTE_NUM_REGS              ? (int)limits->registers
                                                     : (int)limits->max_dynamic_shared_bytes;
  return CUDA_SUCCESS;
}

// As the programming guide's table has it.
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  int sm = function->module->context->gpu->sm, most = sm == 90   ? 227
                                                      : sm == 80 ? 163
                                                      : sm == 75 ? 64
                                                                 : 99;
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return CUDA_SUCCESS;
  if (value < 0 || value > most << 10) return CUDA_ERROR_INVALID_VALUE;
  function->kernel.limits.max_dynamic_shared_bytes = (uint32_t)value;
  return CUDA_SUCCESS;
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache cache) {
  function->cache = cache;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  if (index >= function->signature.count) return CUDA_ERROR_INVALID_VALUE;
  *offset = function->signature.parameters[index].offset;
  *size = function->signature.parameters[index].size;
  return CUDA_SUCCESS;
}

typedef struct {
  CUfunction function;
  interpreter_launch launch;
  uint64_t visited; // the other GPUs whose memory it has used
  _Alignas(16) uint8_t arguments[];
} launch_task;

static bool permits(void *data, uint64_t address, bool writes, uint64_t *begin, uint64_t *end) {
  launch_task *task = data;
  CUcontext context = task->function->module->context;
  region r;
  if (!region_at(address, &r) || !region_is_open_to(&r, context)) return false;
  if (r.kind == MANAGED) {
    touch_page(&r, address, context->gpu, writes);
    r.range =
        (byte_range){round_down(address, PAGE_BYTES), round_down(address, PAGE_BYTES) + PAGE_BYTES};
  }
  if (r.owner && r.owner != context->gpu) task->visited |= set_of(r.owner->index);
  *begin = r.range.begin;
  *end = r.range.end;
  return true;
}

static bool find_no_texture(void *unused, uint64_t handle, interpreter_texture *out) {
  (void)unused, (void)handle, (void)out;
  return false;
}

static cudaError_t run(void *data) {
  launch_task *task = data;
  const played_gpu *gpu = task->function->module->context->gpu;
  interpreter_result result = interpreter_run(task->function->module->loaded, &task->launch);
  EACH_DEVICE (other, task->visited) {
    note("visit", gpu, ", \"from\": %d", other);
    if (gpu->drops == other || gpu->corrupts == other || all_gpus[other].drops == gpu->index ||
        all_gpus[other].corrupts == gpu->index)
      broken_rule(CUDA_ERROR_UNKNOWN, task->launch.kernel->name,
                  "it uses a link that does not work");
  }
  if (result.status == INTERPRETER_OK) return cudaSuccess;
  broken_rule(CUDA_ERROR_UNKNOWN, task->launch.kernel->name, result.message);
  return cudaErrorIllegalAddress;
}

static bool is_cooperative(const CUlaunchConfig *config) {
  for (unsigned i = 0; i < config->numAttrs; i++)
    if (config->attrs[i].id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
      return config->attrs[i].value.cooperative;
  return false;
}

static bool fits_at_once(const CUlaunchConfig *c, CUfunction function) {
  int each = 0;
  cpu_stand_ins.cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
      &each, &function->kernel, (int)(c->blockDimX * c->blockDimY * c->blockDimZ),
      c->sharedMemBytes, 0);
  return c->gridDimX * c->gridDimY * c->gridDimZ <=
         (unsigned)(each * function->module->context->gpu->size);
}

CUresult launch_in(const CUlaunchConfig *c, CUfunction f, void **pointers, void **extra,
                   device_queue *queue) {
  CUcontext context = f->module->context;
  REQUIRE(c->sharedMemBytes <= f->kernel.limits.max_dynamic_shared_bytes, CUDA_ERROR_INVALID_VALUE,
          "the function may not have so much shared memory");
  REQUIRE(!is_cooperative(c) || fits_at_once(c, f), CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
          "the blocks do not fit on the GPU at once");
  REQUIRE(!extra || *(size_t *)extra[3] == f->signature.bytes, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
          "the arguments are of the wrong size");
  launch_task *task = new_zeroed(sizeof *task + f->signature.bytes);
  task->function = f;
  task->launch = (interpreter_launch){f->kernel.code,
                                      task->arguments,
                                      {c->gridDimX, c->gridDimY, c->gridDimZ},
                                      {c->blockDimX, c->blockDimY, c->blockDimZ},
                                      c->sharedMemBytes,
                                      is_cooperative(c),
                                      {task, permits, find_no_texture, cpu_stand_aside}};
  if (extra) memcpy(task->arguments, extra[1], f->signature.bytes);
  for (size_t i = 0; pointers && i < f->signature.count; i++)
    memcpy(task->arguments + f->signature.parameters[i].offset, pointers[i],
           f->signature.parameters[i].size);
  note("launch", context->gpu,
       ", \"kernel\": \"%.300s\", \"blocks\": %u, \"stack\": %zu, \"cache\": %d, \"own_cache\": %d",
       f->kernel.code->name, c->gridDimX * c->gridDimY * c->gridDimZ,
       context->limits[CU_LIMIT_STACK_SIZE], context->cache, f->cache);
  return (CUresult)cpu_enqueue(queue, run, free, task);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **pointers,
                          void **extra) {
  IN_A_CONTEXT;
  CUstream stream = stream_or_null(config->hStream);
  REQUIRE(function->module->context == stream->context, CUDA_ERROR_INVALID_HANDLE,
          "the function and the stream are of different contexts");
  return launch_in(config, function, pointers, extra, stream->queue);
}
