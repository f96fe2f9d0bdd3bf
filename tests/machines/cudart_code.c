// The fat binaries that a program registers with CUDA's runtime, which loads each into a context
// when it is first needed there.
#include "runtime/base/table.h"
#include "tests/machines/cudart.h"

typedef struct {
  const void *wrapper; // first, as nvcc's code takes the handle to be
  table loaded;        // by context
} fat_binary;

typedef struct {
  fat_binary *binary;
  const char *name;
} registered;

typedef struct {
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
} configuration;

static table symbols;
static _Thread_local LIST(configuration) pushed;

fat_binary *__cudaRegisterFatBinary(const void *wrapper) {
  fat_binary *made = new_zeroed(sizeof *made);
  made->wrapper = wrapper;
  return made;
}

void __cudaRegisterFatBinaryEnd(const fat_binary *binary) {
  (void)binary;
}

void __cudaUnregisterFatBinary(fat_binary *binary) {
  binary->wrapper = NULL;
}

// The arguments after the name mean nothing here. A symbol keeps its first meaning even when that
// has been unloaded, as it does in CUDA 13.0's static runtime.
void __cudaRegisterFunction(fat_binary *binary, const void *symbol, const char *unused,
                            const char *name) {
  LOCKED;
  (void)unused;
  if (table_get(&symbols, (uintptr_t)symbol)) return;
  registered *made = new_zeroed(sizeof *made);
  *made = (registered){binary, name};
  if (!table_put(&symbols, (uintptr_t)symbol, made)) abort();
}

void __cudaRegisterVar(fat_binary *binary, const void *symbol, const char *unused,
                       const char *name) {
  __cudaRegisterFunction(binary, symbol, unused, name);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  return !LIST_ADD(pushed, (configuration){grid, block, shared_bytes, stream});
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes,
                                       cudaStream_t *stream) {
  configuration c = pushed.items[--pushed.count];
  *grid = c.grid;
  *block = c.block;
  *shared_bytes = c.shared_bytes;
  *stream = c.stream;
  return cudaSuccess;
}

static CUresult find_module(const void *symbol, CUmodule *module, const char **name) {
  LOCKED;
  const registered *found = table_get(&symbols, (uintptr_t)symbol);
  if (!found) return CUDA_ERROR_INVALID_HANDLE;
  *name = found->name;
  if ((*module = table_get(&found->binary->loaded, (uintptr_t)current))) return CUDA_SUCCESS;
  TRY_CU(load_fat_binary(found->binary->wrapper, NULL, module));
  return table_put(&found->binary->loaded, (uintptr_t)current, *module) ? CUDA_SUCCESS
                                                                        : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult find_function(const void *symbol, CUfunction *function) {
  CUmodule module;
  const char *name;
  TRY_CU(find_module(symbol, &module, &name));
  return cuModuleGetFunction(function, module, name);
}

static CUresult find_variable(const void *symbol, void **pointer) {
  CUmodule module;
  const char *name;
  TRY_CU(find_module(symbol, &module, &name));
  return cuModuleGetGlobal((CUdeviceptr *)pointer, NULL, module, name);
}

static CUresult launch(const void *symbol, dim3 grid, dim3 block, void **arguments,
                       size_t shared_bytes, cudaStream_t stream) {
  CUfunction f;
  TRY_CU(find_function(symbol, &f));
  CUlaunchConfig config = {
      grid.x, grid.y, grid.z, block.x, block.y, block.z, (unsigned)shared_bytes, .hStream = stream};
  return cuLaunchKernelEx(&config, f, arguments, NULL);
}

cudaError_t __cudaGetKernel(const void **handle, const void *symbol) {
  *handle = symbol;
  return cudaSuccess;
}

// Defines a function that is about the kernel `symbol`, whose function in this context is `f`.
#define OF_KERNEL(name, parameters, call)                                                          \
  cudaError_t name parameters {                                                                    \
    CUfunction f;                                                                                  \
    CUresult status = enter_runtime();                                                             \
    if (!status) status = find_function(symbol, &f);                                               \
    return result(status ? status : (CUresult)(call));                                             \
  }

// clang-format off
PASSES(cudaGetFuncBySymbol, (cudaFunction_t *function, const void *symbol), find_function(symbol, function))
PASSES(cudaGetSymbolAddress, (void **pointer, const void *symbol), find_variable(symbol, pointer))
PASSES(cudaLaunchKernel,
       (const void *symbol, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream),
       launch(symbol, grid, block, arguments, shared, stream))
PASSES(__cudaLaunchKernel,
       (const void *symbol, dim3 grid, dim3 block, void **arguments, size_t shared, cudaStream_t stream),
       launch(symbol, grid, block, arguments, shared, stream))
OF_KERNEL(cudaFuncSetAttribute, (const void *symbol, enum cudaFuncAttribute attribute, int value),
          cuFuncSetAttribute(f, (CUfunction_attribute)attribute, value))
OF_KERNEL(cudaFuncSetCacheConfig, (const void *symbol, enum cudaFuncCache cache),
          cuFuncSetCacheConfig(f, (CUfunc_cache)cache))
OF_KERNEL(cudaFuncGetAttributes, (struct cudaFuncAttributes *out, const void *symbol),
          cpu_stand_ins.cudaFuncGetAttributes(out, describe_function(f)))
OF_KERNEL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
          (int *blocks, const void *symbol, int threads, size_t shared, unsigned flags),
          cpu_stand_ins.cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
              blocks, describe_function(f), threads, shared, flags))
// clang-format on
