#include "runtime/api/hints.h"

bool attribute_is_hint(cudaLaunchAttributeID id) {
  switch (id) {
  case cudaLaunchAttributeIgnore:
  case cudaLaunchAttributeAccessPolicyWindow:
  case cudaLaunchAttributeSynchronizationPolicy:
  case cudaLaunchAttributeProgrammaticStreamSerialization:
  case cudaLaunchAttributePriority:
  case cudaLaunchAttributeMemSyncDomainMap:
  case cudaLaunchAttributeMemSyncDomain: return true;
  default: return false;
  }
}

cudaError_t hints_set(hints *set, cudaLaunchAttributeID id, const cudaLaunchAttributeValue *value) {
  if (!value) return cudaErrorInvalidValue;
  LIST_EACH (hint, *set) {
    if (hint->id != id) continue;
    hint->val = *value;
    return cudaSuccess;
  }
  return allocated(LIST_ADD(*set, (cudaLaunchAttribute){.id = id, .val = *value}));
}

cudaError_t hints_get(const hints *set, cudaLaunchAttributeID id, cudaLaunchAttributeValue *value) {
  if (!value) return cudaErrorInvalidValue;
  memset(value, 0, sizeof *value);
  LIST_EACH (hint, *set) {
    if (hint->id == id) *value = hint->val;
  }
  return cudaSuccess;
}

cudaError_t hints_copy(hints *to, const hints *from) {
  if (to == from) return cudaSuccess;
  to->count = 0;
  LIST_EACH (hint, *from) {
    TRY(allocated(LIST_ADD(*to, *hint)));
  }
  return cudaSuccess;
}
