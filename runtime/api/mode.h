// Who carries out the program's calls: the runtime, or CUDA directly. The choice is made at the
// first call. CUDA gets them when there is only one GPU, and when splitting is turned off, which
// may also happen in mid-run and is never undone.
#pragma once
#include "runtime/base/reason.h"
#include "runtime/base/status.h"

// A body's result when it has turned splitting off: the call is then made again.
#define TURNED_OFF ((cudaError_t)-1)

// These six need no lock.
bool mode_is_pending(void); // the program may yet choose which GPU is the first, and none is open
bool mode_is_direct(void);
bool mode_was_turned_off(void);  // in mid-run, so that the program still holds objects of ours
bool mode_hides_gpus(void);      // the program sees one device, and CUDA would show it otherwise
int mode_gpu(void);              // CUDA's number for that device
const reason *mode_reason(void); // why calls are direct, for the report

// Makes the choice, or revises it if the program has loaded more libraries.
void mode_update(void);
void mode_choose_gpu(int ordinal); // only while that is pending
void mode_commit(void);            // ends that
void mode_await_choice(void);      // again, after a reset
cudaError_t mode_failure(void);    // what stopped the runtime for good, if anything did
cudaError_t mode_ready(void);      // that, or else opens the devices if they were reset

// cudaErrorInvalidDevice unless the ordinal is an alias of the program's device.
cudaError_t mode_check_ordinal(int ordinal);

// For a feature that the runtime lacks. TURNED_OFF, or an error if there is no GPU to go on with.
cudaError_t mode_turn_off(const char *feature);
cudaError_t mode_unsupported(const char *feature); // on CPU devices: a notice and the error

// Frees all that the program has on the devices, and closes them until its next call.
void mode_close(void);
int mode_devices(void); // how many it started with; 1 if calls went straight to CUDA
void mode_before_close(void (*close)(void)); // for the libraries, once the devices are idle
