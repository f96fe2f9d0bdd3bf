// Wrappers of the class GATHERS.
#include "runtime/api/wrap.h"

#include "runtime/execute/transfer.h"

typedef cudaError_t any_function(ANY_PARAMETERS);

static cudaError_t gather_and_call(const char *name, any_function *real, ANY_PARAMETERS) {
  TRY(call_refusal());
  if (!has_cuda()) return mode_unsupported(name);
  TRY(transfer_gather_all());
  call_prepare_real();
  TRY(call_real_result(real(ANY_ARGUMENTS)));
  return CUDA(cudaDeviceSynchronize, );
}

#define WRAP_GATHERS(name)                                                                         \
  any_function __real_##name;                                                                      \
  EXPORTED cudaError_t __wrap_##name(ANY_PARAMETERS) {                                             \
    if (!call_begin(0)) return __real_##name(ANY_ARGUMENTS);                                       \
    return call_end(gather_and_call(#name, __real_##name, ANY_ARGUMENTS));                         \
  }
#define WRAP_HANDLED(name)
#define WRAP_TURNS_OFF(name)
#define WRAP_HARMLESS(name)
#define WRAP_INTERNAL(name)
#define FUNCTION(name, class, twin) WRAP_##class(name)
#include "runtime/api/functions.def"
