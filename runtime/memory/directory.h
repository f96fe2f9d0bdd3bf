// Which devices hold the current bytes of an allocation, once all queued work has run.
//
// Maps here give each byte a set of devices. A function that returns false has changed nothing: it
// met strides that clash, or ran out of memory.
#pragma once
#include "runtime/memory/allocation.h"

bool directory_start(allocation *a); // window memory is zeros, and the rest is on device 0
void directory_free(allocation *a);

// An allocation's two maps, apart from it.
typedef struct {
  bytemap holders, fills;
} directory_state;

bool directory_state_copy(directory_state *out, const directory_state *state);
void directory_state_free(directory_state *state);

// Takes the maps, and leaves the old ones in their place.
void directory_swap(allocation *a, directory_state *state);

// The devices of `wanted` that do not hold each byte.
bool directory_missing(bytemap *out, const allocation *a, const bytemap *wanted);

bool directory_add_holders(allocation *a, const bytemap *holders);
bool directory_drop_holder(allocation *a, byte_range range, int device);

// The bytes have new values, and only their `owners` hold them or are about to.
void directory_write(allocation *a, const bytemap *owners);

// The bytes of `fills` now have those values. Of their holders only the first stays one, as
// `owners` says, and the caller must fill its replica.
bool directory_fill(allocation *a, const bytemap *fills, bytemap *owners);

// A copy or a fill has replaced that many of its bytes.
void directory_note_renewal(allocation *a, uint64_t bytes);

static inline size_t directory_pieces(const allocation *a) {
  return a->holders.count + a->fills.count;
}

// For all of it, whatever the directory was like.
bool directory_give_all_to(allocation *a, int device);
bool directory_is_all_on(const allocation *a, int device);

// Helpers for maps of device sets.
bool sets_label(bytemap *out, const bytemap *bytes, uint64_t set);     // each byte gets `set`
bool sets_select(bytemap *out, const bytemap *sets, uint64_t allowed); // each keeps only those
bool sets_lowest(bytemap *out, const bytemap *sets);                   // each keeps only its first
bool sets_override(bytemap *out, const bytemap *sets, const bytemap *newer);
uint64_t sets_union(const bytemap *sets);
void sets_add_bytes(const bytemap *sets, uint64_t bytes[MAX_DEVICES]); // that each device has

static inline uint64_t rect_bytes(byte_rect r) {
  return r.width * r.rows;
}

static inline byte_range rect_hull(byte_rect r) {
  return (byte_range){r.offset, r.offset + (r.rows - 1) * r.pitch + r.width};
}

static inline byte_rect rect_of(byte_range r) {
  return (byte_rect){r.begin, r.end - r.begin, r.end - r.begin, 1};
}
