// What the files of the stand-in for CUDA's runtime share.
#pragma once
#include "tests/machines/machine.h"

CUresult enter_runtime(void);        // makes a context current, if none is
cudaError_t result(CUresult status); // which becomes the thread's last error

#if CUDART_VERSION >= 13000
#define LATEST(name, suffix) name
#else
#define LATEST(name, suffix) name##suffix
#endif

// Defines a function that makes one call of the driver, in a context.
#define PASSES(name, parameters, call)                                                             \
  cudaError_t name parameters {                                                                    \
    CUresult entered = enter_runtime();                                                            \
    return result(entered ? entered : (CUresult)(call));                                           \
  }
