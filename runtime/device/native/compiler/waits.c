// Lets others run while a thread waits for them in a loop. After a few trips it jumps ahead to a
// *rest*, which leads back to the loop. The earliest threads always run, so those of its warp that
// have left the loop go on until they pass the rest, and may free a lock on their way. At the rest
// the warp stops, and other warps and blocks have a turn.
//
// A rest follows the last thing that they could do for others before the whole warp must meet.
// Where only a part meets, its threads wait in a loop of their own for those that are behind, and
// the others go on.
#include "runtime/device/native/compiler/build.h"

typedef struct wait {
  uint32_t head, latch; // the operations that begin the loop, and that jump back
  uint32_t rest;        // the operation that it lies before
  uint32_t patience;
  // Loops that share a rest all go back by way of the earliest, so that none starves another.
  const struct wait *earliest;
  uint32_t rest_label, return_label;
  value_id choice; // each thread's loop, or 0 if the rest is not shared
} wait;

typedef LIST(wait) wait_list;

static bool names_the_warp(const native_kernel *k, value_id members, int depth) {
  enum { DEEPEST = 4 };
  const value *v = value_at(k, members);
  if (v->is_constant) return (uint32_t)v->constant == UINT32_MAX;
  LIST_EACH (o, k->ops) {
    if (o->out[0] != members) continue;
    if (o->kind != OP_COMPUTE || o->meaning != MEANS_copy || depth == DEEPEST ||
        !names_the_warp(k, o->in[0], depth + 1))
      return false;
  }
  return true;
}

static bool needs_a_part(const native_kernel *k, const op *o) {
  return op_needs_others(o) && o->kind != OP_BARRIER && !names_the_warp(k, o->in[0], 0);
}

static bool needs_the_warp(const native_kernel *k, uint32_t first, uint32_t last) {
  for (const op *o = &k->ops.items[first]; o <= &k->ops.items[last]; o++)
    if (op_needs_others(o) && !needs_a_part(k, o)) return true;
  return false;
}

static void add_wait_for(native_kernel *k, value_id members) {
  uint32_t head = ++k->labels, past = ++k->labels;
  value_id behind = add_value(k, (value){.bytes = 4}), missed = add_value(k, (value){.bytes = 4});
  add_label(k, head);
  add_op(k, (op){.kind = OP_BEHIND, .out = {behind}});
  add_op(k, computation(MEANS_bitwise_and, missed, behind, members));
  add_jump_if_equal(k, past, missed, 0);
  add_jump(k, head, 0, false);
  add_label(k, past);
}

static void let_parts_wait(native_kernel *k) {
  __typeof__(k->ops) given = k->ops;
  bool *is_of_a_part = ARENA_NEW(&k->memory, bool, given.count);
  for (size_t at = 0; at < given.count; at++) is_of_a_part[at] = needs_a_part(k, &given.items[at]);
  memset(&k->ops, 0, sizeof k->ops);
  for (size_t at = 0; at < given.count; at++) {
    if (is_of_a_part[at]) add_wait_for(k, given.items[at].in[0]);
    add_op(k, given.items[at]);
  }
  finish_ops(k);
  kernel_find_flow(k);
}

static uint32_t place_of_rest(native_kernel *k, uint32_t head, uint32_t latch) {
  uint32_t place = latch + 1;
  if (needs_the_warp(k, head, latch)) return place;
  for (uint32_t at = place; at < k->ops.count; at++) {
    const op *o = &k->ops.items[at];
    bool goes_back = o->kind == OP_JUMP && o->target <= o->block;
    if (needs_the_warp(k, goes_back ? k->blocks.items[o->target].first : at, at)) break;
    if (goes_back || (o->kind != OP_COMPUTE && o->kind != OP_JUMP && o->kind != OP_LOAD))
      place = at + 1;
  }
  return place;
}

static void share_rests(native_kernel *k, wait_list waits) {
  LIST_EACH (w, waits) {
    wait *earliest = w;
    LIST_EACH (other, waits) {
      bool is_earlier =
          other->head == earliest->head ? other < earliest : other->head < earliest->head;
      if (other->rest == w->rest && is_earlier) earliest = other;
    }
    w->earliest = earliest;
    if (earliest != w && !earliest->choice) earliest->choice = add_value(k, (value){.bytes = 4});
    w->rest_label = ++k->labels;
    w->return_label = ++k->labels;
  }
}

static void add_latch(native_kernel *k, const op *jump, const wait *w) {
  uint32_t past = ++k->labels;
  value_id is_tired = add_value(k, (value){.bytes = 4});
  if (jump->is_conditional) add_jump(k, past, jump->in[0], !jump->is_negated);
  add_op(k, (op){.kind = OP_TIRE, .size = w->patience, .out = {is_tired}});
  add_jump(k, jump->destination, is_tired, true);
  if (w->earliest->choice)
    add_op(k, computation(MEANS_copy, w->earliest->choice, add_constant(k, w->latch), 0));
  add_jump(k, w->earliest->rest_label, 0, false);
  add_label(k, past);
}

static void add_rest(native_kernel *k, const wait *w) {
  uint32_t past = ++k->labels;
  add_jump(k, past, 0, false);
  add_label(k, w->rest_label);
  add_op(k, (op){.kind = OP_REST});
  add_jump(k, w->return_label, 0, false);
  add_label(k, past);
}

static void add_return(native_kernel *k, const op *given, wait_list waits, const wait *own) {
  add_jump(k, given[own->head].label, 0, false);
  add_label(k, own->return_label);
  k->ops.items[k->ops.count - 1].ends_rest = true;
  LIST_EACH (w, waits) {
    if (w->earliest == own && w != own)
      add_jump_if_equal(k, w->return_label, own->choice, add_constant(k, w->latch));
  }
}

static void rewrite(native_kernel *k, wait_list waits) {
  __typeof__(k->ops) given = k->ops;
  memset(&k->ops, 0, sizeof k->ops);
  for (uint32_t at = 0; at <= given.count; at++) {
    const wait *latched = NULL;
    LIST_EACH (w, waits) {
      if (w->earliest == w && w->rest == at) add_rest(k, w);
      if (w->latch == at) latched = w;
    }
    LIST_EACH (w, waits) {
      if (w->head == at) add_return(k, given.items, waits, w);
    }
    if (latched)
      add_latch(k, &given.items[at], latched);
    else
      add_op(k, at < given.count ? given.items[at] : (op){.kind = OP_EXIT});
  }
  finish_ops(k);
}

static wait_list find_waits(native_kernel *k) {
  const uint32_t *polling = kernel_find_polls(k);
  wait_list waits = {0};
  for (uint32_t index = 0; index < k->blocks.count; index++) {
    const flow_block *b = &k->blocks.items[index];
    if (b->successors[0] > index) continue;
    uint32_t head = k->blocks.items[b->successors[0]].first, latch = b->end - 1;
    bool is_for_a_part = head < latch && k->ops.items[head + 1].kind == OP_BEHIND;
    uint32_t patience = is_for_a_part ? 1 : polling[index];
    if (patience)
      ARENA_ADD(&k->memory, waits,
                (wait){head, latch, place_of_rest(k, head, latch), .patience = patience});
  }
  return waits;
}

void kernel_add_rests(native_kernel *k) {
  if (!find_waits(k).count) return;
  k->code->may_wait = true;
  let_parts_wait(k);
  wait_list waits = find_waits(k);
  share_rests(k, waits);
  rewrite(k, waits);
  kernel_find_flow(k);
}
