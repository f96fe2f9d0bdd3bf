// Finds compare-and-swap loops that add a value to a word, or keep the greater or the lesser of the
// two, and whose result is unused. They are reductions.
//
// Such a loop does nothing with the word but compare it, add to it and swap it. So all that it can
// do is shown by following it with the word below, at and above the value, and with each swap
// failing or not.
#include "runtime/footprint/lower/flow.h"
#include "runtime/ptx/graph.h"

enum { MAX_HELD = 48, FAILURES_FOLLOWED = 3, MAX_STEPS = 20000, LONGEST_LEAD = 256 };

typedef struct {
  enum { FOREIGN, WORD, SUM, TRUTH } kind;
  uint32_t number; // how many swaps had failed when the word was seen; or the truth
} symbol;

// One way through the loop.
typedef struct {
  uint32_t at, end; // the end is 0 until a branch has depended on the word
  uint32_t failures;
  int order[FAILURES_FOLLOWED + 1]; // of each word that was seen, against the value
  bool has_swapped;
  int held_count;
  struct {
    uint32_t name;
    symbol value;
  } held[MAX_HELD];
} path;

typedef struct {
  ptx_graph graph;
  const ptx_instruction *instructions, *swap;
  uint32_t load;
  const ptx_operand *value; // NULL until it has been met
  ptx_type type;
  unsigned operators; // a bit for each that every path so far agrees with
  bool *is_passed;    // by instruction
  bool *is_inner;     // by register: it must not be read after the loop
  int steps;
} search;

// Whether a register still has, in the loop, the value that it had at a copy.
static bool is_unchanged(const search *s, uint32_t name, uint32_t copy) {
  const ptx_indices *writers = &s->graph.writers[name];
  if (writers->count == 1) return true;
  LIST_EACH (writer, *writers) {
    if (*writer > copy && *writer < s->load) return false;
  }
  while (++copy <= s->load)
    if (s->graph.nodes[copy].before.count > 1) return false;
  return true;
}

// Follows copies back to where a register's only value came from.
static const ptx_operand *source_of(const search *s, const ptx_operand *operand) {
  for (int depth = 0; operand->kind == PTX_REGISTER && depth < 8; depth++) {
    const ptx_indices *writers = &s->graph.writers[operand->index];
    const ptx_instruction *at = writers->count == 1 ? &s->instructions[*writers->items] : NULL;
    if (!at || at->guard || at->operands->kind != PTX_REGISTER ||
        (at->opcode != PTX_OP_MOV && at->opcode != PTX_OP_CVTA) ||
        at->operands[1].kind >= PTX_VECTOR ||
        (at->operands[1].kind == PTX_REGISTER &&
         (at->operands[1].value || !is_unchanged(s, at->operands[1].index, *writers->items))))
      break;
    operand = &at->operands[1];
  }
  return operand;
}

static bool have_one_source(const search *s, const ptx_operand *a, const ptx_operand *b) {
  a = source_of(s, a);
  b = source_of(s, b);
  if (a->kind == PTX_REGISTER) return b->kind == PTX_REGISTER && a->index == b->index;
  if (a->kind == PTX_VARIABLE)
    return b->kind == PTX_VARIABLE && a->variable == b->variable &&
           (a->bracketed ? 0 : a->value) == (b->bracketed ? 0 : b->value);
  return a->kind >= PTX_INTEGER && a->kind <= PTX_FLOAT64 && b->kind >= PTX_INTEGER &&
         b->kind <= PTX_FLOAT64 && a->value == b->value;
}

static bool is_at_the_word(const search *s, const ptx_instruction *at) {
  const ptx_operand *own = &at->operands[1], *word = &s->swap->operands[1];
  return !at->guard && at->vector == 1 && at->operands->kind == PTX_REGISTER &&
         ptx_type_bytes(at->types[0]) == ptx_type_bytes(s->swap->types[0]) &&
         own->value == word->value && have_one_source(s, own, word);
}

static symbol symbol_in(const path *p, uint32_t name) {
  for (int i = p->held_count; i--;)
    if (p->held[i].name == name) return p->held[i].value;
  return (symbol){FOREIGN, 0};
}

