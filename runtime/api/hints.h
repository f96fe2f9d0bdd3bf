// Attributes of streams and graph nodes that change no result. They are kept only to be read back.
#pragma once
#include "runtime/base/list.h"
#include "runtime/base/status.h"

typedef LIST(cudaLaunchAttribute) hints;

// Whether a launch gives the same results without it.
bool attribute_is_hint(cudaLaunchAttributeID id);

cudaError_t hints_set(hints *set, cudaLaunchAttributeID id, const cudaLaunchAttributeValue *value);
cudaError_t hints_get(const hints *set, cudaLaunchAttributeID id, cudaLaunchAttributeValue *value);
cudaError_t hints_copy(hints *to, const hints *from);
