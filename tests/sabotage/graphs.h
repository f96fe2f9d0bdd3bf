// See graphs.c.
#pragma once

#include "runtime/device/device.h"

void add_graphs(void); // to the open back end, and makes every launch seem short enough to be held
