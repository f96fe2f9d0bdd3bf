// Refuses kernels whose threads wait for one another anywhere but at a barrier or in step. The C
// runs each warp until it ends or comes to a barrier, and only the interpreter can take turns.
#include "runtime/device/native/compiler/kernel.h"

// A counter's old value is usually a place to store in, so it counts only if it can end a loop.
enum { COUNTED = 1, POLLED = 2 };

static bool is_in(flow_loop l, uint32_t index) {
  return index >= l.first && index <= l.last;
}

static bool changes_in(const native_kernel *k, value_id id, flow_loop l, int depth) {
  enum { DEEPEST = 12 };
  const value *v = value_at(k, id);
  if (!v->writers || depth == DEEPEST) return false;
  if (v->writers > 1) {
    for (uint32_t at = k->blocks.items[l.first].first; at < k->blocks.items[l.last].end; at++)
      if (k->ops.items[at].out[0] == id) return true;
    return false;
  }
  const op *writer = &k->ops.items[v->writer];
  for (int i = 0; is_in(l, writer->block) && i < STEP_INPUTS; i++)
    if (changes_in(k, writer->in[i], l, depth + 1)) return true;
  return false;
}

// One that moves on to another address, or expects another value, does not wait.
static uint8_t polling_of(const native_kernel *k, const op *o) {
  if (!o->step.polls || !o->out[0]) return 0;
  flow_loop l = innermost_loop(k, o->block);
  ptx_modifier operation = o->step.origin->operation;
  if (l.last == NOWHERE || changes_in(k, o->in[0], l, 0) ||
      (operation == PTX_MOD_CAS && changes_in(k, o->in[1], l, 0)))
    return 0;
  bool reads_only = value_at(k, o->in[1])->is_constant && !value_at(k, o->in[1])->constant;
  return (operation == PTX_MOD_ADD || operation == PTX_MOD_INC) && !reads_only ? COUNTED : POLLED;
}

// It spreads through a block's own memory too.
static void spread(native_kernel *k, const uint8_t *polling) {
  uint8_t stored = 0;
  for (bool grew = true; grew;) {
    grew = false;
    LIST_EACH (o, k->ops) {
      bool is_own =
          o->step.space == PTX_SHARED || o->step.space == PTX_LOCAL || o->step.space == PTX_GENERIC;
      uint8_t found = polling[o - k->ops.items] | (o->kind == OP_LOAD && is_own ? stored : 0);
      for (int i = 0; i < STEP_INPUTS; i++) found |= value_at(k, o->in[i])->polled;
      for (int i = 0; i <= STEP_OUTPUTS; i++) {
        bool is_output = i < STEP_OUTPUTS;
        if (is_output ? !o->out[i] : o->kind != OP_STORE || !is_own) continue;
        uint8_t *into = is_output ? &value_at(k, o->out[i])->polled : &stored;
        grew |= (found & ~*into) != 0;
        *into |= found;
      }
    }
  }
}

static void check_polls(native_kernel *k) {
  uint8_t *polling = ARENA_NEW(&k->memory, uint8_t, k->ops.count);
  for (size_t at = 0; at < k->ops.count; at++) polling[at] = polling_of(k, &k->ops.items[at]);
  spread(k, polling);
  for (size_t at = 0; at < k->ops.count; at++) {
    if (!polling[at]) continue;
    flow_loop l = innermost_loop(k, k->ops.items[at].block);
    for (uint32_t index = l.first; index <= l.last; index++) {
      const op *last = last_op(k, index);
      bool can_end = last->target == l.first || !is_in(l, last->target);
      if (last->is_conditional &&
          value_at(k, last->in[0])->polled & (can_end ? COUNTED | POLLED : POLLED))
        kernel_refuse(k, "it may wait in a loop for another thread to store a value");
    }
  }
}

bool op_is_meeting(const op *o) {
  return o->kind == OP_SHUFFLE || o->kind == OP_VOTE ||
         (o->kind == OP_BORROWED && o->step.role == STEP_PLAIN &&
          (o->step.origin->opcode == PTX_OP_MATCH || o->step.origin->opcode == PTX_OP_REDUX ||
           o->step.origin->opcode == PTX_OP_ELECT));
}

bool could_join_meeting(const native_kernel *k, uint32_t running, uint32_t parked) {
  LIST_EACH (o, k->ops) {
    if (op_is_meeting(o) && set_has(k->blocks.items[parked].reaches, o->block)) return true;
  }
  flow_loop l = innermost_loop(k, parked);
  return l.last != NOWHERE && is_in(l, running);
}

static void check_meetings(native_kernel *k) {
  bit_set meets = set_new(k, k->blocks.count);
  LIST_EACH (o, k->ops) {
    if (op_is_meeting(o) || o->kind == OP_BARRIER || o->kind == OP_IN_STEP)
      set_add(meets, o->block);
  }
  EACH_MEMBER(index, meets, k->blocks.count) {
    EACH_PARKED(parked, k, index) {
      for (size_t i = 0; i <= k->blocks.count / 64; i++)
        if (meets[i] & k->blocks.items[parked].reaches[i] & ~k->blocks.items[index].reaches[i])
          kernel_refuse(k, "a warp's threads may meet from the two sides of a branch");
    }
  }
}

void kernel_check_progress(native_kernel *k) {
  check_polls(k);
  check_meetings(k);
}
