// The other ranks on this machine, as far as /proc shows them.
#pragma once
#include "runtime/device/mpi/launcher.h"

// Leaves the local ranks that see the same GPUs as this one. A script or the program itself may
// have given each its own CUDA_VISIBLE_DEVICES, and then those are not to be shared out again.
void siblings_narrow(launcher *l);
