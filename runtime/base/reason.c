#include "runtime/base/reason.h"

#include <stdio.h>

const reason reasons[] = {
#define REASON(name, text, advice) {WHY_##name, text, advice},
#include "runtime/base/reasons.def"
};

const reason *reason_with(detailed_reason *storage, const reason *why, const char *detail) {
  snprintf(storage->text, sizeof storage->text, why->text, detail);
  storage->reason = (reason){why->id, storage->text, why->advice};
  return &storage->reason;
}
