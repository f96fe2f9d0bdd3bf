// Finds the driver's functions.
#include "runtime/device/cuda/cuda.h"

#include <dlfcn.h>

cuda_driver driver;

// The header renames many functions to their current versions, so expand before quoting.
#define QUOTE(name) #name

static cudaError_t load(void) {
  // Not dlopen, which the runtime wraps.
  void *library = dlmopen(LM_ID_BASE, "libcuda.so.1", RTLD_NOW);
  if (!library) return cudaErrorNoDevice;
  int missing = 0;
#define FIND(name) missing += !(driver.name = dlsym(library, QUOTE(name)));
  CUDA_DRIVER_FUNCTIONS(FIND)
#undef FIND
  driver.create_context = dlsym(library, "cuCtxCreate_v2");
  CUresult started = driver.cuInit ? driver.cuInit(0) : CUDA_ERROR_NO_DEVICE;
  if (started == CUDA_ERROR_STUB_LIBRARY) return cudaErrorNoDevice;
  TRY(cuda_status(started));
  return missing || !driver.create_context ? cudaErrorInsufficientDriver : cudaSuccess;
}

cudaError_t cuda_load_driver(void) {
  static bool is_loaded;
  TRY(is_loaded ? cudaSuccess : load());
  is_loaded = true;
  return cudaSuccess;
}
