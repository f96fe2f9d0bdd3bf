// What the runtime offers to the other objects of a process, and to the members of its archive.
// Shared libraries bind to the program's runtime, or to libmgpu-VERSION.so if it has none. They
// hold members too, so a change here or in libraries/function.h needs a new VERSION.
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define EXPORTED __attribute__((visibility("default")))

// The object that holds `address` makes its CUDA calls through this copy.
EXPORTED void mgpu_attach(const void *address);
EXPORTED void mgpu_detach(const void *address);

// Such an object was linked with this release of CUDA.
EXPORTED void mgpu_linked_with_cuda(int version);

// Such an object holds this function of one of CUDA's libraries.
EXPORTED void mgpu_library_linked(const char *entry);

// The program has loaded a library of this name, or NULL for itself.
EXPORTED void mgpu_library_loaded(const char *name);

// Some code has loaded a library, whose constructors are about to run.
EXPORTED void mgpu_library_arriving(void);

// Some thread has called exit, and no exit handler has run yet.
EXPORTED void mgpu_exit_begins(void);

// The program is linked with a CUDA function that cannot be followed. `name` must be static.
EXPORTED void mgpu_turn_off(const char *name);

// The error for a call of such a function, or 0 if CUDA is to carry it out.
EXPORTED int mgpu_refusal(const char *name);

// Whether calls come to the runtime, and do not go straight to CUDA.
EXPORTED bool mgpu_handles_calls(void);

// That function in the copy of CUDA's runtime which has the program's kernels, or NULL.
EXPORTED void *mgpu_cuda_function(const char *name);

// For passing on a call of any signature. CUDA's runtime takes no floating-point arguments, so each
// is in an integer register or on the stack, and no function's reach past these.
#define ANY_PARAMETERS                                                                             \
  uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,       \
      uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k, uintptr_t l, uintptr_t m, uintptr_t n
#define ANY_ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n
