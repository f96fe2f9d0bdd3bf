// What small allocations hold, for the host to search for pointers.
#pragma once
#include "runtime/memory/allocation.h"

enum { LARGEST_SEARCHED = 4 << 20 };

typedef LIST(uint64_t) address_list;

// The aligned words that are large enough to be addresses. The list lasts until the
// allocation is written. NULL if it is too large, or if that would take a wait which is not allowed
// or which a hold is in the way of.
const address_list *contents_addresses(allocation *a, bool may_wait);

void contents_close(void);
