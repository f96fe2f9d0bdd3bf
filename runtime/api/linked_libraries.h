// Libraries that are linked statically have no object of their own to be found by. So each object
// that is linked with the runtime looks into itself.
#pragma once
#include "runtime/api/exports.h"
#include "runtime/api/unwrapped.h"

#include <dlfcn.h>

// A library that has wrappers is followed. A weak reference to one would make mold link them all.
// clang-format off
#define LIBRARY_ENTRIES(F)                                                                         \
  F(cublasInit) F(cufftXtSetGPUs) F(curandCreateGeneratorHost) F(cutensorCreate)    \
  F(ncclGetUniqueId) F(nppGetLibVersion) F(nvjpegCreateSimple) UNWRAPPED_ENTRIES(F)
// clang-format on

#define DECLARE(name) __attribute__((weak, visibility("default"))) void name(void);
LIBRARY_ENTRIES(DECLARE)

static inline void announce_if_linked(void (*function)(void), const char *name) {
  Dl_info ours, theirs;
  if (function && dladdr(name, &ours) && dladdr((void *)function, &theirs) &&
      ours.dli_fbase == theirs.dli_fbase)
    mgpu_library_linked(name);
}

static inline void announce_linked_libraries(void) {
#define ANNOUNCE(name) announce_if_linked(name, #name);
  LIBRARY_ENTRIES(ANNOUNCE)
}
