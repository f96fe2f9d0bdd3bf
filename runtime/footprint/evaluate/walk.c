// Takes states through the blocks, in an order that visits each after all that lead to it.
#include "runtime/footprint/evaluate/evaluation.h"

enum { MAX_FORKS_IN_BLOCK = 2 };

// A unit of work takes some tens of nanoseconds.
static const uint64_t work_allowed[] = {
    [EFFORT_FULL] = 60000, [EFFORT_NARROW] = 60000, [EFFORT_COARSE] = 1000000};

void walk_on(evaluation *run, region *inside, state *moving, uint32_t block) {
  if (inside->loop && block == run->code->loops.items[inside->loop].header) {
    state_merge(run, &inside->returning, moving, block);
  } else if (!flow_loop_holds(run->code, inside->loop, block)) {
    moving->bound_for = block;
    moving->next = inside->leaving;
    inside->leaving = moving;
  } else {
    state_merge(run, &run->pending[block], moving, block);
  }
}

static void extend_trail(evaluation *run, state *at, const condition *test, bool truth) {
  if (!test || test->kind == CONDITION_TRUE || (test->kind == CONDITION_AND && !truth)) return;
  if (test->kind == CONDITION_NOT) {
    extend_trail(run, at, test->first, !truth);
  } else if (test->kind == CONDITION_AND) {
    extend_trail(run, at, test->first, true);
    extend_trail(run, at, test->second, true);
  } else {
    trail *added = arena_take(run->scratch, sizeof *added);
    *added = (trail){test, truth, at->trail ? at->trail->length + 1 : 1, at->trail};
    at->trail = added;
  }
}

static void walk_if(evaluation *run, region *inside, state *at, const condition *test, bool truth,
                    uint32_t block) {
  if (run->symbols.guessing) {
    extend_trail(run, at, test, truth);
  } else if (run->effort != EFFORT_COARSE && !condition_assume(&at->known, test, truth)) {
    state_free(run, at);
    return;
  }
  walk_on(run, inside, at, block);
}

// Such a block needs no facts, so no state goes there. It is counted as running once.
static bool is_last(evaluation *run, uint32_t block) {
  if (!run->code->blocks.items[block].is_last) return false;
  run->weights[block] = 1;
  return true;
}

static void count_block(evaluation *run, uint32_t block) {
  if (!run->symbols.guessing && run->weights[block] < run->trips) run->weights[block] = run->trips;
}

static void take_branch(evaluation *run, region *inside, state *at, const flow_block *block) {
  const condition *test = state_read(run, at, block->branch->in[0])->test;
  bool taken_if = !block->branch->number;
  if (test == condition_constant(true) || test == condition_constant(false)) {
    walk_on(run, inside, at, block->next[test == condition_constant(taken_if)]);
  } else if (block->skips_to) {
    for (uint32_t i = (uint32_t)(block - run->code->blocks.items); i < block->skips_to; i++)
      count_block(run, i);
    walk_on(run, inside, at, block->skips_to);
  } else {
    bool falls = !is_last(run, block->next[0]), jumps = !is_last(run, block->next[1]);
    if (falls)
      walk_if(run, inside, jumps ? state_new(run, at) : at, test, !taken_if, block->next[0]);
    if (jumps) walk_if(run, inside, at, test, taken_if, block->next[1]);
    if (!falls && !jumps) state_free(run, at);
  }
}

static void leave_block(evaluation *run, region *inside, state *at, const flow_block *block) {
  if (block->branch)
    take_branch(run, inside, at, block);
  else if (block->next_count)
    walk_on(run, inside, at, block->next[0]);
  else
    state_free(run, at);
}

static void walk_block(evaluation *run, region *inside, state *at, const flow_block *block,
                       uint32_t first, int forks);

// Threads whose trip counts differ by one are followed apart, each with a constant count.
static bool fork_on_quotient(evaluation *run, region *inside, state *at, const flow_block *block,
                             uint32_t index, const value *result, int forks) {
  if (!result->number.count || run->effort != EFFORT_FULL || run->symbols.guessing) return false;
  const form *quotient = &result->number;
  interval range = range_of(&at->known, quotient);
  if (symbol_at(&at->known, form_newest(quotient))->kind != SYMBOL_QUOTIENT) return false;
  // A walk of one part might find only two values here.
  if (cut_marks_of(&run->symbols, quotient) & FOLLOWS_CUT && range.high > range.low + 1 &&
      range.high <= range.low + (wide)run->query->part_count)
    cut_abandon(run);
  if (range.high != range.low + 1) return false;
  for (wide each = range.low; each <= range.high; each++) {
    state *forked = each < range.high ? state_new(run, at) : at;
    const value *constant = value_new(run, form_constant(each), result->origins);
    state_write(run, forked, block->slice[index]->result, constant);
    if (facts_assume(&forked->known, quotient, exactly(each)))
      walk_block(run, inside, forked, block, index + 1, forks + 1);
    else
      state_free(run, forked);
  }
  return true;
}

