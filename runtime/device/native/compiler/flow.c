// Divides the operations into blocks, and finds the values that are live at each.
#include "runtime/device/native/compiler/kernel.h"

static size_t words_for(size_t members) {
  return members / 64 + 1;
}

bit_set set_new(native_kernel *k, size_t members) {
  return ARENA_NEW(&k->memory, uint64_t, words_for(members));
}

void set_clear(bit_set set, size_t members) {
  memset(set, 0, words_for(members) * sizeof *set);
}

bool set_meets(const uint64_t *one, const uint64_t *other, size_t members) {
  for (size_t i = 0; i < words_for(members); i++)
    if (one[i] & other[i]) return true;
  return false;
}

bool set_unite(bit_set into, const uint64_t *added, size_t members) {
  uint64_t fresh = 0;
  for (size_t i = 0; i < words_for(members); i++) {
    fresh |= added[i] & ~into[i];
    into[i] |= added[i];
  }
  return fresh;
}

uint32_t set_next(const uint64_t *set, size_t members, uint32_t from) {
  for (; from < members; from = (from | 63) + 1)
    if (set[from / 64] >> from % 64) return from + (uint32_t)lowest_of(set[from / 64] >> from % 64);
  return NOWHERE;
}

void step_back_over(const op *o, bit_set live) {
  for (int i = 0; i < STEP_OUTPUTS; i++) live[o->out[i] / 64] &= ~(UINT64_C(1) << o->out[i] % 64);
  for (int i = 0; i < STEP_INPUTS; i++) set_add(live, o->in[i]);
}

void live_at_end(const native_kernel *k, uint32_t index, bit_set live) {
  const flow_block *b = &k->blocks.items[index];
  set_clear(live, k->values.count);
  for (int i = 0; i < 2 && b->successors[i] != NOWHERE; i++)
    set_unite(live, k->blocks.items[b->successors[i]].live, k->values.count);
}

uint32_t next_parked(const native_kernel *k, uint32_t running, uint32_t after) {
  return set_next(k->blocks.items[running].parked, k->blocks.count, after + 1);
}

static void divide(native_kernel *k, uint32_t *block_of_label) {
  for (uint32_t index = 0; index < k->ops.count; index++) {
    op *o = &k->ops.items[index];
    if (!index || o->label || o[-1].kind >= OP_BARRIER)
      ARENA_ADD(&k->memory, k->blocks,
                (flow_block){.first = index, .live = set_new(k, k->values.count)});
    block_of_label[o->label] = o->block = (uint32_t)k->blocks.count - 1;
    k->blocks.items[o->block].end = index + 1;
  }
}

// Threads that have nothing left to do need not wait anywhere.
static uint32_t unless_exit(const native_kernel *k, uint32_t index) {
  if (index >= k->blocks.count) return NOWHERE;
  const op *first = &k->ops.items[k->blocks.items[index].first];
  return first[first->label != 0].kind == OP_EXIT ? NOWHERE : index;
}

static void connect(native_kernel *k, uint32_t index, const uint32_t *block_of_label) {
  flow_block *b = &k->blocks.items[index];
  op *last = &k->ops.items[b->end - 1];
  bool jumps = last->kind == OP_JUMP;
  last->target = jumps ? unless_exit(k, block_of_label[last->destination]) : NOWHERE;
  bool goes_on = last->kind != OP_EXIT && (!jumps || last->is_conditional);
  uint32_t next = goes_on ? unless_exit(k, index + 1) : NOWHERE;
  b->successors[0] = (uint32_t)lesser(next, last->target);
  b->successors[1] = next == last->target ? NOWHERE : (uint32_t)greater(next, last->target);
}

static void find_reach(native_kernel *k) {
  for (uint32_t index = (uint32_t)k->blocks.count; index-- > 0;) {
    flow_block *b = &k->blocks.items[index];
    b->parked = set_new(k, k->blocks.count);
    b->reaches = set_new(k, k->blocks.count);
    set_add(b->reaches, index);
    for (int i = 0; i < 2; i++)
      if (b->successors[i] > index && b->successors[i] != NOWHERE)
        set_unite(b->reaches, k->blocks.items[b->successors[i]].reaches, k->blocks.count);
  }
}

void kernel_find_flow(native_kernel *k) {
  uint32_t *block_of_label = ARENA_NEW(&k->memory, uint32_t, k->labels + 1);
  k->blocks.count = 0;
  divide(k, block_of_label);
  for (uint32_t index = 0; index < k->blocks.count; index++) connect(k, index, block_of_label);
  find_reach(k);
  bit_set live = set_new(k, k->values.count);
  for (bool grew = true; grew;) {
    grew = false;
    for (uint32_t index = (uint32_t)k->blocks.count; index-- > 0;) {
      flow_block *b = &k->blocks.items[index];
      live_at_end(k, index, live);
      for (uint32_t at = b->end; at-- > b->first;) step_back_over(&k->ops.items[at], live);
      grew |= set_unite(b->live, live, k->values.count);
    }
  }
}

flow_loop innermost_loop(const native_kernel *k, uint32_t index) {
  flow_loop found = {0, NOWHERE};
  for (uint32_t last = index; last < k->blocks.count; last++) {
    uint32_t first = k->blocks.items[last].successors[0];
    if (first <= index && (found.last == NOWHERE || first >= found.first))
      found = (flow_loop){first, last};
  }
  return found;
}
