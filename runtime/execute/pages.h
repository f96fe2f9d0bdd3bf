// Gives the pages of managed memory the places that plan/pages.h finds, by advice and prefetches.
#pragma once
#include "runtime/order/stream.h"
#include "runtime/plan/plan.h"

cudaError_t pages_place(stream_op *op, const plan_use *use);
