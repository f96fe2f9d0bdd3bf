// What CPU devices say of themselves: the limits of an sm_90 GPU.
#pragma once
#include "runtime/base/status.h"

void properties_of_cpu(struct cudaDeviceProp *out);
cudaError_t attribute_of_cpu(enum cudaDeviceAttr attribute, int *out);
