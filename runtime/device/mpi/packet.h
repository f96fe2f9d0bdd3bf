// Bytes that are put together for a message, and taken apart again in the same order. Each item
// starts at a multiple of 8 bytes, so it can be read where it lies.
#pragma once
#include "runtime/base/list.h"
#include "runtime/base/numbers.h"

typedef LIST(uint8_t) packet;

static inline size_t packet_padded(size_t size) {
  return round_up(size, sizeof(uint64_t));
}

void packet_add(packet *p, const void *data, size_t size); // ends the job for want of memory

// The item at `*at`, which moves on to the next.
static inline const void *packet_take(const uint8_t **at, size_t size) {
  const void *item = *at;
  *at += packet_padded(size);
  return item;
}
