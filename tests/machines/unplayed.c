// Every other function of CUDA's runtime, and of the driver as far as cu2mgpu looks for it. It has
// no prototypes, so it includes none of CUDA's headers.
#include <stdio.h>

enum { NOT_SUPPORTED = 801 };

#define UNPLAYED(name)                                                                             \
  __attribute__((weak)) int name(void) {                                                           \
    fputs("machine: " #name ": it is not played\n", stderr);                                       \
    return NOT_SUPPORTED;                                                                          \
  }
#include "tests/machines/unplayed.inc"
