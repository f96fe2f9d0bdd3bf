// Chooses the steps that an evaluation must follow: those that lead to an address, and the tests
// that may narrow one. Leaving out a test only widens footprints, so none of this bears on safety,
// except that `relevant` must name every argument byte that the slice reads, and that a table read
// must stay in its table.
#include "runtime/footprint/lower/flow.h"

enum { MAX_TABLE_BYTES = 256 };
static const uint32_t NO_TABLE = UINT32_MAX;

static bool is_comparison(const step *at) {
  return at->kind == STEP_LESS || at->kind == STEP_EQUAL;
}

// The inputs whose values an evaluation of the step reads.
static input_set read_inputs(const step *at, const void *context) {
  (void)context;
  if (at->kind == STEP_LOAD) return is_global(at) ? FIRST_INPUT : NO_INPUTS;
  return at->kind == STEP_UNKNOWN || at->kind == STEP_ACCESS ? NO_INPUTS : ALL_INPUTS;
}

static input_set data_inputs(const step *at, const void *context) {
  return read_inputs(at, context) & DATA_INPUTS;
}

static input_set inputs_short_of_memory(const step *at, const void *context) {
  return at->kind == STEP_LOAD ? NO_INPUTS : read_inputs(at, context);
}

static bool varies_by_thread(const step *at, const bool *marked, const void *context) {
  (void)context;
  if (at->kind == STEP_SPECIAL)
    return at->index == PTX_SPECIAL_TID || at->index > PTX_SPECIAL_NCTAID;
  return flow_has_marked_input(at, marked, NULL) || at->kind == STEP_UNKNOWN ||
         (at->kind == STEP_LOAD && !is_global(at));
}

typedef struct {
  const bool *indices, *varies;
} noise_context;

// Noise is data: a test of it tells nothing about any index.
static bool is_noise(const step *at, const bool *marked, const void *context) {
  const noise_context *given = context;
  if (given->indices[at->result] || at->bits == 1) return false;
  if (at->kind == STEP_LOAD) return given->varies[at->result];
  return at->kind == STEP_UNKNOWN || marked[at->in[0]] || marked[at->in[1]];
}

static input_set slice_inputs(const step *at, const void *noise) {
  return is_comparison(at) && ((const bool *)noise)[at->result] ? NO_INPUTS : read_inputs(at, NULL);
}

// The variable that a step's result is an address in, as in step.table.
static uint32_t table_of(const flow *code, const step *at, const uint32_t *of) {
  uint32_t first = of[at->in[0]], second = of[at->in[1]];
  if (at->kind == STEP_VARIABLE)
    return code->variables.items[at->index]->size <= MAX_TABLE_BYTES ? at->index + 1 : NO_TABLE;
  if (at->bits != 64 || code->registers.items[at->result].bits != 64) return NO_TABLE;
  if (at->kind == STEP_MOVE || at->kind == STEP_CONVERT) return first;
  if (at->kind != STEP_ADD) return NO_TABLE;
  if (first == NO_TABLE) return second;
  if (second == NO_TABLE) return first;
  return first && second ? NO_TABLE : 0; // 0 until both are known
}

// Which part of a small variable is read is not worth knowing. This spares an evaluation the
// argument reduction of sin and cos, which looks up such a table.
static void find_table_reads(flow *code) {
  uint32_t *of = ARENA_NEW(&code->memory, uint32_t, code->registers.count);
  for (size_t i = 0; i < code->registers.count; i++)
    if (code->writers.first[i] == code->writers.first[i + 1]) of[i] = NO_TABLE;
  for (bool changed = code->variables.count; changed;) {
    changed = false;
    LIST_EACH (at, code->steps) {
      uint32_t table = at->result ? table_of(code, at, of) : 0, *known = &of[at->result];
      if (!table || table == *known || *known == NO_TABLE) continue;
      *known = *known ? NO_TABLE : table;
      changed = true;
    }
  }
  LIST_EACH (at, code->steps)
    if (at->kind == STEP_ACCESS && at->access == ACCESS_READ && of[at->in[0]] != NO_TABLE)
      at->table = of[at->in[0]];
}

static bool needs_address(const step *at) {
  return at->kind == STEP_ACCESS && is_global(at) && !at->table;
}

// A loop that data ends is followed only if it computes an index.
static void mark_trips(flow *code, const bool *indices, bool *trips) {
  bool *matters = ARENA_NEW(&code->memory, bool, code->loops.count);
  LIST_EACH (block, code->blocks)
    for (uint32_t i = block->first; i < block->end; i++)
      for (uint32_t loop = block->loop; indices[code->steps.items[i].result] && loop;
           loop = code->loops.items[loop].parent)
        matters[loop] = true;
  LIST_EACH (block, code->blocks)
    if (flow_leaves_loop(code, block) &&
        (matters[block->loop] || !code->loops.items[block->loop].is_uneven))
      trips[block->branch->in[0]] = true;
  flow_mark_sources(code, trips, inputs_short_of_memory, NULL);
}