static void walk_block(evaluation *run, region *inside, state *at, const flow_block *block,
                       uint32_t first, int forks) {
  for (uint32_t i = first; i <= block->slice_count; i++) {
    if (++run->symbols.work > work_allowed[run->effort])
      longjmp(run->scratch->escape, PASS_TOO_LONG);
    run->symbols.consulted = 0;
    if (i == block->slice_count) break;
    const step *instruction = block->slice[i];
    if (instruction->kind == STEP_ACCESS) {
      if (!run->symbols.guessing) perform_access(run, at, instruction);
      continue;
    }
    const value *result = compute(run, at, instruction);
    if (instruction->forks && forks < MAX_FORKS_IN_BLOCK &&
        fork_on_quotient(run, inside, at, block, i, result, forks))
      return;
    state_write(run, at, instruction->result, result);
  }
  leave_block(run, inside, at, block);
}

// Where all the paths from a branch have met again, nothing that it knew has been forgotten.
static void track_blur(evaluation *run, uint32_t block, state *waiting) {
  uint32_t branch = run->code->blocks.items[block].rejoins;
  if (branch && !waiting->next) waiting->known.blur_cut = run->cut.blurred_at[branch];
  run->cut.blurred_at[block] = false;
  for (; waiting; waiting = waiting->next) run->cut.blurred_at[block] |= waiting->known.blur_cut;
}

void walk_region(evaluation *run, region *inside, state *entry) {
  const flow *code = run->code;
  const flow_loop *loop = &code->loops.items[inside->loop];
  run->symbols.work += (loop->last - loop->header) / 16;
  entry->next = NULL;
  run->pending[loop->header] = entry;
  for (uint32_t i = loop->header; i <= loop->last; i++) {
    const flow_block *block = &code->blocks.items[i];
    bool is_own = block->loop == inside->loop;
    if (!run->pending[i] || !flow_loop_holds(code, inside->loop, i)) continue;
    if (is_own) count_block(run, i);
    state *waiting = run->pending[i];
    run->pending[i] = NULL;
    if (run->cut.is_shared) track_blur(run, i, waiting);
    for (state *next; waiting; waiting = next) {
      next = waiting->next;
      if (is_own)
        walk_block(run, inside, waiting, block, 0, 0);
      else
        walk_loop(run, inside, block->loop, waiting);
    }
  }
}

static form any_in(facts *known, wide low, wide high) {
  return integer_between(known, (interval){low, high}, 1, false);
}

static form name_block_index(evaluation *run, facts *known, int axis) {
  wide first = run->range->first[axis], last = first + run->range->count[axis] - 1;
  if (!run->cut.is_shared || axis != run->cut.axis) return any_in(known, first, last);
  symbol_new(known->table, SYMBOL_FREE, (interval){first, last}, &run->cut.symbol)->cut =
      FOLLOWS_CUT | TIED_TO_CUT;
  return form_symbol(run->cut.symbol);
}

// Blocks come before threads, so that the newest symbol of an index has the smallest factor.
static void name_symbols(evaluation *run, facts *known) {
  const footprint_query *query = run->query;
  const flow *code = run->code;
  for (int axis = 2; axis >= 0; axis--) run->blocks[axis] = name_block_index(run, known, axis);
  for (int axis = 2; axis >= 0; axis--)
    run->threads[axis] = any_in(known, 0, (wide)query->block[axis] - 1);
  run->arguments_base = any_in(known, 0, two_to(57));
  for (int i = 0; i < 2; i++) run->windows[i] = any_in(known, 0, two_to(57));
  run->objects = arena_take(run->scratch, code->objects.count * sizeof *run->objects);
  for (size_t i = 0; i < code->objects.count; i++) {
    const flow_object *object = &code->objects.items[i];
    if (!object->in_slice) continue;
    run->objects[i] =
        object->kind == OBJECT_ARGUMENT ? run->arguments_base : any_in(known, 0, two_to(30));
    run->objects[i].constant += object->offset;
  }
}

void walk_kernel(evaluation *run) {
  run->symbols = (symbol_table){.memory = run->scratch};
  run->pending = ARENA_NEW(run->scratch, state *, run->code->blocks.count);
  run->weights = ARENA_NEW(run->scratch, double, run->code->blocks.count);
  if (run->cut.is_shared)
    run->cut.blurred_at = ARENA_NEW(run->scratch, bool, run->code->blocks.count);
  run->trips = 1;
  state *entry = state_new(run, NULL);
  name_symbols(run, &entry->known);
  walk_region(run, &(region){0}, entry);
}
