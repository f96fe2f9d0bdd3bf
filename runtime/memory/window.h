// Each device's window of addresses, and the chunks of memory behind it. The windows are alike.
// Ranges here are addresses in the first, whatever the device.
#pragma once
#include "runtime/base/list.h"
#include "runtime/device/device.h"

typedef struct {
  byte_range range;
  uint64_t claimed; // by which claim (see residency.h) it was last needed
} chunk;

typedef LIST(chunk) chunk_list;

cudaError_t windows_open(void); // does nothing if they are open
void windows_close(void);

byte_range window_first(void);
uint64_t window_shift(int device); // from the first, modulo 2^64

const chunk_list *window_chunks(int device); // in order of address
uint64_t window_room(int device);            // how much more it may map
uint64_t window_peak(int device);            // the most that it ever had mapped

// Grows whenever a chunk is unmapped.
uint64_t windows_epoch(void);

// Stamps the chunks that have part of a range, and returns how many of its bytes have none.
uint64_t window_stamp(int device, byte_range range, uint64_t claim);

// Where a range's first byte without a chunk is, or else its end.
uint64_t window_mapped_until(int device, byte_range range);
// The first stretch of a range that has no chunk, in whole granules and no longer than a chunk may
// be. False if there is none.
bool window_hole(int device, byte_range range, byte_range *hole);

cudaError_t window_map(int device, byte_range hole, uint64_t claim); // whatever its room
void window_unmap(int device, uint64_t address); // the chunk that starts there; nothing may use it
size_t window_chunk_from(int device, uint64_t address); // the first that ends above it
