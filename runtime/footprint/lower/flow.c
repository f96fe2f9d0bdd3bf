#include "runtime/footprint/lower/flow.h"

void flow_refuse(flow *code, const reason *why) {
  code->traits.why_opaque = why;
  code->traits.opaque_at = code->current;
  longjmp(code->memory.escape, FLOW_REFUSED);
}

void flow_keep_whole(flow *code, const reason *why) {
  if (code->traits.why_whole) return;
  code->traits.why_whole = why;
  code->traits.whole_at = code->current;
}

register_id flow_new_register(flow *code, int bits) {
  ARENA_ADD(&code->memory, code->registers, (flow_register){.bits = (uint8_t)bits});
  return (register_id)code->registers.count - 1;
}

register_id flow_constant(flow *code, int64_t constant) {
  register_id made = flow_new_register(code, 64);
  code->registers.items[made].is_constant = true;
  code->registers.items[made].constant = constant;
  return made;
}

step *flow_emit(flow *code, step added) {
  added.from = code->current;
  ARENA_ADD(&code->memory, code->steps, added);
  return &code->steps.items[code->steps.count - 1];
}

register_id flow_compute(flow *code, step_kind kind, int bits, register_id a, register_id b) {
  register_id result = flow_new_register(code, bits);
  flow_emit(code, (step){.kind = kind, .bits = (uint8_t)bits, .result = result, .in = {a, b}});
  return result;
}

register_id flow_compare(flow *code, step_kind kind, int bits, register_id a, register_id b) {
  register_id result = flow_compute(code, kind, bits, a, b);
  code->registers.items[result].bits = 1;
  return result;
}

register_id flow_select(flow *code, int bits, register_id a, register_id b, register_id test) {
  register_id result = flow_compute(code, STEP_SELECT, bits, a, b);
  code->steps.items[code->steps.count - 1].in[2] = test;
  return result;
}

register_id flow_convert(flow *code, register_id a, int from_bits, bool is_signed, int to_bits) {
  register_id result = flow_new_register(code, to_bits);
  flow_emit(code, (step){.kind = STEP_CONVERT,
                         .bits = (uint8_t)from_bits,
                         .is_signed = is_signed,
                         .result = result,
                         .in = {a}});
  return result;
}

void flow_find_writers(flow *code) {
  uint32_t *first = ARENA_NEW(&code->memory, uint32_t, code->registers.count + 2);
  uint32_t *steps = ARENA_NEW(&code->memory, uint32_t, code->steps.count);
  LIST_EACH (at, code->steps) first[at->result + 2] += at->result != 0;
  for (size_t i = 0; i < code->registers.count; i++) first[i + 2] += first[i + 1];
  for (uint32_t i = 0; i < code->steps.count; i++)
    if (code->steps.items[i].result) steps[first[code->steps.items[i].result + 1]++] = i;
  code->writers = (flow_writers){first, steps};
}

void flow_mark_sources(flow *code, bool *marked, input_set (*follows)(const step *, const void *),
                       const void *context) {
  register_id *pending = ARENA_NEW(&code->memory, register_id, code->registers.count);
  size_t count = 0;
  marked[0] = false;
  for (register_id i = 1; i < code->registers.count; i++)
    if (marked[i]) pending[count++] = i;
  while (count) {
    register_id written = pending[--count];
    const step *writer;
    EACH_WRITER(writer, code, written) {
      input_set inputs = follows(writer, context);
      for (int i = 0; i < 3; i++) {
        register_id source = writer->in[i];
        if (!(inputs >> i & 1) || !source || marked[source]) continue;
        marked[source] = true;
        pending[count++] = source;
      }
    }
  }
}

void flow_mark_results(flow *code, bool *marked,
                       bool (*passes_on)(const step *, const bool *marked, const void *context),
                       const void *context) {
  for (bool changed = true; changed;) {
    changed = false;
    LIST_EACH (at, code->steps)
      if (at->result && !marked[at->result] && passes_on(at, marked, context))
        changed = marked[at->result] = true;
  }
}

bool flow_loop_holds(const flow *code, uint32_t loop, uint32_t block) {
  uint32_t around = code->blocks.items[block].loop;
  while (around && around != loop) around = code->loops.items[around].parent;
  return around == loop;
}

bool flow_argument_span(const flow *code, const step *at, uint32_t *first, uint32_t *end) {
  if (at->kind != STEP_ARGUMENT && at->kind != STEP_ARGUMENT_AT) return false;
  const flow_object *whole = &code->objects.items[at->index];
  *first = at->kind == STEP_ARGUMENT ? (uint32_t)at->number : whole->offset;
  *end = *first + (at->kind == STEP_ARGUMENT ? at->bits / 8U : (uint32_t)whole->size);
  return true;
}

bool *flow_new_marks(flow *code) {
  return ARENA_NEW(&code->memory, bool, code->registers.count);
}

static input_set all_inputs(const step *at, const void *context) {
  (void)at, (void)context;
  return ALL_INPUTS;
}

const bool *flow_find_needed(flow *code) {
  bool *needed = flow_new_marks(code);
  LIST_EACH (at, code->steps)
    for (int i = 0; at->kind >= STEP_STORE && i < 3; i++) needed[at->in[i]] = true;
  flow_mark_sources(code, needed, all_inputs, NULL);
  return needed;
}

static bool is_in_loop(const flow *code, const step *at, uint32_t loop) {
  const flow_loop *found = &code->loops.items[loop];
  return at >= code->steps.items + code->blocks.items[found->header].first &&
         at < code->steps.items + code->blocks.items[found->last].end;
}

static bool may_advance(const flow *code, register_id named, uint32_t loop, int *effort) {
  const step *writer;
  EACH_WRITER(writer, code, named) {
    if (!is_in_loop(code, writer, loop)) continue;
    if (--*effort < 0) return true; // as it does when it is made from itself
    for (int i = 0; i < 3; i++)
      if (may_advance(code, writer->in[i], loop, effort)) return true;
  }
  return false;
}

bool flow_may_advance(const flow *code, register_id named, uint32_t loop) {
  int effort = 64;
  return may_advance(code, named, loop, &effort);
}

bool flow_leaves_loop(const flow *code, const flow_block *block) {
  return block->loop && block->branch &&
         (!flow_loop_holds(code, block->loop, block->next[0]) ||
          !flow_loop_holds(code, block->loop, block->next[1]));
}

bool flow_has_marked_input(const step *at, const bool *marked, const void *context) {
  (void)context;
  return marked[at->in[0]] || marked[at->in[1]] || marked[at->in[2]];
}
