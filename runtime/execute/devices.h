// The devices as a whole, from their opening to the report.
#pragma once

#include "runtime/base/status.h"

// Fills `devices` as `settings` ask, with those of a cluster's other ranks, and starts none.
cudaError_t devices_open(void);

// Measures how fast bytes go between devices, by the route that mirroring takes. The first call
// replaces the estimate in `devices.speeds` and returns true. It starts device 1, waits only for
// its own copies, and may outdate plans.
bool devices_measure_links(void);

// Waits for all work, then frees everything below runtime/api and closes the devices, as
// cudaDeviceReset does. Registrations and the report's counts stay.
void devices_close(void);

void devices_report(int count); // once, at exit; the count is 1 if calls went straight to CUDA