static void mark_slice(flow *code, const bool *varies) {
  bool *indices = flow_new_marks(code), *trips = flow_new_marks(code);
  bool *noise = flow_new_marks(code), *wanted = flow_new_marks(code);
  LIST_EACH (at, code->steps) {
    indices[at->in[0]] |= needs_address(at);
    wanted[at->in[0]] |= needs_address(at) || at->kind == STEP_BRANCH;
  }
  flow_mark_sources(code, indices, data_inputs, NULL);
  mark_trips(code, indices, trips);
  for (size_t i = 0; i < code->registers.count; i++) {
    code->registers.items[i].is_index = indices[i];
    indices[i] |= trips[i];
  }
  flow_mark_results(code, noise, is_noise, &(noise_context){indices, varies});
  flow_mark_sources(code, wanted, slice_inputs, noise);
  LIST_EACH (at, code->steps) {
    at->in_slice = at->kind == STEP_ACCESS ? is_global(at) : wanted[at->result];
    if (at->in_slice && at->kind == STEP_OBJECT) code->objects.items[at->index].in_slice = true;
    at->is_noise = is_comparison(at) && noise[at->result];
  }
}

input_set flow_evaluated_inputs(const step *at) {
  if (at->kind == STEP_ACCESS || at->kind == STEP_BRANCH)
    return at->table ? NO_INPUTS : FIRST_INPUT;
  return at->is_noise ? NO_INPUTS : read_inputs(at, NULL);
}

static site_set sites_through(const step *at, const site_set *of) {
  input_set inputs = flow_evaluated_inputs(at) & DATA_INPUTS;
  site_set sites = at->kind == STEP_LOAD ? at->sites : 0;
  for (int i = 0; i < 3; i++)
    if (inputs >> i & 1) sites |= of[at->in[i]];
  return sites;
}

// What a loop computes also depends on the loads that end it.
static bool spread_sites(flow *code, site_set *of, site_set *of_loop) {
  bool changed = false;
  LIST_EACH (block, code->blocks) {
    site_set trips = 0;
    for (uint32_t loop = block->loop; loop; loop = code->loops.items[loop].parent)
      trips |= of_loop[loop];
    for (uint32_t i = block->first; i < block->end; i++) {
      const step *at = &code->steps.items[i];
      if (!at->in_slice || at->kind == STEP_ACCESS) continue;
      site_set sites = of[at->result] | sites_through(at, of) | trips;
      changed |= sites != of[at->result];
      of[at->result] = sites;
    }
    site_set ends = flow_leaves_loop(code, block) ? of[block->branch->in[0]] : 0;
    changed |= (ends & ~of_loop[block->loop]) != 0;
    of_loop[block->loop] |= ends;
  }
  return changed;
}

static void find_sites(flow *code, const bool *varies) {
  site_set *of = ARENA_NEW(&code->memory, site_set, code->registers.count);
  site_set *of_loop = ARENA_NEW(&code->memory, site_set, code->loops.count);
  unsigned count = 0;
  LIST_EACH (at, code->steps) {
    if (at->kind != STEP_LOAD || !at->in_slice || !is_global(at)) continue;
    at->sites = UINT64_C(1) << count++ % 64;
    const ptx_instruction **noted =
        at->may_point ? &code->traits.loads_pointer_at : &code->traits.loads_index_at;
    if (!*noted && code->registers.items[at->result].is_index) *noted = at->from;
    if (!varies[at->result]) code->uniform_sites |= at->sites;
  }
  while (count && spread_sites(code, of, of_loop)) continue;
  LIST_EACH (at, code->steps) {
    if (at->kind == STEP_ACCESS) at->sites = of[at->in[0]];
    if (at->in_slice && is_comparison(at))
      code->guard_sites |= of[at->result] & code->uniform_sites;
  }
}

static void find_relevant(flow *code) {
  bool *relevant = code->relevant;
  LIST_EACH (at, code->steps) {
    uint32_t first, end;
    if (at->in_slice && flow_argument_span(code, at, &first, &end))
      memset(relevant + first, true, end - first);
  }
  LIST_EACH (offset, code->address_words) memset(relevant + *offset, true, 8);
  LIST_EACH (offset, code->texture_words) memset(relevant + *offset, true, 8);
}

// The odd trips of an unrolled loop are often plain branches, so any branch may count trips.
static void find_forks(flow *code) {
  bool *decides = flow_new_marks(code);
  LIST_EACH (at, code->steps)
    decides[at->in[0]] |= at->kind == STEP_BRANCH && code->loops.count > 1;
  flow_mark_sources(code, decides, inputs_short_of_memory, NULL);
  LIST_EACH (at, code->steps)
    at->forks = decides[at->result] && (at->kind == STEP_DIVIDE || at->kind == STEP_SHIFT_RIGHT);
}

static bool is_data(const step *at, const bool *marked, const void *varies) {
  if (at->kind == STEP_LOAD) return ((const bool *)varies)[at->result];
  return at->kind == STEP_UNKNOWN || flow_has_marked_input(at, marked, NULL);
}

static void find_uneven_loops(flow *code, const bool *varies) {
  bool *data = flow_new_marks(code);
  flow_mark_results(code, data, is_data, varies);
  LIST_EACH (block, code->blocks)
    if (flow_leaves_loop(code, block) && data[block->branch->in[0]])
      code->loops.items[block->loop].is_uneven = true;
}

static void list_slices(flow *code) {
  const step **slice = ARENA_NEW(&code->memory, const step *, code->steps.count);
  LIST_EACH (block, code->blocks) {
    block->slice = slice;
    for (uint32_t i = block->first; i < block->end; i++)
      if (code->steps.items[i].in_slice) slice[block->slice_count++] = &code->steps.items[i];
    slice += block->slice_count;
  }
}

void flow_slice(flow *code) {
  bool *varies = flow_new_marks(code);
  flow_mark_results(code, varies, varies_by_thread, NULL);
  find_uneven_loops(code, varies);
  find_table_reads(code);
  mark_slice(code, varies);
  find_sites(code, varies);
  find_relevant(code);
  find_forks(code);
  list_slices(code);
}
