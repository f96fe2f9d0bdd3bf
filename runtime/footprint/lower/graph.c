// Cuts the steps into blocks, orders those that can be reached, and finds the loops among them.
#include "runtime/footprint/lower/flow.h"

enum { MAX_LOOP_DEPTH = 24 };
static const uint32_t UNREACHED = UINT32_MAX;

static bool ends_block(const step *at) {
  return at->kind == STEP_JUMP || at->kind == STEP_BRANCH || at->kind == STEP_EXIT;
}

// A label that is only ever reached from the step before it starts no block.
static void drop_idle_jumps(flow *code) {
  uint32_t *uses = ARENA_NEW(&code->memory, uint32_t, code->label_count);
  size_t kept = 0;
  LIST_EACH (at, code->steps) {
    const step *last = kept ? &code->steps.items[kept - 1] : NULL;
    if (at->kind == STEP_LABEL && last && last->kind == STEP_JUMP && last->index == at->index) {
      uses[at->index]--;
      kept--;
    }
    if (at->kind == STEP_JUMP || at->kind == STEP_BRANCH) uses[at->index]++;
    code->steps.items[kept++] = *at;
  }
  code->steps.count = kept;
  kept = 0;
  LIST_EACH (at, code->steps)
    if (at->kind != STEP_LABEL || uses[at->index]) code->steps.items[kept++] = *at;
  code->steps.count = kept;
}

// Block 0 is empty, so that no loop begins there.
static void cut_blocks(flow *code) {
  uint32_t *block_of_label = ARENA_NEW(&code->memory, uint32_t, code->label_count);
  ARENA_ADD(&code->memory, code->blocks, (flow_block){0});
  for (uint32_t i = 0; i < code->steps.count; i++) {
    const step *at = &code->steps.items[i];
    if (!i || ends_block(at - 1) || (at->kind == STEP_LABEL && at[-1].kind != STEP_LABEL))
      ARENA_ADD(&code->memory, code->blocks, (flow_block){.first = i});
    code->blocks.items[code->blocks.count - 1].end = i + 1;
    code->blocks.items[code->blocks.count - 1].cost += at->cost;
    if (at->kind == STEP_LABEL) block_of_label[at->index] = (uint32_t)code->blocks.count - 1;
  }
  for (uint32_t i = 0; i < code->blocks.count; i++) {
    flow_block *block = &code->blocks.items[i];
    const step *last = i ? &code->steps.items[block->end - 1] : &(step){.kind = STEP_LABEL};
    if (last->kind != STEP_JUMP && last->kind != STEP_EXIT)
      block->next[block->next_count++] = i + 1;
    if (last->kind == STEP_JUMP || last->kind == STEP_BRANCH)
      block->next[block->next_count++] = block_of_label[last->index];
  }
}

// Reverse postorder.
static void order_blocks(flow *code) {
  size_t count = code->blocks.count, depth = 1, finished = 0;
  uint32_t *place = ARENA_NEW(&code->memory, uint32_t, count);
  uint32_t *path = ARENA_NEW(&code->memory, uint32_t, count);
  int *tried = ARENA_NEW(&code->memory, int, count);
  for (size_t i = 1; i < count; i++) place[i] = UNREACHED;
  while (depth) {
    uint32_t at = path[depth - 1];
    const flow_block *block = &code->blocks.items[at];
    if (tried[at] == block->next_count) {
      place[at] = (uint32_t)finished++;
      depth--;
      continue;
    }
    uint32_t next = block->next[block->next_count - ++tried[at]];
    if (place[next] == UNREACHED) place[path[depth++] = next] = 0;
  }
  flow_block *ordered = ARENA_NEW(&code->memory, flow_block, finished);
  for (size_t i = 0; i < count; i++) {
    flow_block block = code->blocks.items[i];
    if (place[i] == UNREACHED) continue;
    for (int j = 0; j < block.next_count; j++)
      block.next[j] = (uint32_t)(finished - 1 - place[block.next[j]]);
    ordered[finished - 1 - place[i]] = block;
  }
  code->blocks.items = ordered;
  code->blocks.count = code->blocks.capacity = finished;
}

// Puts the steps in the blocks' order, which drops those that cannot be reached.
static void order_steps(flow *code) {
  step *ordered = ARENA_NEW(&code->memory, step, code->steps.count);
  uint32_t count = 0;
  LIST_EACH (block, code->blocks) {
    uint32_t length = block->end - block->first;
    memcpy(ordered + count, code->steps.items + block->first, length * sizeof *ordered);
    block->first = count;
    block->end = count += length;
    if (block->next_count == 2) block->branch = &ordered[count - 1];
  }
  code->steps.items = ordered;
  code->steps.count = code->steps.capacity = count;
}

