// CUDA's own functions of the class TURNS_OFF. A shared library has a copy of CUDA's runtime to
// itself, but its kernels are registered with ours.
#include "runtime/api/exports.h"

#include <cuda_runtime_api.h>
#include <string.h>

#define FUNCTION(name, class, twin) IF_##class(ITEM(name) TWIN_##twin(name))
#define IF_TURNS_OFF(items) items
#define IF_HANDLED(items)
#define IF_GATHERS(items)
#define IF_HARMLESS(items)
#define IF_INTERNAL(items)
#define TWIN_NONE(name)
#define TWIN_PTDS(name) ITEM(name##_ptds)
#define TWIN_PTSZ(name) ITEM(name##_ptsz)

#define ITEM(name) __attribute__((weak, visibility("default"))) void __real_##name(void);
#include "runtime/api/functions.def"
#undef ITEM

void *mgpu_cuda_function(const char *wanted) {
#define ITEM(name)                                                                                 \
  if (strcmp(wanted, #name) == 0) return (void *)__real_##name;
#include "runtime/api/functions.def"
  return NULL;
}
