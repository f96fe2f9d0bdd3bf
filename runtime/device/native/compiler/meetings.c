// Refuses kernels whose shuffles, votes and barriers need threads that have branched past them.
#include "runtime/device/native/compiler/kernel.h"

bool op_is_meeting(const op *o) {
  return o->kind == OP_SHUFFLE || o->kind == OP_VOTE ||
         (o->kind == OP_BORROWED && o->step.role == STEP_PLAIN &&
          (o->step.origin->opcode == PTX_OP_MATCH || o->step.origin->opcode == PTX_OP_REDUX ||
           o->step.origin->opcode == PTX_OP_ELECT));
}

bool op_needs_others(const op *o) {
  return op_is_meeting(o) || o->kind == OP_BARRIER || o->kind == OP_IN_STEP;
}

bool could_join_meeting(const native_kernel *k, uint32_t running, uint32_t parked) {
  LIST_EACH (o, k->ops) {
    if (op_is_meeting(o) && set_has(k->blocks.items[parked].reaches, o->block)) return true;
  }
  flow_loop l = innermost_loop(k, parked);
  return l.last != NOWHERE && loop_has(l, running);
}

// Threads that have passed a rest by another way stay parked until its own threads go on.
static void check_rests(native_kernel *k) {
  for (uint32_t rest = 0; rest < k->blocks.count; rest++) {
    if (last_op(k, rest)->kind != OP_REST) continue;
    const flow_block *way_back = &k->blocks.items[k->blocks.items[rest].successors[0]];
    const uint64_t *after = k->blocks.items[way_back->successors[0]].reaches;
    EACH_PARKED(parked, k, rest) {
      LIST_EACH (o, k->ops) {
        bool publishes =
            (o->kind == OP_STORE || o->kind == OP_UPDATE) && o->step.space != PTX_LOCAL;
        if (publishes && set_has(k->blocks.items[parked].reaches, o->block) &&
            !set_has(after, o->block))
          kernel_refuse(
              k, "a warp may meet after a wait for its threads on the other side of a branch");
      }
    }
  }
}

void kernel_check_meetings(native_kernel *k) {
  check_rests(k);
  bit_set meets = set_new(k, k->blocks.count);
  LIST_EACH (o, k->ops) {
    if (!op_needs_others(o)) continue;
    if (k->number)
      kernel_refuse(k, "a function that is not inlined has a barrier, a shuffle or a vote");
    set_add(meets, o->block);
  }
  EACH_MEMBER(index, meets, k->blocks.count) {
    EACH_PARKED(parked, k, index) {
      if (k->ops.items[k->blocks.items[parked].first].ends_rest) continue; // they had parted before
      for (size_t i = 0; i <= k->blocks.count / 64; i++)
        if (meets[i] & k->blocks.items[parked].reaches[i] & ~k->blocks.items[index].reaches[i])
          kernel_refuse(k, "a warp's threads may meet from the two sides of a branch");
    }
  }
}
