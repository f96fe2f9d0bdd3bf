// One run of a program that is being compared, and all that it left behind.
#pragma once
#include "driver/tool.h"

typedef struct {
  strings command; // its first word is where each program is put in turn, so that argv[0] agrees
  const char *input;
  strings files; // that it is expected to write
  const char *scratch;
  const char *visible_gpus; // for CUDA_VISIBLE_DEVICES; NULL to leave it as it is
} trial_setup;

typedef struct {
  int status;
  double seconds;
  text output, messages;
  text *files; // one for each of the setup's; no `at` if this run did not write it

  bool has_report; // the rest is from the runtime's
  unsigned long long launches, split, bytes_between_devices;
  strings unsplit; // "kernel: reason"
} trial;

// `devices` is for MGPU_DEVICES. Returns NULL, or why the run could not be made or read, as when
// the runtime refuses its settings.
const char *run_trial(const tool *self, const trial_setup *setup, const char *program,
                      const char *devices, trial *out);
