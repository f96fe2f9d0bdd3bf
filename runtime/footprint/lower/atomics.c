// Sorts the global atomics: into reductions, counts, those that must stay on one device, and those
// through which blocks may talk.
#include "runtime/footprint/lower/flow.h"

static bool is_atomic(const step *at) {
  return at->kind == STEP_ACCESS && is_global(at) && at->access > ACCESS_WRITE;
}

static bool orders(const step *at) {
  return ptx_has_any(at->from, PTX_MOD_ACQUIRE, PTX_MOD_MMIO);
}

static bool takes_from_a_counter(const step *at, const bool *needed) {
  return is_atomic(at) && needed[at->result] && at->access == ACCESS_REDUCE && !orders(at) &&
         at->op == REDUCE_ADD && at->type < REDUCE_F32;
}

// If no result bears on what is added, a slice can total each part's additions beforehand.
static const ptx_slice *find_counting(flow *code, const bool *needed) {
  ptx_slice *slice = NULL;
  ptx_graph graph;
  LIST_EACH (at, code->steps) {
    if (!takes_from_a_counter(at, needed)) continue;
    if (!slice)
      *(slice = ARENA_NEW(&code->memory, ptx_slice, 1)) = (ptx_slice){
          code->kernel, ARENA_NEW(&code->memory, ptx_fate, code->kernel->instruction_count),
          .counts = true};
    if (!ptx_fate_of(slice, at->from)) return NULL;
    slice->fates[at->from - code->kernel->instructions].site = 1;
  }
  return slice && ptx_graph_build(&graph, &code->memory, code->kernel) &&
                 ptx_slice_complete(slice, &graph, &code->memory)
             ? slice
             : NULL;
}

// In a loop, whether its result may end the loop, or decides anything though its target stays.
static bool may_wait(flow *code, const step *atomic, uint32_t loop) {
  bool *follows = flow_new_marks(code), stays = !flow_may_advance(code, atomic->in[0], loop);
  follows[atomic->result] = atomic->result;
  flow_mark_results(code, follows, flow_has_marked_input, NULL);
  LIST_EACH (block, code->blocks) {
    if (block->loop && block->branch && follows[block->branch->in[0]] &&
        (stays || flow_leaves_loop(code, block)))
      return true;
  }
  return false;
}

static void note_place(const ptx_instruction **first, const step *at) {
  if (!*first) *first = at->from;
}

static void sort_atomic(flow *code, step *at, uint32_t loop, const bool *needed) {
  kernel_traits *traits = &code->traits;
  const reason *why = needed[at->result]            ? WHY(ATOMIC_RESULT)
                      : at->access == ACCESS_UPDATE ? WHY(UNMERGED_ATOMIC)
                                                    : NULL;
  code->current = at->from;
  if (traits->counting && takes_from_a_counter(at, needed)) {
    at->op = REDUCE_COUNT;
    note_place(&traits->counts_at, at);
  } else if (orders(at) || (why && loop && (traits->why_whole || may_wait(code, at, loop)))) {
    flow_keep_whole(code, why ? why : WHY(ORDERING_ATOMIC));
    at->access = ACCESS_UPDATE;
  } else if (why) {
    at->access = ACCESS_REDUCE;
    at->op = REDUCE_NEVER;
    at->type = REDUCE_U32;
    traits->why_local = traits->why_local ? traits->why_local : why;
    note_place(&traits->local_at, at);
  } else {
    note_place(&traits->reduces_at, at);
  }
}

void flow_sort_atomics(flow *code) {
  const bool *needed = flow_find_needed(code);
  code->traits.counting = find_counting(code, needed);
  LIST_EACH (block, code->blocks)
    for (uint32_t i = block->first; i < block->end; i++)
      if (is_atomic(&code->steps.items[i]))
        sort_atomic(code, &code->steps.items[i], block->loop, needed);
}
