// Maps that give each byte a set of devices. A function that returns false has changed nothing: it
// met strides that clash, or ran out of memory.
#pragma once

#include "runtime/base/numbers.h"
#include "runtime/regions/bytemap.h"

bool sets_label(bytemap *out, const bytemap *bytes, uint64_t set);     // each byte gets `set`
bool sets_select(bytemap *out, const bytemap *sets, uint64_t allowed); // each keeps only those
bool sets_lowest(bytemap *out, const bytemap *sets);                   // each keeps only its first
bool sets_without(bytemap *out, const bytemap *sets, const bytemap *removed);
bool sets_override(bytemap *out, const bytemap *sets, const bytemap *newer);
uint64_t sets_union(const bytemap *sets);
void sets_add_bytes(const bytemap *sets, uint64_t bytes[MAX_DEVICES]); // that each device has

// An allocation's directory, apart from it: who holds each byte, and 1 + the value of filled bytes.
typedef struct {
  bytemap holders, fills;
} directory_state;

bool directory_state_copy(directory_state *out, const directory_state *state);
void directory_state_free(directory_state *state);
