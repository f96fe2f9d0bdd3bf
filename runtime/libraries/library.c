#include "runtime/libraries/library.h"

#include "runtime/api/wrap.h"
#include "runtime/base/notice.h"
#include "runtime/base/table.h"
#include "runtime/libraries/call_plans.h"

static const library *const libraries[] = {
    [LIBRARY_cublas] = &blas_library,     [LIBRARY_cufft] = &fft_library,
    [LIBRARY_curand] = &random_library,   [LIBRARY_cublasLt] = &lt_library,
    [LIBRARY_cusparse] = &sparse_library, [LIBRARY_cusolver] = &solver_library,
    [LIBRARY_cudnn] = &dnn_library};

static table siblings; // that have been looked for, by member and name

const library *library_of(const library_function *f) {
  return libraries[f->member->id];
}

int parameter_named(const library_function *f, const char *name) {
  for (int i = 0; i < f->parameter_count; i++)
    if (strcmp(f->parameters[i].name, name) == 0) return i;
  return ABSENT;
}

library_function *library_sibling(const library_function *f, const char *name) {
  table_key key = table_key_of((uintptr_t)f->member, name, strlen(name));
  library_function *found = table_find(&siblings, key);
  for (library_function *const *other = f->member->functions; *other && !found; other++)
    if (strcmp((*other)->name, name) == 0) {
      key.bytes = (found = *other)->name;
      (void)table_set(&siblings, key, found);
    }
  return found;
}

void library_forget_siblings(void) {
  table_clear(&siblings, NULL);
}

// A library allocates past the runtime, which may be keeping freed memory.
static int invoke_with_room(const library_function *f, const int64_t *words) {
  int status = f->invoke(words);
  if (status != library_of(f)->out_of_memory) return status;
  allocations_trim(JUST_ASK);
  return f->invoke(words);
}

cudaError_t library_do(const library_function *f, const int64_t *words) {
  int status = invoke_with_room(f, words);
  if (!status) return cudaSuccess;
  notice("%s failed with status %d while a device was readied for %s", f->name, status,
         library_of(f)->name);
  return status == library_of(f)->out_of_memory ? cudaErrorMemoryAllocation : cudaErrorUnknown;
}

cudaError_t library_forward(library_call *call) {
  call_prepare_real();
  call->status = invoke_with_room(call->function, call->words);
  return cudaSuccess;
}

cudaError_t library_settle(int device) {
  if (devices.are_lanes) {
    TRY(queues_finish(BLOCK_LOCKED));
    TRY(CUDA(cudaDeviceSynchronize, ));
  }
  return backend->settle(device);
}

static void restore(library_call *call, const captured_call *captured) {
  *call = *(const library_call *)captured;
  for (int i = 0; i < MAX_SCALARS && call->scalars[i].argument; i++)
    call->words[call->scalars[i].argument] = (int64_t)call->scalars[i].value;
}

cudaError_t library_replay(const captured_call *captured, stream *s) {
  library_call call;
  restore(&call, captured);
  TRY(library_of(call.function)->run(&call, s));
  return call.status ? cudaErrorLaunchFailure : cudaSuccess;
}

cudaError_t library_replay_directly(const captured_call *captured, cudaStream_t handle) {
  library_call call;
  restore(&call, captured);
  call_prepare_real();
  TRY(library_of(call.function)->run_directly(&call, handle));
  return call.status ? cudaErrorLaunchFailure : cudaSuccess;
}

void libraries_close(void) {
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++) libraries[i]->close();
  library_forget_siblings();
  call_plans_close();
}
