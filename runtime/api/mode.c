#include "runtime/api/wrap.h"

#include "runtime/api/capture.h"
#include "runtime/api/foreign.h"
#include "runtime/api/library_imports.h"
#include "runtime/api/lifetime.h"
#include "runtime/api/memory.h"
#include "runtime/api/modules.h"
#include "runtime/api/preferences.h"
#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/execute/devices.h"
#include "runtime/execute/record.h"
#include "runtime/execute/transfer.h"

#include <stdio.h>
#include <unistd.h>

static _Atomic enum { UNDECIDED, PENDING, HANDLING, DIRECT, DIRECT_AFTER_HANDLING } mode;
static cudaError_t failure;
static char cause[300]; // the first thing that the program uses and the runtime cannot follow
static const reason *why_direct = WHY(ONE_DEVICE);
static _Atomic int gpu;
static int chosen = -1, aliases, reported_devices = 1;
static bool hides_gpus;
static void (*close_libraries)(void);

bool mode_is_direct(void) {
  return mode >= DIRECT;
}
bool mode_is_pending(void) {
  return mode == PENDING;
}
bool mode_was_turned_off(void) {
  return mode == DIRECT_AFTER_HANDLING;
}
bool mode_hides_gpus(void) {
  return hides_gpus;
}
int mode_gpu(void) {
  return gpu;
}
const reason *mode_reason(void) {
  return why_direct;
}
cudaError_t mode_failure(void) {
  return failure;
}

cudaError_t mode_check_ordinal(int ordinal) {
  return ordinal >= 0 && ordinal < aliases ? cudaSuccess : cudaErrorInvalidDevice;
}

static void note_cause(const char *what) {
  if (what && !*cause) snprintf(cause, sizeof cause, "%s", what);
}

static void say_that_splitting_is_off(void) {
  static detailed_reason storage;
  why_direct = reason_with(&storage, WHY(SPLITTING_OFF), cause);
  notice("%s", why_direct->text);
  RECORD(RECORDED_OFF, 0, {why_direct->text, strlen(why_direct->text) + 1});
}

// Many programs ignore CUDA's errors, and would go on to print results that they never computed.
static void exit_for_bad_setting(void) {
  fflush(NULL);
  _exit(EXIT_FAILURE);
}

static cudaError_t check_release(int version) {
  if (version / 1000 == CUDART_VERSION / 1000) return cudaSuccess;
  notice("the program is linked with CUDA %d, but cu2mgpu was built for CUDA %d", version / 1000,
         CUDART_VERSION / 1000);
  return cudaErrorInitializationError;
}

// Its structures would not be those of the CUDA runtime that answers its calls.
void mgpu_linked_with_cuda(int version) {
  if (check_release(version)) exit_for_bad_setting();
}

static cudaError_t check_cuda_version(void) {
  int linked = 0;
  cudaRuntimeGetVersion(&linked);
  return check_release(linked);
}

static void leave_to_cuda(void) {
  gpu = 0;
  hides_gpus = false;
  mode = DIRECT;
}

static void choose_mode(void) {
  bool alone = has_cuda() && devices.count == 1 && !settings_need_the_runtime();
  const char *foreign = alone ? NULL : foreign_find(false);
  if (foreign && !has_cuda()) notice("CPU devices cannot share data with %s", foreign);
  note_cause(foreign);
  // Such code may count the GPUs for itself, unless the user has named one.
  bool off =
      has_cuda() && *cause && (!alone || (settings.kind == DEVICES_ALL && devices.gpu_count > 1));
  if (off) {
    say_that_splitting_is_off();
    leave_to_cuda();
  } else {
    gpu = devices.ordinals[0];
    aliases = (int)greater(devices.count, devices.gpu_count);
    hides_gpus = aliases > 1;
    reported_devices = devices.count;
    mode = alone ? DIRECT : HANDLING;
  }
  if (alone || off) {
    backend->close();
    devices_forget();
  }
}

// Whatever keeps the runtime from starting, CUDA gives the answers that it gave the original.
static void open_devices(void) {
  cudaError_t status = check_cuda_version();
  if (status == cudaSuccess) status = devices_open();
  if (status == cudaSuccess) {
    choose_mode();
    return;
  }
  if (settings.kind != DEVICES_ALL &&
      (status == cudaErrorInvalidDevice || status == cudaErrorNoDevice))
    exit_for_bad_setting();
  why_direct = WHY(NO_DEVICE);
  leave_to_cuda();
  if (settings.kind == DEVICES_LISTED) {
    gpu = settings.ordinals[0];
    aliases = (int)greater((uint64_t)gpu + 1, (uint64_t)settings.count);
    hides_gpus = true;
  }
}

