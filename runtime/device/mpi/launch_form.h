// A launch as a command and its payload. The payload holds all that the launch points to, so the
// caller's memory is its own again as soon as it is packed.
#pragma once
#include "runtime/device/mpi/command.h"
#include "runtime/device/mpi/packet.h"

launch_heading launch_pack(const device_launch *l, packet *payload);

// Unpacks it, and gives it to this rank's own back end.
cudaError_t launch_submit(device_queue *queue, const launch_heading *heading, const void *payload);
