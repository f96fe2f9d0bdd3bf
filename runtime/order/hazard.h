// The recent uses of one piece of memory, so that operations which conflict run in the order that
// they were issued, whatever their queues. Confined work (see hold.h) is the exception.
#pragma once
#include "runtime/order/queue.h"

typedef struct {
  byte_range range;
  bool writes;
  ticket ticket;
} hazard;

typedef LIST(hazard) hazards;

// Call the first before putting an operation in a queue, and the second after. Both take NULL.
cudaError_t hazards_await(const hazards *recent, queue *q, byte_range range, bool writes);
cudaError_t hazards_note(hazards *recent, ticket t, byte_range range, bool writes);
