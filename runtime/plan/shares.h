// What is fair for devices that are not alike: shares by their speed, or by their memory if the
// program's data would not fit so.
#pragma once
#include "runtime/device/machine.h"

// Of the first so many devices. They add up to 1. False if they are all equal.
bool shares_of(const machine *on, int width, double shares[MAX_DEVICES]);
