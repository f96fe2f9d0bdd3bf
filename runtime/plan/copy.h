// Plans the program's copies and fills. Each plan starts empty. These return false if the directory
// is too intricate for them, or for want of memory.
#pragma once

#include "runtime/plan/plan.h"

// One end of a copy or fill.
typedef struct {
  allocation *allocation; // NULL for host memory
  byte_rect bytes;        // offsets into it, or else addresses
  bool pageable;
  int homes;          // over how many devices the bytes that no one holds are to be spread
  bool also_on_first; // an upload goes there as well
} copy_side;

// An upload goes to the present users of its bytes. Device memory is read where it is, and a copy
// of it stays on the same device.
bool plan_copy(plan *p, const copy_side *to, const copy_side *from);
// Bytes that have a holder are filled there; the rest, wherever they are first needed.
bool plan_fill(plan *p, const copy_side *to, uint8_t value);
// Either of them, all on device 0, which first gets the source. A fill has none.
bool plan_copy_on_first(plan *p, const copy_side *to, const copy_side *from);

// One device for each of some bytes: its first holder, or where it should go if it has none.
bool plan_homes(bytemap *out, const machine *on, const allocation *a, const bytemap *bytes,
                int homes);
byte_range plan_slab(const allocation *a, int index, int count); // of bytes that have none
