// The devices as a whole, from their opening to the report.
#pragma once

#include "runtime/base/status.h"

// Fills `devices` as `settings` ask, with those of a cluster's other ranks, and starts none.
cudaError_t devices_open(void);

// Waits for all work, then frees everything below runtime/api and closes the devices, as
// cudaDeviceReset does. Registrations and the report's counts stay.
void devices_close(void);

void devices_report(int count); // once, at exit; the count is 1 if calls went straight to CUDA

// Before they open: the program has chosen that GPU, or with -1, none. As devices_foresee
// otherwise.
int devices_choose_first(int ordinal, int *first);