// With several GPUs, nothing is started before the program has had its chance to choose one.
static bool await_choice(int ordinal) {
  int first, count = devices_choose_first(ordinal, &first);
  if (count > 1) note_cause(foreign_find(false));
  if (count < 2 || (*cause && mode != PENDING)) return false;
  gpu = first;
  aliases = count;
  hides_gpus = true;
  mode = PENDING;
  return true;
}

static void start(void) {
  if (!settings_read()) exit_for_bad_setting();
  lifetime_begin();
  if (!await_choice(-1)) open_devices();
}

void mode_choose_gpu(int ordinal) {
  if (mode == PENDING) await_choice(chosen = ordinal);
}

void mode_commit(void) {
  if (mode != PENDING) return;
  preferences_apply();
  open_devices();
}

void mode_await_choice(void) {
  if (!*cause && !failure && hides_gpus && mode != PENDING) await_choice(chosen);
}

// Afterwards all that the program holds is real, current and on its one GPU.
static cudaError_t hand_over(void) {
  TRY(transfer_gather_all());
  TRY(events_hand_over());
  captures_hand_over();
  return cudaSuccess;
}

static void turn_off(void) {
  say_that_splitting_is_off();
  if (backend && (failure = hand_over()))
    notice("the data could not be gathered on one GPU: %s", __real_cudaGetErrorString(failure));
  else
    mode = backend ? DIRECT_AFTER_HANDLING : DIRECT;
}

static void react_to(const char *what) {
  if (!what || mode_is_direct() || failure) return;
  note_cause(what);
  if (mode <= PENDING) return;
  if (!has_cuda())
    notice("CPU devices cannot share data with %s", what);
  else
    turn_off();
}

void mode_update(void) {
  if (mode == UNDECIDED)
    start();
  else if (mode == HANDLING)
    react_to(foreign_find(false));
}

cudaError_t mode_ready(void) {
  if (!failure && !backend) failure = devices_open();
  return failure ? failure : modules_place_managed();
}

cudaError_t mode_unsupported(const char *feature) {
  notice("CPU devices do not support %s", feature);
  return cudaErrorNotSupported;
}

cudaError_t mode_turn_off(const char *feature) {
  if (!has_cuda()) return mode_unsupported(feature);
  if (mode_is_direct()) return cudaErrorNotSupported;
  react_to(feature);
  return failure ? failure : TURNED_OFF;
}

void mode_before_close(void (*close)(void)) {
  close_libraries = close;
}

void mode_close(void) {
  captures_abandon();
  graphs_close();
  pools_close();
  if (backend) {
    reported_devices = devices.count;
    queues_finish(BLOCK_LOCKED);
    if (close_libraries) close_libraries();
    events_close();
    user_streams_close();
    host_memory_close();
    graphics_close();
    modules_forget_managed();
    preferences_reset();
    devices_close();
  }
  if (mode == DIRECT_AFTER_HANDLING) mode = DIRECT;
}

int mode_devices(void) {
  return backend ? devices.count : reported_devices;
}

void mgpu_turn_off(const char *name) {
  call_lock();
  if (has_cuda()) react_to(name);
  call_unlock();
}

int mgpu_refusal(const char *name) {
  if (!call_begin(DESPITE_FAULT)) return cudaSuccess;
  cudaError_t status = call_refusal();
  status = call_end(status ? status : mode_turn_off(name));
  return status == TURNED_OFF ? 0 : (int)status;
}

bool mgpu_handles_calls(void) {
  bool handles = call_begin(DESPITE_FAULT);
  if (handles) call_unlock();
  return handles;
}

void mgpu_library_loaded(const char *name) {
  if (mode_is_direct() || call_is_in_progress()) return;
  call_lock();
  if (name && strstr(name, "libcuda.so")) react_to("the driver API");
  if (name && library_is_known_by_symbols(basename(name))) react_to(basename(name));
  if (mode == HANDLING) mode_update();
  call_unlock();
}

// The loader's lock is held, and a thread in the runtime may be waiting for it. So the runtime's
// own is taken only when there is something to do.
void mgpu_library_arriving(void) {
  if (mode != HANDLING || call_is_in_progress() || !foreign_is_arriving()) return;
  call_lock();
  react_to(foreign_find(true));
  call_unlock();
}
