// The entries of a record, for those who play it back.
#pragma once

#include "driver/predict/reader.h"
#include "runtime/execute/record.h"

typedef ARRAY(record_part) record_parts;

typedef struct {
  record_kind kind;
  uint64_t id;
  record_parts parts; // with room for one, even if it has none
} entry;

// Takes the entry at `*at`, into one that may hold another's parts. False at the end.
bool record_next(arena *memory, const record *r, const char **at, entry *out);
double record_seconds(const record *r, size_t operation); // of a launch or a call, by their order