static symbol symbol_of(const path *p, const ptx_operand *operand) {
  symbol found = operand->kind == PTX_REGISTER ? symbol_in(p, operand->index) : (symbol){0};
  if (operand->negated) found.number ^= 1;
  return found;
}

static bool hold(search *s, path *p, const ptx_operand *result, symbol value) {
  int i = 0;
  while (i < p->held_count && p->held[i].name != result->index) i++;
  if (i == MAX_HELD || result->kind != PTX_REGISTER) return false;
  p->held_count += i == p->held_count;
  p->held[i].name = result->index;
  p->held[i].value = value;
  return s->is_inner[result->index] = true;
}

// A register may hold the value as one of the symbols, once a choice has put it there.
static const symbol THE_VALUE = {WORD, UINT32_MAX};

static bool is_the_value(search *s, const path *p, const ptx_operand *operand) {
  symbol held = symbol_of(p, operand);
  if (held.kind != FOREIGN) return held.kind == WORD && held.number == THE_VALUE.number;
  if (!s->value) s->value = operand;
  return have_one_source(s, operand, s->value);
}

static bool has_type(search *s, ptx_type type) {
  if (!s->type) s->type = type;
  return s->type == type && ptx_type_bytes(type) == ptx_type_bytes(s->swap->types[0]);
}

// Takes an instruction's first two inputs for a word and the value, and gives the order of the
// first against the second.
static bool relate(search *s, const path *p, const ptx_instruction *at, symbol *word, int *order) {
  for (int first = 0; first < 2; first++) {
    *word = symbol_of(p, &at->operands[1 + first]);
    if (word->kind != WORD || word->number == THE_VALUE.number) continue;
    *order = first ? -p->order[word->number] : p->order[word->number];
    return is_the_value(s, p, &at->operands[2 - first]) && has_type(s, at->types[0]);
  }
  return false;
}

static bool compare(search *s, path *p, const ptx_instruction *at) {
  symbol a = symbol_of(p, &at->operands[1]), b = symbol_of(p, &at->operands[2]), word;
  int test = (int)(at->comparison - PTX_MOD_EQ) % (PTX_MOD_EQU - PTX_MOD_EQ), order;
  if (at->operand_count != 3 || at->comparison > PTX_MOD_GEU) return false;
  if (a.kind == WORD && b.kind == WORD && a.number <= p->failures && b.number <= p->failures) {
    order = (int)a.number - (int)b.number; // a swap fails only if the word has changed
    if (test > PTX_MOD_NE - PTX_MOD_EQ || order * order > 1) return false;
  } else if (!relate(s, p, at, &word, &order)) {
    return false;
  }
  bool is_less = order < 0, truths[] = {!order, order, is_less, order <= 0, order > 0, !is_less};
  return hold(s, p, at->operands, (symbol){TRUTH, truths[test]});
}

static bool choose(search *s, path *p, const ptx_instruction *at, const ptx_operand *chosen) {
  symbol held = symbol_of(p, chosen);
  if (held.kind == FOREIGN && !is_the_value(s, p, chosen)) return false;
  return hold(s, p, at->operands, held.kind == FOREIGN ? THE_VALUE : held);
}

static bool combine_truths(search *s, path *p, const ptx_instruction *at) {
  symbol a = symbol_of(p, &at->operands[1]);
  symbol b = at->opcode == PTX_OP_NOT ? a : symbol_of(p, &at->operands[2]);
  uint32_t truth = at->opcode == PTX_OP_NOT   ? !a.number
                   : at->opcode == PTX_OP_AND ? a.number & b.number
                                              : a.number | b.number;
  return a.kind == TRUTH && b.kind == TRUTH && hold(s, p, at->operands, (symbol){TRUTH, truth});
}

