// See graphs.c.
#pragma once

#include "runtime/device/device.h"

// For a test's program: how many launches have reached the devices.
unsigned long mgpu_test_launches(void);

void add_graphs(void); // to the open back end, and makes every launch seem short enough to be held
