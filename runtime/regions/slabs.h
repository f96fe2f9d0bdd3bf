// The outline of how some bytes are shared among devices: a few ranges, each of one device.
#pragma once

#include "runtime/base/list.h"
#include "runtime/regions/bytemap.h"

typedef struct {
  byte_range range;
  int device;
} slab;

typedef LIST(slab) slab_list;

// Bytes that several devices have are passed over, and small gaps are closed. It leaves the list
// empty if the devices' bytes are finely interleaved, and for want of memory.
void slabs_of(const bytemap *sets, int device_count, slab_list *out);
