// What the files for cuBLAS share.
#pragma once
#include "runtime/libraries/blas_arrays.h"

enum { POINTER_MODE }; // its place among a call's modes
enum { ON_THE_HOST, ON_THE_DEVICE };

// The modes that a handle has now. Those that this cuBLAS lacks are 0.
cudaError_t blas_read_modes(const library_function *sibling, int64_t handle, int modes[MAX_MODES]);

cudaError_t blas_run(library_call *call, stream *s);
cudaError_t blas_run_directly(library_call *call, cudaStream_t handle);
void blas_close_devices(void);
