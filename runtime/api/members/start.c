// Lets the runtime hear of a library whoever loads it: each shared object calls __gmon_start__, if
// that is defined, before its own constructors. With -pg, the profiler's definition takes its
// place.
//
// Only a program may define it, since a plug-in that did could never be unloaded. And only a
// program refers to __libc_start_main, so wrapping that is what makes a link take this member.
#include "runtime/api/exports.h"

#pragma weak mgpu_library_arriving

__attribute__((weak)) EXPORTED void __gmon_start__(void) {
  if (mgpu_library_arriving) mgpu_library_arriving();
}

int __real___libc_start_main(uintptr_t main, uintptr_t count, uintptr_t arguments, uintptr_t init,
                             uintptr_t fini, uintptr_t loader_fini, uintptr_t stack_end);

int __wrap___libc_start_main(uintptr_t main, uintptr_t count, uintptr_t arguments, uintptr_t init,
                             uintptr_t fini, uintptr_t loader_fini, uintptr_t stack_end) {
  return __real___libc_start_main(main, count, arguments, init, fini, loader_fini, stack_end);
}
