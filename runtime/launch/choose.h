// Decides where a launch runs: split when that is safe and wanted, and otherwise on one device.
#pragma once
#include "runtime/launch/parts.h"

// The kernel has been studied. The choice holds until the next call.
cudaError_t choose_launch(const launch_request *request, launch_choice *out);
