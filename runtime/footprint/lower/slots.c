// Gives the slice's registers slots in an evaluation's states, and finds which are live where.
// Registers that never outlive a block share slots, which keeps states small.
#include "runtime/footprint/lower/flow.h"

enum { MAX_LIVENESS_WORDS = 1 << 22 };
static const uint32_t NO_SLOT = UINT32_MAX;

// The steps of a block's slice, and then its branch.
static const step *evaluated_step(const flow_block *block, uint32_t index) {
  if (index == block->slice_count) return block->branch;
  return index < block->slice_count ? block->slice[index] : NULL;
}

static register_id evaluated_input(const flow *code, const step *at, int index) {
  register_id input = flow_evaluated_inputs(at) >> index & 1 ? at->in[index] : 0;
  return code->registers.items[input].is_constant ? 0 : input;
}

static register_id evaluated_result(const step *at) {
  return at->kind == STEP_ACCESS ? 0 : at->result;
}

static void number_lasting(flow *code) {
  uint32_t *written_in = ARENA_NEW(&code->memory, uint32_t, code->registers.count);
  LIST_EACH (each, code->registers) each->slot = NO_SLOT;
  for (uint32_t block = 1; block < code->blocks.count; block++) {
    const step *at;
    for (uint32_t i = 0; (at = evaluated_step(&code->blocks.items[block], i)); i++) {
      for (int j = 0; j < 3; j++) {
        register_id input = evaluated_input(code, at, j);
        if (input && written_in[input] != block && code->registers.items[input].slot == NO_SLOT)
          code->registers.items[input].slot = code->lasting_slots++;
      }
      written_in[evaluated_result(at)] = block;
    }
  }
}

// A register that several blocks write, each for itself, takes a lasting slot as well.
static void number_passing(flow *code) {
  for (register_id i = 1; i < code->registers.count; i++) {
    const step *writer;
    int writers = 0;
    EACH_WRITER(writer, code, i) writers += writer->in_slice;
    if (writers > 1 && code->registers.items[i].slot == NO_SLOT)
      code->registers.items[i].slot = code->lasting_slots++;
  }
  code->slot_count = code->lasting_slots;
  LIST_EACH (block, code->blocks) {
    uint32_t next = code->lasting_slots;
    for (uint32_t i = 0; i < block->slice_count; i++) {
      register_id result = evaluated_result(block->slice[i]);
      if (result && code->registers.items[result].slot == NO_SLOT)
        code->registers.items[result].slot = next++;
    }
    if (next > code->slot_count) code->slot_count = next;
  }
}

static void set_live(const flow *code, uint64_t *live, register_id named, bool is_live) {
  uint32_t slot = code->registers.items[named].slot;
  if (!named || slot >= code->lasting_slots) return;
  uint64_t bit = UINT64_C(1) << slot % 64;
  live[slot / 64] = is_live ? live[slot / 64] | bit : live[slot / 64] & ~bit;
}

static void live_before(const flow *code, const flow_block *block, size_t words, uint64_t *live) {
  memset(live, 0, words * sizeof *live);
  for (int i = 0; i < block->next_count; i++)
    for (size_t word = 0; word < words; word++)
      live[word] |= code->blocks.items[block->next[i]].live[word];
  for (uint32_t i = block->slice_count + (block->branch != NULL); i--;) {
    const step *at = evaluated_step(block, i);
    set_live(code, live, evaluated_result(at), false);
    for (int j = 0; j < 3; j++) set_live(code, live, evaluated_input(code, at, j), true);
  }
}

static void find_live(flow *code) {
  size_t words = code->lasting_slots / 64 + 1, count = code->blocks.count;
  if (words * count > MAX_LIVENESS_WORDS) flow_refuse(code, WHY(TOO_LARGE));
  uint64_t *sets = ARENA_NEW(&code->memory, uint64_t, words * (count + 1));
  uint64_t *latest = sets + words * count;
  for (size_t i = 0; i < count; i++) code->blocks.items[i].live = sets + words * i;
  for (bool changed = true; changed;) {
    changed = false;
    for (size_t i = count; i--;) {
      live_before(code, &code->blocks.items[i], words, latest);
      changed |= memcmp(sets + words * i, latest, words * sizeof *latest) != 0;
      memcpy(sets + words * i, latest, words * sizeof *latest);
    }
  }
}

static void find_carried(flow *code, uint32_t loop, uint32_t *listed_in) {
  flow_loop *found = &code->loops.items[loop];
  const uint64_t *live = code->blocks.items[found->header].live;
  for (uint32_t block = found->header; block <= found->last; block++) {
    if (!flow_loop_holds(code, loop, block)) continue;
    for (uint32_t i = 0; i < code->blocks.items[block].slice_count; i++) {
      register_id result = evaluated_result(code->blocks.items[block].slice[i]);
      uint32_t slot = code->registers.items[result].slot;
      if (!flow_is_live(code, live, result) || listed_in[slot] == loop) continue;
      listed_in[slot] = loop;
      ARENA_ADD(&code->memory, found->carried, result);
    }
  }
}

void flow_assign_slots(flow *code) {
  number_lasting(code);
  number_passing(code);
  find_live(code);
  code->slot_bits = ARENA_NEW(&code->memory, uint8_t, code->lasting_slots);
  LIST_EACH (each, code->registers)
    if (each->slot < code->lasting_slots) code->slot_bits[each->slot] = each->bits;
  uint32_t *listed_in = ARENA_NEW(&code->memory, uint32_t, code->lasting_slots);
  for (uint32_t loop = 1; loop < code->loops.count; loop++) find_carried(code, loop, listed_in);
}
