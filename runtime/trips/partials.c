// Proves that whatever is not plain, and outlives a segment, is a partial: within the body it is
// only copied, seeded, or combined with data by one operator.
#include "runtime/trips/code.h"

#include <string.h>

enum { MAX_STATE_WORDS = 1 << 22 };

// What a register holds at some point of a segment. From SOURCES on, it is the register of that
// number as the segment found it, combined with data.
typedef uint32_t holding;
enum { UNSET, DATA, TEST_OF_A_PARTIAL, MIXED, SOURCES };

trip_register *code_class_of(const trip_code *code, uint32_t partial) {
  while (code->registers[partial].like != partial) partial = code->registers[partial].like;
  return &code->registers[partial];
}

static void note_operator(trip_code *code, uint32_t partial, operator_kind kind, ptx_type type) {
  trip_register *class = code_class_of(code, partial);
  bool orders = kind == MINIMUM || kind == MAXIMUM;
  if (!kind) return;
  if (ptx_type_bytes(type) != class->bytes ||
      (!is_integer(type) && type != PTX_F32 && type != PTX_F64))
    code_refuse(code);
  if (is_integer(type) && !orders) type = PTX_NO_TYPE; // its sign is of no account
  if (class->kind && (class->kind != kind || class->type != type)) code_refuse(code);
  class->kind = kind;
  class->type = type;
}

static void unite(trip_code *code, uint32_t a, uint32_t b) {
  trip_register *kept = code_class_of(code, a), *joined = code_class_of(code, b);
  if (kept->bytes != joined->bytes ||
      (kept->kind && joined->kind && (kept->kind != joined->kind || kept->type != joined->type)))
    code_refuse(code);
  if (joined->kind) kept->kind = joined->kind, kept->type = joined->type;
  joined->like = kept->like;
}

typedef struct {
  trip_code *code;
  const uint32_t *places; // of each register in a state; 0 for those that hold data throughout
  holding *state;
} follower;

static holding held_in(const follower *f, uint32_t named) {
  return named == NO_REGISTER || !f->places[named] || !f->state[f->places[named]]
             ? DATA
             : f->state[f->places[named]];
}

static holding either(holding a, holding b) {
  return a == b || !b ? a : !a ? b : MIXED;
}

// The operator that an instruction applies to a partial in that operand.
static operator_kind operator_of(const ptx_instruction *at, uint32_t operand) {
  if (ptx_has(at, PTX_MOD_SAT) || ptx_has(at, PTX_MOD_KEEP_NAN) || ptx_has(at, PTX_MOD_RELU) ||
      (at->rounding && at->rounding != PTX_MOD_RN) || at->operands->kind != PTX_REGISTER)
    return NO_OPERATOR;
  switch (at->opcode) {
  case PTX_OP_ADD: return ADD;
  case PTX_OP_SUB: return operand == 1 ? ADD : NO_OPERATOR;
  case PTX_OP_FMA:
  case PTX_OP_MAD: return operand == 3 ? ADD : NO_OPERATOR;
  case PTX_OP_MIN: return MINIMUM;
  case PTX_OP_MAX: return MAXIMUM;
  case PTX_OP_AND: return AND;
  case PTX_OP_OR: return OR;
  case PTX_OP_XOR: return XOR;
  default: return NO_OPERATOR;
  }
}

static bool writes(const node *n, uint32_t named) {
  LIST_EACH (written, n->writes) {
    if (*written == named) return true;
  }
  return false;
}

// The comparison that a selp rests on, if that was of the same two values.
static const ptx_instruction *test_behind(trip_code *code, const node *n) {
  const ptx_operand *chosen = n->at->operands + 1;
  do {
    if (n->before.count != 1) code_refuse(code);
    n = &code->nodes[n->before.items[0]];
    if (writes(n, register_in(&chosen[0])) || writes(n, register_in(&chosen[1]))) code_refuse(code);
  } while (!writes(n, chosen[2].index));
  if (n->at->opcode != PTX_OP_SETP || chosen[2].negated) code_refuse(code);
  return n->at;
}

