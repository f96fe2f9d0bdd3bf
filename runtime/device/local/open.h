// Opens the devices of this process with the back end that the settings ask for.
#pragma once

#include "runtime/base/status.h"

// Fills `devices`, and starts none of them. `share_gpus` may narrow the settings once the driver is
// loaded. Explains a failure on stderr, unless it is that there is no GPU and none was asked for.
cudaError_t devices_open_local(void (*share_gpus)(void));
