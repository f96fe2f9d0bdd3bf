// Which devices hold the current bytes of an allocation, once all queued work has run.
// Functions fail as those of regions/sets.h do.
#pragma once
#include "runtime/memory/allocation.h"

bool directory_start(allocation *a); // window memory is zeros, and the rest is on device 0
void directory_free(allocation *a);

// Takes the maps, and leaves the old ones in their place.
void directory_swap(allocation *a, directory_state *state);

bool directory_add_holders(allocation *a, const bytemap *holders);
bool directory_drop_holder(allocation *a, byte_range range, int device);

// The bytes have new values, and only their `owners` hold them or are about to.
void directory_write(allocation *a, const bytemap *owners);

// The bytes of `fills` now have those values. The caller must fill the replicas of `owners`, which
// names one device for each of them that had a holder.
bool directory_fill(allocation *a, const bytemap *fills, const bytemap *owners);

// A copy or a fill has replaced that many of its bytes.
void directory_note_renewal(allocation *a, uint64_t bytes);

static inline size_t directory_pieces(const allocation *a) {
  return a->holders.count + a->fills.count;
}

// For all of it, whatever the directory was like.
bool directory_give_all_to(allocation *a, int device);
bool directory_is_all_on(const allocation *a, int device);

// Tells devices that check the runtime's work of a change to an allocation: see device_audit.
#define AUDIT(a, event, ...)                                                                       \
  (backend->audit && is_mirrored(a) ? backend->audit->event(&(a)->current, __VA_ARGS__) : (void)0)
