// A member of its own, so that a program which uses no CUDA links without it.
#include "runtime/api/exports.h"

#pragma weak mgpu_library_loaded

void *__real_dlopen(const char *name, int flags);

// Hidden, since the loader searches the run path of whichever object calls it.
void *__wrap_dlopen(const char *name, int flags) {
  void *library = __real_dlopen(name, flags);
  if (library && mgpu_library_loaded) mgpu_library_loaded(name);
  return library;
}