typedef LIST(uint32_t) block_list;

static uint32_t outermost_loop(const flow *code, uint32_t loop) {
  while (code->loops.items[loop].parent) loop = code->loops.items[loop].parent;
  return loop;
}

// Walks back from the blocks that return to the header. Inner loops have been found already.
static void fill_loop(flow *code, uint32_t header, block_list *sources, block_list *pending) {
  uint32_t loop = (uint32_t)code->loops.count;
  ARENA_ADD(&code->memory, code->loops, (flow_loop){.header = header, .last = header});
  code->blocks.items[header].loop = loop;
  while (pending->count) {
    uint32_t at = pending->items[--pending->count], last = at;
    if (at < header) flow_refuse(code, WHY(JUMP_INTO_LOOP));
    uint32_t inner = outermost_loop(code, code->blocks.items[at].loop);
    if (inner == loop) continue;
    if (inner) {
      code->loops.items[inner].parent = loop;
      at = code->loops.items[inner].header;
      last = code->loops.items[inner].last;
    } else {
      code->blocks.items[at].loop = loop;
    }
    if (last > code->loops.items[loop].last) code->loops.items[loop].last = last;
    LIST_EACH (source, sources[at]) ARENA_ADD(&code->memory, *pending, *source);
  }
}

static void find_loops(flow *code) {
  uint32_t count = (uint32_t)code->blocks.count;
  block_list *sources = ARENA_NEW(&code->memory, block_list, count), pending = {0};
  for (uint32_t i = 0; i < count; i++)
    for (int j = 0; j < code->blocks.items[i].next_count; j++)
      ARENA_ADD(&code->memory, sources[code->blocks.items[i].next[j]], i);
  ARENA_ADD(&code->memory, code->loops, (flow_loop){.last = count - 1});
  for (uint32_t header = count; header--;) {
    LIST_EACH (source, sources[header])
      if (*source >= header) ARENA_ADD(&code->memory, pending, *source);
    if (pending.count) fill_loop(code, header, sources, &pending);
  }
  for (uint32_t loop = 1; loop < code->loops.count; loop++) {
    int depth = 0;
    for (uint32_t around = loop; around; around = code->loops.items[around].parent) depth++;
    if (depth > MAX_LOOP_DEPTH) flow_refuse(code, WHY(DEEP_LOOPS));
  }
}

// The nearest block that two chains of dominators share. `toward` is the way that they run.
static uint32_t where_chains_meet(const uint32_t *chain, int toward, uint32_t a, uint32_t b) {
  while (a != b)
    if ((a < b) == (toward > 0))
      a = chain[a];
    else
      b = chain[b];
  return a;
}

static const uint32_t *find_dominators(flow *code) {
  uint32_t end = (uint32_t)code->blocks.count;
  uint32_t *before = ARENA_NEW(&code->memory, uint32_t, end);
  for (uint32_t i = 1; i < end; i++) before[i] = UNREACHED;
  for (uint32_t i = 0; i < end; i++)
    for (int j = 0; j < code->blocks.items[i].next_count; j++) {
      uint32_t next = code->blocks.items[i].next[j];
      if (next > i)
        before[next] =
            before[next] == UNREACHED ? i : where_chains_meet(before, -1, before[next], i);
    }
  return before;
}

// A block rejoins the one that dominates it and that it post-dominates, leaving out back edges.
static void find_rejoins(flow *code) {
  uint32_t end = (uint32_t)code->blocks.count;
  const uint32_t *before = find_dominators(code);
  uint32_t *after = ARENA_NEW(&code->memory, uint32_t, end);
  for (uint32_t i = end; i--;) {
    const flow_block *block = &code->blocks.items[i];
    after[i] = block->next_count ? UNREACHED : end;
    for (int j = 0; j < block->next_count; j++) {
      uint32_t next = block->next[j];
      if (next > i && after[next] != UNREACHED)
        after[i] = after[i] == UNREACHED ? next : where_chains_meet(after, 1, after[i], next);
    }
    if (after[i] < end && before[after[i]] == i) code->blocks.items[after[i]].rejoins = i;
  }
}

void flow_build_graph(flow *code) {
  code->current = NULL;
  drop_idle_jumps(code);
  cut_blocks(code);
  order_blocks(code);
  order_steps(code);
  find_loops(code);
  find_rejoins(code);
  flow_find_writers(code);
}
