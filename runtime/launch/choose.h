// Decides where a launch runs: split when that is safe and wanted, and otherwise on one device.
#pragma once

#include "runtime/launch/whole.h"

// The kernel has been studied. The choice, and `l` with it, holds until the next call.
cudaError_t choose_launch(const launch_request *request, pending_launch *l, launch_choice *out);
