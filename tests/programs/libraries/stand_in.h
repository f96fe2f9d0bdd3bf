// Stand-ins for CUDA's libraries on CPU devices. Like them, they read the host's scalars at once
// and do the work later, in a stream. The test adds the libraries' other functions.
#pragma once
#include "naive.h"

#include <cuda_runtime_api.h>
#include <functional>

typedef cudaError_t submit_function(cudaStream_t stream, void (*function)(void *), void *argument);
typedef std::function<void()> task;

extern "C" submit_function *mgpu_cublas_on_host;

inline void run_task(void *argument) {
  (*(task *)argument)();
  delete (task *)argument;
}

inline std::function<number()> scalar_at(view place, bool on_device) {
  if (on_device) return [=] { return place.get(0); };
  return [value = place.get(0)] { return value; };
}
