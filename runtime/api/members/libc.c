// The C library's functions that the runtime must hear of. A member of its own, so that a program
// which uses no CUDA links without the runtime.
#include "runtime/api/exports.h"

#pragma weak mgpu_library_loaded
#pragma weak mgpu_exit_begins

void *__real_dlopen(const char *name, int flags);
_Noreturn void __real_exit(int status);

// The loader searches the run path of whichever object calls dlopen, so each needs its own copy of
// this member. Every link asks for this name, which is hidden, so no shared library can supply it.
const char cu2mgpu_own_dlopen = 0;

// Not hidden: GNU ld also wraps a shared library's unversioned reference to dlopen, such as one
// built with a sanitizer has, and then insists on a symbol that the library could see.
__attribute__((weak, visibility("protected"))) void *__wrap_dlopen(const char *name, int flags) {
  void *library = __real_dlopen(name, flags);
  if (library && mgpu_library_loaded) mgpu_library_loaded(name);
  return library;
}

// Both are weak, since a program's tests may wrap them too.
__attribute__((weak, visibility("protected"))) _Noreturn void __wrap_exit(int status) {
  if (mgpu_exit_begins) mgpu_exit_begins();
  __real_exit(status);
}
