// Finds the loops in which a thread may be waiting for another to store a value.
#include "runtime/device/native/compiler/kernel.h"

// A counter's old value is usually a place to store in, so it counts only if it can end a loop.
enum { COUNTED = 1, POLLED = 2 };

// The trips after which others get a turn. Few of the loops that might wait do so.
enum { WHEN_POLLING = 8, WHEN_SCANNING = 256, WHEN_COUNTING = 1 << 16 };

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
  for (int i = 0; loop_has(l, writer->block) && i < STEP_INPUTS; i++)
    if (changes_in(k, writer->in[i], l, depth + 1)) return true;
  return false;
}

static bool has_fence(const native_kernel *k, flow_loop l) {
  for (uint32_t at = k->blocks.items[l.first].first; at < k->blocks.items[l.last].end; at++)
    if (k->ops.items[at].kind == OP_FENCE) return true;
  return false;
}

static bool only_reads(const native_kernel *k, const op *o) {
  const value *operand = value_at(k, o->in[1]);
  ptx_modifier operation = o->step.origin->operation;
  return o->kind == OP_LOAD || ((operation == PTX_MOD_ADD || operation == PTX_MOD_OR) &&
                                operand->is_constant && !operand->constant);
}

static uint8_t polling_of(const native_kernel *k, const op *o) {
  flow_loop l = innermost_loop(k, o->block);
  bool is_reloaded =
      o->kind == OP_LOAD && o->step.space <= PTX_GLOBAL && l.last != NOWHERE && has_fence(k, l);
  if (!(o->step.polls || is_reloaded) || !o->out[0]) return 0;
  ptx_modifier operation = o->step.origin->operation;
  if (operation == PTX_MOD_CAS && l.last != NOWHERE && changes_in(k, o->in[1], l, 0)) return 0;
  bool counts = operation == PTX_MOD_ADD || operation == PTX_MOD_INC || operation == PTX_MOD_DEC;
  return counts && !only_reads(k, o) ? COUNTED : POLLED;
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

static bool is_steered(const native_kernel *k, flow_loop l) {
  for (uint32_t index = l.first; index <= l.last; index++) {
    const op *last = last_op(k, index);
    bool can_end = last->target == l.first || !loop_has(l, last->target);
    if (last->is_conditional &&
        value_at(k, last->in[0])->polled & (can_end ? COUNTED | POLLED : POLLED))
      return true;
  }
  return false;
}

// A loop that moves on to another address does not wait, but one round it may scan many flags.
static uint32_t patience_for(const native_kernel *k, const op *o, uint8_t polling, flow_loop l) {
  bool is_innermost = innermost_loop(k, o->block).first == l.first;
  if (!changes_in(k, o->in[0], l, 0)) return polling == POLLED ? WHEN_POLLING : WHEN_COUNTING;
  bool scans = o->step.polls && o->step.space != PTX_SHARED && only_reads(k, o);
  return scans && !is_innermost ? WHEN_SCANNING : 0;
}

const uint32_t *kernel_find_polls(native_kernel *k) {
  uint8_t *polling = ARENA_NEW(&k->memory, uint8_t, k->ops.count);
  uint32_t *patience = ARENA_NEW(&k->memory, uint32_t, k->blocks.count);
  bool polls = false;
  for (size_t at = 0; at < k->ops.count; at++) {
    polling[at] = polling_of(k, &k->ops.items[at]);
    polls |= polling[at];
    if (k->number && polling[at] == POLLED)
      kernel_refuse(k,
                    "a function that is not inlined may wait for another thread to store a value");
  }
  if (!polls || k->number) return patience;
  spread(k, polling);
  for (uint32_t last = 0; last < k->blocks.count; last++) {
    flow_loop l = {k->blocks.items[last].successors[0], last};
    if (l.first > last || !is_steered(k, l)) continue;
    for (uint32_t at = k->blocks.items[l.first].first; at < k->blocks.items[last].end; at++) {
      uint32_t trips = polling[at] ? patience_for(k, &k->ops.items[at], polling[at], l) : 0;
      if (trips && (!patience[last] || trips < patience[last])) patience[last] = trips;
    }
  }
  return patience;
}
