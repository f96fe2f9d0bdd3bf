#include "runtime/libraries/call_plans.h"

#include "runtime/base/settings.h"
#include "runtime/base/table.h"

enum { MOST_PLANS_KEPT = 1024 };

typedef struct {
  array_call call;
  plan plan;
} kept_plan;

static table kept_plans; // by axis and call
static uint64_t kept_epoch;

bool call_is_located(const array_call *call) {
  for (const operand *o = call->operands; o < call->operands + call->operand_count; o++) {
    const allocation *a = allocation_at(o->address);
    if (!a || !operand_lies_within(o, a)) return false;
  }
  return true;
}

static void release(void *kept) {
  plan_free(&((kept_plan *)kept)->plan);
  free(kept);
}

cudaError_t call_plan(const array_call *call, int axis, plan **out) {
  array_call located = *call;
  for (int i = 0; i < call->operand_count; i++)
    located.operands[i].allocation = allocation_at(call->operands[i].address);
  table_key key = table_key_of((uint64_t)axis, &located, sizeof located);
  kept_plan *kept = table_find(&kept_plans, key);
  if (!kept) {
    TRY(allocated((kept = malloc(sizeof *kept))));
    // Under `auto`, one device must be able to add in the same order as several.
    *kept = (kept_plan){located, {&devices, .keeps_order = settings.split == SPLIT_AUTO}};
    key.bytes = &kept->call;
    if (!plan_array_call(&kept->plan, &located, axis) || !table_set(&kept_plans, key, kept)) {
      release(kept);
      return cudaErrorMemoryAllocation;
    }
  }
  *out = &kept->plan;
  return cudaSuccess;
}

void call_plans_tidy(void) {
  if (kept_epoch != allocations_epoch() || kept_plans.count > MOST_PLANS_KEPT) call_plans_close();
  kept_epoch = allocations_epoch();
}

void call_plans_close(void) {
  table_clear(&kept_plans, release);
}