// `x < least ? x : least`. A form that would pick a NaN forgets what came before it.
static holding pick(const follower *f, const node *n) {
  const ptx_instruction *test = test_behind(f->code, n);
  uint32_t if_true = register_in(&n->at->operands[1]), if_false = register_in(&n->at->operands[2]);
  uint32_t left = register_in(&test->operands[1]), right = register_in(&test->operands[2]);
  bool keeps_if_true = held_in(f, if_true) >= SOURCES, is_real = !is_integer(test->types[0]);
  uint32_t partial = keeps_if_true ? if_true : if_false, data = keeps_if_true ? if_false : if_true;
  bool is_unordered = test->comparison >= PTX_MOD_LTU;
  ptx_modifier comparison = test->comparison - (is_unordered ? PTX_MOD_LTU - PTX_MOD_LT : 0);
  if (data == NO_REGISTER || held_in(f, data) != DATA || held_in(f, partial) < SOURCES ||
      !((left == data && right == partial) || (left == partial && right == data)) ||
      comparison < PTX_MOD_LT || comparison > PTX_MOD_GE ||
      (is_real && is_unordered != keeps_if_true))
    code_refuse(f->code);
  bool picks_less = (comparison <= PTX_MOD_LE) ^ (left == partial) ^ keeps_if_true;
  operator_kind kind = is_real      ? (picks_less ? PICK_LESS : PICK_GREATER)
                       : picks_less ? MINIMUM
                                    : MAXIMUM;
  note_operator(f->code, held_in(f, partial) - SOURCES, kind, test->types[0]);
  return held_in(f, partial);
}

// An instruction that reads just one partial, in that operand.
static holding update(const follower *f, const ptx_instruction *at, uint32_t operand) {
  holding source = held_in(f, at->operands[operand].index);
  bool is_test =
      at->opcode == PTX_OP_SETP && at->operand_count == 3 && at->operands->kind == PTX_REGISTER;
  if (source < SOURCES || !(is_test || operator_of(at, operand))) code_refuse(f->code);
  if (is_test) return TEST_OF_A_PARTIAL;
  bool is_wide = ptx_has(at, PTX_MOD_WIDE);
  note_operator(f->code, source - SOURCES, operator_of(at, operand),
                !is_wide                            ? at->types[0]
                : ptx_type_bytes(at->types[0]) == 4 ? PTX_U64
                                                    : PTX_U32);
  return source;
}

static holding result_of(const follower *f, const node *n) {
  const ptx_instruction *at = n->at;
  int count = 0;
  if (n->copied != NO_REGISTER) return held_in(f, n->copied);
  LIST_EACH (read, n->reads) count += held_in(f, *read) != DATA;
  if (at->guard)
    LIST_EACH (written, n->writes) count -= held_in(f, *written) != DATA;
  if (!count) return DATA;
  if (at->opcode == PTX_OP_SELP && !at->guard) {
    holding test = held_in(f, register_in(&at->operands[3]));
    if (test == TEST_OF_A_PARTIAL) return pick(f, n);
    if (test == DATA)
      return either(held_in(f, register_in(&at->operands[1])),
                    held_in(f, register_in(&at->operands[2])));
  }
  for (uint32_t i = 1; count == 1 && i < at->operand_count; i++)
    if (held_in(f, register_in(&at->operands[i])) != DATA &&
        !(at->guard && at->opcode == PTX_OP_SETP))
      return update(f, at, i);
  code_refuse(f->code);
}

static void follow_node(follower *f, const node *n) {
  holding result = result_of(f, n);
  LIST_EACH (written, n->writes) {
    holding *held = &f->state[f->places[*written]];
    *held = n->at->guard ? either(*held, result) : result;
  }
}

static bool pass_on(const holding *state, holding *next, size_t count) {
  bool changed = false;
  for (size_t i = 1; i < count; i++) {
    changed |= either(next[i], state[i]) != next[i];
    next[i] = either(next[i], state[i]);
  }
  return changed;
}

