// Why an operation is not split, as a value. Where there is no reason, there is NULL.
#pragma once

#include <stddef.h>

typedef enum {
#define REASON(name, text, advice) WHY_##name,
#include "runtime/base/reasons.def"
#undef REASON
} reason_id;

typedef struct {
  reason_id id;
  const char *text;   // for the report: "it uses the result of an atomic"
  const char *advice; // what its author can change, or NULL
} reason;

extern const reason reasons[];
#define WHY(name) (&reasons[WHY_##name])

typedef struct {
  reason reason;
  char text[340];
} detailed_reason;

// For a reason that takes a detail. The result lies in `storage`.
const reason *reason_with(detailed_reason *storage, const reason *why, const char *detail);
