// Where the libraries' wrappers meet the rest of the program's calls: the lock, streams, captures.
#include "runtime/api/call.h"
#include "runtime/api/capture.h"
#include "runtime/api/lifetime.h"
#include "runtime/api/mode.h"
#include "runtime/base/stack.h"
#include "runtime/device/stand_ins.h"
#include "runtime/libraries/library.h"

#include <dlfcn.h>
#include <stdio.h>

static const library_member *admitted[LIBRARIES]; // whose wrappers were called last

// Such a library's own kernels and calls would pass through the wrappers too.
static bool is_linked_statically(const library_member *member) {
  Dl_info ours, theirs;
  return !dladdr(member, &ours) || !dladdr(member->library_address(), &theirs) ||
         ours.dli_fbase == theirs.dli_fbase;
}

static cudaError_t submit_on_host(device_queue *q, void (*function)(void *), void *argument) {
  return backend->call(q, function, argument);
}

static cudaError_t connect_stand_in(const library *l) {
  __typeof__(submit_on_host) **submit = dlsym(RTLD_DEFAULT, l->host_symbol);
  if (!submit) return mode_unsupported(l->name);
  *submit = submit_on_host;
  return cudaSuccess;
}

static cudaError_t admit(const library_function *f) {
  const library *l = library_of(f);
  if (admitted[f->member->id] == f->member) return cudaSuccess;
  if (!has_cuda()) {
    TRY(connect_stand_in(l));
  } else if (is_linked_statically(f->member)) {
    char feature[40];
    snprintf(feature, sizeof feature, "%s, linked statically", l->name);
    return mode_turn_off(feature);
  }
  admitted[f->member->id] = f->member;
  mode_before_close(libraries_close);
  return cudaSuccess;
}

static cudaError_t carry_out(void *data) {
  library_call *call = data;
  TRY(call_refusal());
  if (!mode_is_direct()) TRY(admit(call->function));
  return library_of(call->function)->handle(call);
}

static int status_for(const library_call *call, cudaError_t failure) {
  const library *l = library_of(call->function);
  if (call->status || !failure) return call->status;
  if (failure == cudaErrorMemoryAllocation) return l->out_of_memory;
  return call->function->action == CREATE ? l->unavailable : l->failed;
}

static void count_direct(library_function *f) {
  if (f->action < GATHER || !report_is_wanted()) return;
  call_lock();
  if (library_row(f)) report_count(f->row, mode_reason(), NULL, 0);
  call_unlock();
}

// cuFFT cannot be asked for a plan's stream, which a graph from before must put back.
static bool is_still_followed(const library_function *f) {
  return mode_was_turned_off() && f->action == SET_STREAM && library_of(f) == &fft_library;
}

int mgpu_library_call(library_function *function, const int64_t *words) {
  if (function->action == PLAIN) return function->invoke(words);
  while (call_begin(0) || (is_still_followed(function) && call_claim(0))) {
    library_call call = {.function = function};
    memcpy(call.words, words, (size_t)function->parameter_count * sizeof *words);
    cudaError_t failure = stack_run(carry_out, &call);
    call_unlock();
    if (failure != TURNED_OFF) return status_for(&call, failure);
  }
  count_direct(function);
  return function->invoke(words);
}

void mgpu_library_detach(const library_member *member) {
  if (!member->functions[0]) return;
  const library *l = library_of(member->functions[0]);
  call_lock();
  if (l->unbind && lifetime_goes_on()) {
    queues_finish(BLOCK_LOCKED);
    l->unbind();
  }
  admitted[member->id] = NULL;
  library_forget_siblings();
  call_unlock();
}

bool library_is_captured(cudaStream_t handle) {
  user_stream *s;
  return user_stream_find(handle, &s) == cudaSuccess && s->capture;
}

cudaError_t library_submit(library_call *call, cudaStream_t handle, const char *uncapturable) {
  user_stream *s;
  TRY(user_stream_use(handle, &s));
  if (!s->capture) return library_of(call->function)->run(call, s->order);
  if (uncapturable) return mode_turn_off(uncapturable);
  call->captured = (captured_call){sizeof *call, library_replay, library_replay_directly};
  return capture_add(s, &(work){.type = cudaGraphNodeTypeEmpty, .library = &call->captured});
}