static bool compute(search *s, path *p, const ptx_instruction *at) {
  symbol word;
  int order;
  if (at->guard || ptx_has(at, PTX_MOD_SAT) || ptx_has(at, PTX_MOD_CC) ||
      ptx_has(at, PTX_MOD_KEEP_NAN) || at->rounding > PTX_MOD_RN)
    return false;
  switch (at->opcode) {
  case PTX_OP_MOV:
    return at->operands[1].kind == PTX_REGISTER && !at->operands[1].value &&
           hold(s, p, at->operands, symbol_of(p, &at->operands[1]));
  case PTX_OP_SETP: return compare(s, p, at);
  case PTX_OP_NOT:
  case PTX_OP_AND:
  case PTX_OP_OR: return combine_truths(s, p, at);
  case PTX_OP_SELP:
    word = symbol_of(p, &at->operands[3]);
    return word.kind == TRUTH && choose(s, p, at, &at->operands[2 - word.number]);
  case PTX_OP_MIN:
  case PTX_OP_MAX:
    return at->operand_count == 3 && relate(s, p, at, &word, &order) &&
           choose(s, p, at, &at->operands[1 + ((order < 0) == (at->opcode == PTX_OP_MAX))]);
  case PTX_OP_SUB:
  case PTX_OP_ADD:
    return (at->opcode == PTX_OP_ADD || symbol_of(p, &at->operands[1]).kind == WORD) &&
           relate(s, p, at, &word, &order) && hold(s, p, at->operands, (symbol){SUM, word.number});
  default: return false;
  }
}

// Keeps the operators that would leave this in the word.
static bool agree(search *s, const path *p, symbol left) {
  int order = p->order[p->failures];
  bool is_value = left.number == THE_VALUE.number;
  if (left.kind == TRUTH || (!is_value && left.number != p->failures)) return false;
  if (left.kind == SUM) return s->operators &= 1U << REDUCE_ADD;
  if (is_value) order = -order;
  return s->operators &= (order >= 0) << REDUCE_MAX | (order <= 0) << REDUCE_MIN;
}

static bool follow(search *s, path p);

static bool see_anew(search *s, path p, const ptx_instruction *at) {
  p.at++;
  if (!hold(s, &p, at->operands, (symbol){WORD, p.failures})) return false;
  for (p.order[p.failures] = -1; p.order[p.failures] <= 1; p.order[p.failures]++)
    if (!follow(s, p)) return false;
  return true;
}

static bool try_swap(search *s, path *p) {
  const ptx_operand *operands = s->swap->operands;
  symbol expected = symbol_of(p, &operands[2]), left = symbol_of(p, &operands[3]);
  if (p->has_swapped || expected.kind != WORD || expected.number != p->failures ||
      (left.kind == FOREIGN && !is_the_value(s, p, &operands[3])) ||
      !agree(s, p, left.kind == FOREIGN ? THE_VALUE : left))
    return false;
  path failed = *p;
  if (failed.failures++ < FAILURES_FOLLOWED && !see_anew(s, failed, s->swap)) return false;
  p->has_swapped = true;
  return hold(s, p, operands, expected);
}

static bool depends_on_word(const path *p, const ptx_node *n) {
  LIST_EACH (read, n->reads) {
    if (symbol_in(p, *read).kind != FOREIGN) return true;
  }
  return false;
}

// Before the first branch, other work may lie between. After it, there may only be copies.
static bool pass_over(search *s, path *p, const ptx_instruction *at) {
  const ptx_node *n = &s->graph.nodes[p->at];
  if (ptx_effect_of(at->opcode) == PTX_JUMPS ||
      (p->end && at->opcode != PTX_OP_MOV && at->opcode != PTX_OP_CVTA))
    return false;
  LIST_EACH (written, n->writes) {
    if (s->graph.writers[*written].count > 1) return false;
    s->is_inner[*written] |= p->end != 0;
  }
  return true;
}

static bool branch(search *s, path *p, const ptx_instruction *at) {
  const ptx_node *n = &s->graph.nodes[p->at];
  symbol test = at->guard ? symbol_of(p, at->guard) : (symbol){TRUTH, 1};
  if (at->guard && !p->end) p->end = n->rejoins;
  p->at = n->next.items[at->guard && test.number];
  return test.kind == TRUTH;
}

static bool follow(search *s, path p) {
  while (!p.end || p.at != p.end) {
    const ptx_instruction *at = &s->instructions[p.at];
    bool depends = depends_on_word(&p, &s->graph.nodes[p.at]);
    s->is_passed[p.at] |= depends || p.end;
    if (++s->steps > MAX_STEPS || p.at + 1 == s->graph.count) return false;
    if (at->opcode == PTX_OP_BRA || (at->opcode == PTX_OP_RET && (p.end || at->guard))) {
      if (!branch(s, &p, at)) return false;
      continue;
    }
    if (!(at == s->swap ? try_swap(s, &p) : depends ? compute(s, &p, at) : pass_over(s, &p, at)))
      return false;
    p.at++;
  }
  return p.has_swapped || agree(s, &p, (symbol){WORD, p.failures});
}

