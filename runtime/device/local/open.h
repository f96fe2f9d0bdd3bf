// Opens the devices of this process, as the settings ask.
#pragma once
#include "runtime/device/cuda/gpus.h"
#include "runtime/device/device.h"

// Fills `devices` and `backend`. It explains a failure, unless no GPU was asked for and there is at
// most one.
cudaError_t devices_open_local(const gpu_wishes *wishes);

// How many GPUs there are, if the settings leave them to be chosen; and of several, the first.
int devices_foresee(const gpu_wishes *wishes, int *first);
