// Modules, functions and launches. The program's own modules are reached through the CUDA runtime,
// which loads them into whichever context is current.
#include "runtime/base/list.h"
#include "runtime/device/cuda/cuda.h"

// Weak, so that tests of the runtime link without CUDA.
cudaError_t __real_cudaGetFuncBySymbol(CUfunction *out, const void *symbol) __attribute__((weak));
cudaError_t __real_cudaGetSymbolAddress(void **out, const void *symbol) __attribute__((weak));

struct device_function {
  int device;
  CUfunction function;
};

struct device_module {
  int device;
  bool ours;
  CUmodule module; // for a fat binary, known once one of its functions is
  LIST(device_function *) functions;
};

CUfunction cuda_function(const device_function *f) {
  return f->function;
}

static void unload(device_module *module) {
  if (module->ours && cuda_enter(module->device) == cudaSuccess)
    driver.cuModuleUnload(module->module);
  LIST_EACH (function, module->functions) {
    free(*function);
  }
  LIST_FREE(module->functions);
  free(module);
}

static cudaError_t load(int device, const device_code *code, device_module **out) {
  device_module *module = calloc(1, sizeof *module);
  TRY(allocated(module));
  module->device = device;
  cudaError_t status = cuda_enter(device);
  void *image = (void *)code->image;
  if (status == cudaSuccess && code->text && !image)
    status = cuda_compile(code->text, gpu_architecture(cuda_gpu(device)), &image);
  if (status == cudaSuccess && image) {
    status = cuda_status(driver.cuModuleLoadData(&module->module, image));
    module->ours = status == cudaSuccess;
  }
  if (status == cudaSuccess)
    *out = module;
  else
    unload(module);
  return status;
}

static cudaError_t find_function(device_module *module, const char *name, const void *symbol,
                                 device_function **out) {
  CUfunction found;
  TRY(cuda_enter(module->device));
  if (symbol) {
    TRY(__real_cudaGetFuncBySymbol(&found, symbol));
    TRY_DRIVER(cuFuncGetModule(&module->module, found));
  } else {
    TRY_DRIVER(cuModuleGetFunction(&found, module->module, name));
  }
  device_function *function = malloc(sizeof *function);
  if (!function || !LIST_ADD(module->functions, function)) {
    free(function);
    return cudaErrorMemoryAllocation;
  }
  *function = (device_function){module->device, found};
  *out = function;
  return cudaSuccess;
}

static cudaError_t find_variable(device_module *module, const char *name, const void *symbol,
                                 uint64_t *address) {
  TRY(cuda_enter(module->device));
  if (symbol) {
    void *pointer;
    TRY(__real_cudaGetSymbolAddress(&pointer, symbol));
    *address = (uintptr_t)pointer;
    return cudaSuccess;
  }
  CUdeviceptr pointer;
  if (!module->module || driver.cuModuleGetGlobal(&pointer, NULL, module->module, name))
    return cudaErrorInvalidSymbol;
  *address = pointer;
  return cudaSuccess;
}

static cudaError_t limits(device_function *f, device_limits *out) {
  int threads, shared, registers;
  TRY(cuda_enter(f->device));
  TRY_DRIVER(cuFuncGetAttribute(&out->architecture, CU_FUNC_ATTRIBUTE_PTX_VERSION, f->function));
  TRY_DRIVER(cuFuncGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, f->function));
  TRY_DRIVER(
      cuFuncGetAttribute(&shared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, f->function));
  TRY_DRIVER(cuFuncGetAttribute(&registers, CU_FUNC_ATTRIBUTE_NUM_REGS, f->function));
  out->registers = (uint32_t)registers;
  out->max_threads = (uint32_t)threads;
  out->max_dynamic_shared_bytes = (uint32_t)shared;
  return cudaSuccess;
}

static cudaError_t parameter(device_function *f, size_t index, ptx_parameter *out) {
  size_t offset, size;
  TRY(cuda_enter(f->device));
  TRY_DRIVER(cuFuncGetParamInfo(f->function, index, &offset, &size));
  *out = (ptx_parameter){(uint32_t)offset, (uint32_t)size};
  return cudaSuccess;
}

// The runtime's attributes have the driver's numbers, and its launch attributes the same layout.
static cudaError_t set_attribute(device_function *f, enum cudaFuncAttribute attribute, int value) {
  TRY(cuda_enter(f->device));
  if (attribute == CACHE_OF_FUNCTION)
    return cuda_status(driver.cuFuncSetCacheConfig(f->function, (CUfunc_cache)value));
  return cuda_status(
      driver.cuFuncSetAttribute(f->function, (CUfunction_attribute)attribute, value));
}

_Static_assert(sizeof(CUlaunchAttribute) == sizeof(cudaLaunchAttribute), "the layouts differ");

static cudaError_t launch(device_queue *queue, const device_launch *l) {
  enum { MAX_ATTRIBUTES = 32 };
  CUlaunchAttribute attributes[MAX_ATTRIBUTES + 1];
  if (l->attribute_count > MAX_ATTRIBUTES) return cudaErrorInvalidValue;
  CUlaunchConfig config = {l->grid[0],  l->grid[1],        l->grid[2],      l->block[0],
                           l->block[1], l->block[2],       l->shared_bytes, queue->stream,
                           attributes,  l->attribute_count};
  if (l->attribute_count)
    memcpy(attributes, l->attributes, l->attribute_count * sizeof *attributes);
  if (l->cooperative)
    attributes[config.numAttrs++] =
        (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  size_t bytes = l->argument_bytes;
  void *packed[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, (void *)l->arguments,
                    CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, CU_LAUNCH_PARAM_END};
  TRY(cuda_enter(queue->device));
  return cuda_status(
      driver.cuLaunchKernelEx(&config, l->function->function, NULL, bytes ? packed : NULL));
}

void cuda_add_code(device_backend *entries) {
  SET_CODE_ENTRIES(entries);
}
