// A kernel's attributes, and how many of its blocks fit on a multiprocessor.
#pragma once
#include "runtime/launch/launch.h"

// cudaErrorCooperativeLaunchTooLarge for a grid that no sm_90 GPU could run all at once.
cudaError_t cpu_check_cooperative(const void *symbol, const launch_request *request);
