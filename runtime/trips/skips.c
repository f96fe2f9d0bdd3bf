// Finds the loops in which a group can pass over many of the others' trips at once: those whose
// keys and tests move by fixed steps. write_skip.c makes sure of that as the kernel runs.
#include "runtime/trips/code.h"

enum { MAX_WATCHED = 32 };

// How a plain register changes from trip to trip.
typedef enum { STAYS, STEPS, TESTS_STEPS, VARIES } motion;

typedef struct {
  trip_code *code;
  skip *made;
  motion *motions;
  uint32_t *sources; // for each partial, the one whose value it has after idle trips so far
  int watched;
} walk;

static motion motion_of(const walk *w, const ptx_operand *operand) {
  return operand->kind == PTX_REGISTER ? w->motions[operand->index]
         : operand->kind >= PTX_VECTOR ? VARIES
                                       : STAYS;
}

static bool is_long(ptx_type type) {
  return is_integer(type) && ptx_type_bytes(type) >= 4;
}

static motion linear_result(const walk *w, const ptx_instruction *at) {
  if (!is_long(at->types[0]) || ptx_has(at, PTX_MOD_HI) || ptx_has(at, PTX_MOD_SAT)) return VARIES;
  switch (at->opcode) {
  case PTX_OP_MOV:
  case PTX_OP_ADD:
  case PTX_OP_SUB:
  case PTX_OP_NEG:
  case PTX_OP_NOT:
  case PTX_OP_CVTA: return STEPS;
  case PTX_OP_CVT: return is_long(at->types[1]) ? STEPS : VARIES;
  case PTX_OP_SHL: return motion_of(w, &at->operands[2]) == STAYS ? STEPS : VARIES;
  case PTX_OP_MUL:
  case PTX_OP_MAD:
    return motion_of(w, &at->operands[1]) == STAYS || motion_of(w, &at->operands[2]) == STAYS
               ? STEPS
               : VARIES;
  case PTX_OP_SETP: return at->operand_count == 3 ? TESTS_STEPS : VARIES;
  default: return VARIES;
  }
}

static motion result_of(const walk *w, const node *n) {
  const ptx_instruction *at = n->at;
  motion most = STAYS;
  if (at->guard || n->slot != NO_REGISTER || at->operands->kind != PTX_REGISTER ||
      (at->opcode == PTX_OP_LD && at->space != PTX_PARAM))
    return VARIES;
  for (uint32_t i = 1; i < at->operand_count; i++)
    if (motion_of(w, &at->operands[i]) > most) most = motion_of(w, &at->operands[i]);
  if (most == STEPS) return linear_result(w, at);
  return most == TESTS_STEPS && at->types[0] != PTX_PRED ? VARIES : most;
}

static void add_step(walk *w, skip_step added) {
  w->watched += added.kind == SKIP_KEY ? 2 : added.kind == SKIP_COMPARES;
  ARENA_ADD(&w->code->memory, w->made->steps, added);
}

static void pass_node(walk *w, const node *n) {
  motion result = result_of(w, n);
  bool is_plain = true;
  LIST_EACH (written, n->writes) {
    w->motions[*written] = result;
    w->sources[*written] = n->copied == NO_REGISTER ? NO_REGISTER : w->sources[n->copied];
    is_plain &= w->code->registers[*written].is_plain;
  }
  bool compares = result == TESTS_STEPS && n->at->opcode == PTX_OP_SETP;
  if (is_plain && result != VARIES)
    add_step(w, (skip_step){compares ? SKIP_COMPARES : SKIP_COMPUTES, index_of(w->code, n), false});
}

static bool pass_segment(walk *w, const segment *s) {
  trip_code *code = w->code;
  EACH_NODE (n, code, s->key_path) {
    motion result = result_of(w, n);
    LIST_EACH (written, n->writes) w->motions[*written] = result;
  }
  if (motion_of(w, ptx_address_of(code->nodes[s->access].at)) > STEPS) return false;
  add_step(w, (skip_step){SKIP_KEY, s->start, false});
  w->made->segment_count++;
  EACH_NODE (n, code, s->skeleton) pass_node(w, n);
  uint32_t *sources = ARENA_NEW(&code->memory, uint32_t, s->forwards.count + 1), count = 0;
  LIST_EACH (f, s->forwards)
    sources[count++] = f->from == NO_REGISTER ? NO_REGISTER : w->sources[f->from];
  LIST_EACH (f, s->forwards) w->sources[f->to] = *sources++;
  return true;
}

// Returns the next node of the trip, or NULL unless there is just one way on within the loop.
static const node *pass(walk *w, const node *n, const bool *inside) {
  const node *nodes = w->code->nodes;
  if (n->segment) return pass_segment(w, n->segment) ? &nodes[n->segment->end] : NULL;
  if (n->kind != BRANCHES) pass_node(w, n);
  if (n->next_count == 1) return &nodes[n->next[0]];
  bool stays_if_taken = inside[n->next[1]];
  if (inside[n->next[0]] == stays_if_taken || w->motions[n->at->guard->index] == VARIES)
    return NULL;
  add_step(w,
           (skip_step){SKIP_EXIT, index_of(w->code, n), stays_if_taken == n->at->guard->negated});
  return &nodes[n->next[stays_if_taken]];
}

static bool carries_only_steps(walk *w, const node *header, const bool *is_written) {
  for (uint32_t i = 0; i < w->code->register_count; i++) {
    const trip_register *carried = &w->code->registers[i];
    if (!is_written[i] || !is_live(header, i)) continue;
    if (carried->is_plain ? w->motions[i] > STEPS || carried->bytes < 4 || carried->bytes > 8
                          : w->sources[i] != i)
      return false;
    if (carried->is_plain) ARENA_ADD(&w->code->memory, w->made->carried, i);
  }
  return true;
}

static skip *skip_for(trip_code *code, const node *header) {
  const bool *inside = code_mark_loop(code, header);
  bool *is_written = ARENA_NEW(&code->memory, bool, code->register_count);
  walk w = {code, ARENA_NEW(&code->memory, skip, 1),
            ARENA_NEW(&code->memory, motion, code->register_count),
            ARENA_NEW(&code->memory, uint32_t, code->register_count), 0};
  for (uint32_t i = 0; i < code->register_count; i++) w.sources[i] = i;
  EACH_NODE (n, code, code->order)
    LIST_EACH (written, n->writes) {
      if (!inside[index_of(code, n)]) break;
      is_written[*written] = true;
      w.motions[*written] = code->registers[*written].bytes ? STEPS : VARIES;
    }
  const node *n = header;
  do n = pass(&w, n, inside);
  while (n && !n->is_header);
  return n == header && w.made->segment_count && w.watched <= MAX_WATCHED &&
                 carries_only_steps(&w, header, is_written)
             ? w.made
             : NULL;
}

void code_find_skips(trip_code *code) {
  uint32_t unskipped = 0;
  LIST_EACH (s, code->segments) unskipped += code->nodes[(*s)->start].depth > 0;
  EACH_NODE (n, code, code->order) {
    if (!n->is_header || !n->in_body || (n->segment && n->segment->start != index_of(code, n)))
      continue;
    if ((n->skip = skip_for(code, n))) unskipped -= n->skip->segment_count;
  }
  code->made->skips = !unskipped;
}
