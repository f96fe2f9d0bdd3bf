// Lets a split go ahead only as far as the evidence (see evidence.h) allows.
#pragma once

#include "runtime/launch/split.h"

#define AWAITING_A_CHECK "its first split was still being compared with one device's result"

// Says how the split is to run, or sets `why_not`. It may renew the split's survey.
cudaError_t doubt_split(const pending_launch *l, split *found, launch_choice *out);
