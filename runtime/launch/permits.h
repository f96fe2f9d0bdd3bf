// What a kernel is allowed to touch on a strict device.
#pragma once
#include "runtime/launch/kernel.h"
#include "runtime/launch/plan.h"

typedef LIST(device_permit) permit_list;

// Its footprint, less any bytes that are stale there. With no plan, all the memory there is.
cudaError_t permits_make(permit_list *out, kernel *k, const plan *p, int device);
void permits_free(permit_list *permits);
