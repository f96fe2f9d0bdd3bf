// Finds the blocks that a walk may pass over, because nothing in them bears on a footprint. Work in
// shared memory, such as the steps of a block's sum, is mostly of this kind.
#include "runtime/footprint/lower/flow.h"

enum { MAX_BLOCKS_SKIPPED = 64 };

static bool has_access(const flow_block *block) {
  for (uint32_t i = 0; i < block->slice_count; i++)
    if (block->slice[i]->kind == STEP_ACCESS) return true;
  return false;
}

// Loops are walked even so, since their trips count as work.
static void find_last_blocks(flow *code) {
  for (size_t i = code->blocks.count; i--;) {
    flow_block *block = &code->blocks.items[i];
    block->is_last = !block->loop && !has_access(block);
    for (int j = 0; j < block->next_count; j++)
      block->is_last &= code->blocks.items[block->next[j]].is_last;
  }
}

static bool writes_any(const flow *code, const flow_block *block, const uint64_t *live) {
  for (uint32_t i = 0; i < block->slice_count; i++)
    if (flow_is_live(code, live, block->slice[i]->result)) return true;
  return false;
}

static bool leads_only_up_to(const flow *code, uint32_t index, uint32_t end) {
  const flow_block *block = &code->blocks.items[index];
  for (int i = 0; i < block->next_count; i++)
    if (block->next[i] <= index || block->next[i] > end) return false;
  return block->next_count;
}

static bool is_idle_between(const flow *code, uint32_t branch, uint32_t end) {
  if (end - branch > MAX_BLOCKS_SKIPPED || !leads_only_up_to(code, branch, end)) return false;
  for (uint32_t i = branch + 1; i < end; i++) {
    const flow_block *block = &code->blocks.items[i];
    if (block->loop != code->blocks.items[branch].loop || !leads_only_up_to(code, i, end) ||
        has_access(block) || writes_any(code, block, code->blocks.items[end].live))
      return false;
  }
  return true;
}

void flow_find_short_cuts(flow *code) {
  find_last_blocks(code);
  for (uint32_t end = 1; end < code->blocks.count; end++) {
    uint32_t branch = code->blocks.items[end].rejoins;
    if (branch && is_idle_between(code, branch, end)) code->blocks.items[branch].skips_to = end;
  }
}
