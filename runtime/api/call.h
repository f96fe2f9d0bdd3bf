// One call of the program into the runtime: the lock, and the calling thread's state. A thread's
// last error is only ever that of a call which the program made itself.
#pragma once
#include "runtime/api/exports.h"
#include "runtime/base/status.h"
#include "runtime/base/table.h"

enum {
  PER_THREAD = 1,    // the null stream is the thread's own
  DESPITE_FAULT = 2, // it works after a kernel has faulted
  ONLY_ASKS = 4,     // the program may still choose its GPU afterwards
};

// Starts the runtime if need be. True, with the lock held, unless the call is for CUDA.
bool call_begin(unsigned traits);
bool call_claim(unsigned traits); // takes the lock for such a call after all; true
cudaError_t call_refusal(void);   // why it cannot be carried out, if it cannot
cudaError_t call_end(cudaError_t status);

// The lock alone, for work that must not start the runtime.
void call_lock(void);
void call_unlock(void);
bool call_is_in_progress(void); // on this thread
bool call_is_nested(void);      // with the lock: see runtime_is_reentered

// The handle, with the null stream replaced by the one that it stands for in this call.
cudaStream_t call_stream(cudaStream_t handle);

// Around a call of CUDA's own function, whose failure must not stay behind as CUDA's last error.
void call_prepare_real(void);
cudaError_t call_real_result(cudaError_t status);
void call_save_real_error(void); // the program's own, before a call that is expected to fail

// Without the lock: whether splitting was turned off in mid-run, and the handle is in `objects`.
bool call_owns(const table *objects, const void *handle);
