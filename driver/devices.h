// Chooses the devices on which a program is tried, as values of MGPU_DEVICES.
#pragma once
#include "driver/tool.h"

// As many as the driver shows, and 0 if there is no driver.
int count_gpus(void);

// Every GPU if there are several, four contexts if there is one, and else four CPU devices.
const char *default_devices(arena *memory);

// 1, 2, 4 and so on of those devices, and then all. Empty if the setting is malformed.
strings growing_subsets(arena *memory, const char *devices);

// Whether these are several GPUs, none of them repeated.
bool are_separate_gpus(const char *devices);
