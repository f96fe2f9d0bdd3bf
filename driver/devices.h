// Chooses the devices on which a program is tried, as values of MGPU_DEVICES.
#pragma once
#include "driver/tool.h"
#include "runtime/base/settings.h"

// As many as the driver shows, and 0 if there is no driver.
int count_gpus(void);

// Those GPUs if there are several, and else four contexts on the one.
const char *devices_on_gpus(arena *memory, const int *ordinals, int count);

// The same of the GPUs that a program would use, or with none, four CPU devices.
const char *default_devices(arena *memory);

// 1, 2, 4 and so on of the devices that are set, and then all.
strings growing_subsets(arena *memory, const runtime_settings *set);

// Whether those are several GPUs, none of them repeated.
bool are_separate_gpus(const runtime_settings *set);

// The CUDA_VISIBLE_DEVICES with which plain nvcc's program runs on the first of them. NULL if it
// does so already.
const char *first_gpu_alone(arena *memory, const runtime_settings *set);
