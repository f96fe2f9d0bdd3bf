// A launch as a command and its payload.
#pragma once
#include "runtime/cluster/command.h"

launch_heading launch_pack(const device_launch *l, packet *payload);
cudaError_t launch_submit(device_queue *queue, const launch_heading *heading, const void *payload);
