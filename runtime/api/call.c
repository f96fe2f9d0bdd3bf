#include "runtime/api/wrap.h"

#include "runtime/base/thread.h"
#include "runtime/order/lock.h"
#include "runtime/order/queue.h"

static _Thread_local struct {
  cudaError_t last_error;
  unsigned traits;
  bool in_progress;
  int selected; // 1 + the GPU that CUDA has been told of for it, or 0
} thread;

void call_lock(void) {
  runtime_lock();
  thread.in_progress = true;
}

void call_unlock(void) {
  thread.in_progress = runtime_is_reentered();
  runtime_unlock();
}

bool call_is_in_progress(void) {
  return thread.in_progress || thread_is_ours();
}

bool call_is_nested(void) {
  return runtime_is_reentered();
}

static void select_gpu(void) {
  if (thread.selected == 1 + mode_gpu() || mode_is_pending()) return;
  if (mode_gpu() != 0 || thread.selected) CUDA(cudaSetDevice, mode_gpu());
  thread.selected = 1 + mode_gpu();
}

bool call_begin(unsigned traits) {
  if (mode_is_direct() && thread.selected == 1 + mode_gpu()) return false;
  call_claim(traits);
  if (call_is_nested()) return true;
  mode_update();
  if (!(traits & ONLY_ASKS)) mode_commit();
  select_gpu();
  if (!mode_is_direct()) return true;
  call_unlock();
  return false;
}

bool call_claim(unsigned traits) {
  call_lock();
  thread.traits = traits;
  return true;
}

cudaError_t call_refusal(void) {
  if (call_is_nested()) return cudaErrorCudartUnloading;
  if (mode_is_direct() || mode_is_pending()) return cudaSuccess;
  TRY(mode_ready());
  return thread.traits & DESPITE_FAULT ? cudaSuccess : queues_fault();
}

cudaError_t call_end(cudaError_t status) {
  call_unlock();
  if (status != cudaSuccess && status != cudaErrorNotReady && status != TURNED_OFF)
    thread.last_error = status;
  return status;
}

cudaStream_t call_stream(cudaStream_t handle) {
  if (handle) return handle;
  return thread.traits & PER_THREAD ? cudaStreamPerThread : cudaStreamLegacy;
}

void call_prepare_real(void) {
  if (backend) backend->leave();
}

cudaError_t call_real_result(cudaError_t status) {
  if (status != cudaSuccess) __real_cudaGetLastError();
  return status;
}

void call_save_real_error(void) {
  cudaError_t pending = __real_cudaGetLastError();
  if (pending != cudaSuccess) thread.last_error = pending;
}

bool call_owns(const table *objects, const void *handle) {
  if (!mode_was_turned_off()) return false;
  call_lock();
  bool owned = table_get(objects, (uintptr_t)handle);
  call_unlock();
  return owned;
}

static cudaError_t last_error(cudaError_t (*real)(void)) {
  cudaError_t status;
  if (call_begin(ONLY_ASKS)) {
    status = mode_failure();
    call_unlock();
  } else {
    status = real();
  }
  return status ? status : thread.last_error;
}

EXPORTED cudaError_t __wrap_cudaPeekAtLastError(void) {
  return last_error(__real_cudaPeekAtLastError);
}

EXPORTED cudaError_t __wrap_cudaGetLastError(void) {
  cudaError_t status = last_error(__real_cudaGetLastError);
  thread.last_error = cudaSuccess;
  return status;
}

// CUDA loads its driver for these two, which must not be taken for the program's doing.
static const char *describe(const char *(*real)(cudaError_t), cudaError_t error) {
  bool was_in_progress = thread.in_progress;
  thread.in_progress = true;
  const char *text = real(error);
  thread.in_progress = was_in_progress;
  return text;
}

EXPORTED const char *__wrap_cudaGetErrorName(cudaError_t error) {
  return describe(__real_cudaGetErrorName, error);
}

EXPORTED const char *__wrap_cudaGetErrorString(cudaError_t error) {
  return describe(__real_cudaGetErrorString, error);
}
