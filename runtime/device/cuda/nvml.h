// What NVIDIA's management library knows of a GPU, without starting it. If the library is missing
// or does not answer, the GPU counts as idle, and as far from all others.
#pragma once
#include "runtime/device/cuda/cuda.h"

bool nvml_is_busy(CUdevice gpu); // another process computes on it
uint64_t nvml_used_bytes(CUdevice gpu);
int nvml_distance(CUdevice one, CUdevice other); // by the switches and sockets between them