static bool leaves_no_trace(const search *s) {
  for (uint32_t i = 0; i < s->graph.count; i++)
    LIST_EACH (read, s->graph.nodes[i].reads) {
      if (s->is_inner[*read] && !s->is_passed[i]) return false;
    }
  return true;
}

// Whether no other way leads from the kernel's start to the swap.
static bool always_follows(const search *s, arena *memory) {
  bool *is_reached = ARENA_NEW(memory, bool, s->graph.count);
  ptx_indices pending = {0};
  ARENA_ADD(memory, pending, 0);
  while (pending.count) {
    uint32_t at = pending.items[--pending.count];
    if (at == s->load || is_reached[at]) continue;
    is_reached[at] = true;
    LIST_EACH (next, s->graph.nodes[at].next) ARENA_ADD(memory, pending, *next);
  }
  return !is_reached[s->swap - s->instructions];
}

static reduce_type reduce_type_of(ptx_type type, reduce_operator op) {
  bool is_wide = ptx_type_bytes(type) == 8;
  if (type == PTX_F32 || type == PTX_F64) return is_wide ? REDUCE_F64 : REDUCE_F32;
  if (ptx_type_family(type) == PTX_SIGNED && op != REDUCE_ADD)
    return is_wide ? REDUCE_S64 : REDUCE_S32;
  return is_wide ? REDUCE_U64 : REDUCE_U32;
}

// The first load stands for the whole loop.
static void make_reduction(flow *code, const search *s, const ptx_instruction *load) {
  LIST_EACH (at, code->steps) {
    if (at->kind != STEP_ACCESS || !is_global(at)) continue;
    if (at->from == s->swap)
      *at = (step){STEP_UNKNOWN, 64, .result = at->result, .cost = at->cost, .from = at->from};
    if (at->from != load) continue;
    at->access = ACCESS_REDUCE;
    at->op = (reduce_operator)__builtin_ctz(s->operators);
    at->type = reduce_type_of(s->type, at->op);
  }
}

static void try_loop(flow *code, const ptx_graph *graph, uint32_t swap) {
  const ptx_instruction *instructions = graph->function->instructions;
  search s = {*graph,
              instructions,
              &instructions[swap],
              .operators = 1U << REDUCE_ADD | 1U << REDUCE_MIN | 1U << REDUCE_MAX,
              .is_passed = ARENA_NEW(&code->memory, bool, graph->count),
              .is_inner = ARENA_NEW(&code->memory, bool, graph->function->register_count)};
  for (s.load = swap; s.load-- && swap - s.load < LONGEST_LEAD;) {
    const ptx_instruction *at = &instructions[s.load];
    if (at->opcode != PTX_OP_LD || at->space > PTX_GLOBAL || !is_at_the_word(&s, at)) continue;
    if (see_anew(&s, (path){.at = s.load}, at) && s.type && s.is_passed[swap] &&
        ptx_type_family(s.type) != PTX_PACKED && leaves_no_trace(&s) &&
        always_follows(&s, &code->memory))
      make_reduction(code, &s, at);
    return;
  }
}

static bool is_relaxed_swap(const ptx_instruction *at) {
  uint32_t bytes = ptx_type_bytes(at->types[0]);
  return at->opcode == PTX_OP_ATOM && at->operation == PTX_MOD_CAS && at->space <= PTX_GLOBAL &&
         at->operand_count == 4 && !at->guard && (bytes == 4 || bytes == 8) &&
         !ptx_has_any(at, PTX_MOD_ACQUIRE, PTX_MOD_MMIO);
}

void flow_find_swap_loops(flow *code) {
  for (size_t i = 0; i < code->kernel->reachable_count; i++) {
    const ptx_function *function = code->kernel->reachable[i];
    ptx_graph graph = {0};
    for (uint32_t at = 0; at < function->instruction_count; at++)
      if (is_relaxed_swap(&function->instructions[at]) &&
          (graph.nodes || ptx_graph_build(&graph, &code->memory, function)))
        try_loop(code, &graph, at);
  }
}
