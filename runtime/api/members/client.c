// What each shared library holds of the runtime, which it finds in libmgpu-VERSION.so.
#include "runtime/api/linked_libraries.h"

#include <cuda_runtime_api.h>

// Its link asks for this name, which is hidden, so that no other library can supply it.
const char cu2mgpu_client = 0;

__attribute__((constructor(101))) static void attach(void) {
  int version = 0;
  cudaRuntimeGetVersion(&version);
  mgpu_attach(&cu2mgpu_client);
  mgpu_linked_with_cuda(version);
  announce_linked_libraries();
}

__attribute__((destructor(101))) static void detach(void) {
  mgpu_detach(&cu2mgpu_client);
}
