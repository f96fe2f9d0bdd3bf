// What one copy of the runtime offers to the other objects of a process, and to the members of its
// archive. Each shared object that is linked with the runtime has a copy, but the loader binds them
// all to the first, unless the program keeps them apart.
#pragma once
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

// The object that holds `address` makes its CUDA calls through this copy.
EXPORTED void mgpu_attach(const void *address);
EXPORTED void mgpu_detach(const void *address);

// The program is about to load a library.
EXPORTED void mgpu_library_wanted(void);

// The program has loaded a library of this name, or NULL for itself.
EXPORTED void mgpu_library_loaded(const char *name);

// Some code has loaded a library, whose constructors are about to run.
EXPORTED void mgpu_library_arriving(void);
// The program is linked with a CUDA function that cannot be followed. `name` must be static.
EXPORTED void mgpu_turn_off(const char *name);

// The error for a call of such a function, or 0 if CUDA is to carry it out.
EXPORTED int mgpu_refusal(const char *name);

// For passing on a call of any signature. CUDA's runtime takes no floating-point arguments, so each
// is in an integer register or on the stack, and no function's reach past these.
#define ANY_PARAMETERS                                                                             \
  uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,       \
      uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k, uintptr_t l, uintptr_t m, uintptr_t n
#define ANY_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n