// Gives a place to each register that the segment finds or leaves, or may make of one that it
// finds.
static uint32_t assign_places(const trip_code *code, const segment *s, uint32_t *places) {
  uint32_t count = 1;
  for (uint32_t i = 0; i < code->register_count; i++)
    if (is_live_partial(code, &code->nodes[s->start], i) ||
        is_live_partial(code, &code->nodes[s->end], i))
      places[i] = count++;
  for (uint32_t before = 0; before != count;) {
    before = count;
    EACH_NODE (n, code, s->nodes) {
      bool follows = false;
      LIST_EACH (read, n->reads) follows |= places[*read] != 0;
      LIST_EACH (written, n->writes) {
        if (follows && !places[*written]) places[*written] = count++;
      }
    }
  }
  return count;
}

static void find_forwards(const follower *f, segment *s) {
  trip_code *code = f->code;
  for (uint32_t i = 0; i < code->register_count; i++) {
    if (!is_live_partial(code, &code->nodes[s->end], i)) continue;
    holding held = held_in(f, i);
    if (held == MIXED || held == TEST_OF_A_PARTIAL) code_refuse(code);
    if (held != DATA) unite(code, i, held - SOURCES);
    if (held != SOURCES + i)
      ARENA_ADD(&code->memory, s->forwards,
                (forward){i, held == DATA ? NO_REGISTER : held - SOURCES});
  }
}

// A key that is worked out early rests on what the segment finds.
static void check_key(trip_code *code, const segment *s) {
  EACH_NODE (n, code, s->key_path)
    LIST_EACH (read, n->reads) {
      if (is_live_partial(code, &code->nodes[s->start], *read)) code_refuse(code);
    }
}

static void follow_segment(trip_code *code, segment *s) {
  check_key(code, s);
  uint32_t *places = ARENA_NEW(&code->memory, uint32_t, code->register_count);
  size_t count = assign_places(code, s, places);
  if (count * s->nodes.count > MAX_STATE_WORDS) code_refuse(code);
  holding **before = ARENA_NEW(&code->memory, holding *, code->node_count);
  holding *at_end = ARENA_NEW(&code->memory, holding, count);
  LIST_EACH (index, s->nodes) before[*index] = ARENA_NEW(&code->memory, holding, count);
  for (uint32_t i = 0; i < code->register_count; i++)
    if (is_live_partial(code, &code->nodes[s->start], i)) before[s->start][places[i]] = SOURCES + i;

  follower f = {code, places, ARENA_NEW(&code->memory, holding, count)};
  for (bool changed = true; changed;) {
    changed = false;
    EACH_NODE (n, code, s->nodes) {
      memcpy(f.state, before[index_of(code, n)], count * sizeof *f.state);
      follow_node(&f, n);
      for (int i = 0; i < n->next_count; i++)
        changed |= pass_on(f.state, n->next[i] == s->end ? at_end : before[n->next[i]], count);
    }
  }
  f.state = at_end;
  find_forwards(&f, s);
}

// Between segments a partial may be copied, or be seeded with a plain value.
static void check_between_segments(trip_code *code, const node *n) {
  if (n->copied != NO_REGISTER && !code->registers[n->copied].is_plain) {
    unite(code, n->writes.items[0], n->copied);
    return;
  }
  LIST_EACH (read, n->reads) {
    if (!code->registers[*read].is_plain) code_refuse(code);
  }
}

static void measure_partials(trip_code *code, const node *n) {
  uint32_t bytes = 0;
  for (uint32_t i = 0; i < code->register_count; i++) {
    if (!is_live_partial(code, n, i)) continue;
    const trip_register *class = code_class_of(code, i);
    if (class->bytes < 2 || class->bytes > 8) code_refuse(code);
    code->made->regroups |= class->kind == ADD && class->type != PTX_NO_TYPE;
    bytes += class->bytes;
  }
  if (n->is_meeting && bytes > code->made->bytes_for_a_thread)
    code->made->bytes_for_a_thread = bytes;
}

void code_find_partials(trip_code *code) {
  LIST_EACH (s, code->segments) follow_segment(code, *s);
  EACH_NODE (n, code, code->order)
    if (n->in_body && !n->segment) check_between_segments(code, n);
  EACH_NODE (n, code, code->order)
    if (n->is_meeting || (n->in_body && (!n->segment || n->segment->start == index_of(code, n))))
      measure_partials(code, n);
}
