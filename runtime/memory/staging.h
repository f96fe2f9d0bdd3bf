// Copies between devices that are not peers, through pinned host memory.
#pragma once
#include "runtime/order/hazard.h"

// One end of a copy, and what orders its use.
typedef struct {
  device_place at;
  hazards *hazards;
  byte_range hull;
} copy_end;

enum { STAGING_SLOT_BYTES = 1 << 20 };

// A device sends from a queue of its own, so that it never waits behind what it is receiving.
typedef struct {
  uint64_t address;
  queue *sender;
  ticket filled;
  ticket_set emptied;
} staging_slot;

// The source's next slot, whose sender has been made to wait until it is empty.
cudaError_t staging_take(int source, staging_slot **out);

// The same for the host to fill, which has waited until it is empty.
cudaError_t staging_take_for_host(staging_slot **out);

// `q` is a queue of the destination. The copy is complete when its work so far is.
cudaError_t staging_copy(queue *q, const copy_end *to, const copy_end *from, uint64_t width,
                         uint64_t rows);
// Pinned memory for a small download, which the caller may keep while it lets go of the lock.
enum { STAGING_LOAN_BYTES = 256 << 10 };
cudaError_t staging_lend(char **out);
void staging_give_back(char *buffer);

void staging_close(void);
