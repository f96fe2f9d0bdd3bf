#include "runtime/footprint/domain/condition.h"

enum { MAX_CONDITION_SIZE = 96 };

static const condition always = {.kind = CONDITION_TRUE, .size = 1};
static const condition never = {.kind = CONDITION_NOT, .size = 1, .first = &always};

const condition *condition_constant(bool truth) {
  return truth ? &always : &never;
}

static const condition *kept(symbol_table *table, condition made) {
  made.size = 1 + (made.first ? made.first->size : 0) + (made.second ? made.second->size : 0);
  if (made.size > MAX_CONDITION_SIZE) return NULL;
  condition *copy = arena_take(table->memory, sizeof *copy);
  *copy = made;
  return copy;
}

const condition *condition_compare(symbol_table *table, condition_kind kind, const form *left,
                                   const form *right, integer_type type) {
  if (left->count || right->count)
    return kept(table, (condition){.kind = kind, .type = type, .left = left, .right = right});
  int64_t a = wrapped(left->constant, type.bits), b = wrapped(right->constant, type.bits);
  if (kind == CONDITION_EQUAL) return condition_constant(a == b);
  return condition_constant(type.is_signed ? a < b : (uint64_t)a < (uint64_t)b);
}

const condition *condition_not(symbol_table *table, const condition *a) {
  if (!a || a->kind == CONDITION_NOT) return a ? a->first : NULL;
  return a == &always ? &never : kept(table, (condition){.kind = CONDITION_NOT, .first = a});
}

const condition *condition_and(symbol_table *table, const condition *a, const condition *b) {
  if (a == &never || b == &always || a == b) return a;
  if (b == &never || a == &always) return b;
  return kept(table, (condition){.kind = CONDITION_AND, .first = a, .second = b});
}

const condition *condition_or(symbol_table *table, const condition *a, const condition *b) {
  return condition_not(table,
                       condition_and(table, condition_not(table, a), condition_not(table, b)));
}

const condition *condition_xor(symbol_table *table, const condition *a, const condition *b) {
  return condition_or(table, condition_and(table, a, condition_not(table, b)),
                      condition_and(table, condition_not(table, a), b));
}

// A condition that was turned into a number and is now tested again is still that condition.
static bool assume_range(facts *known, const form *a, interval range) {
  if (!facts_assume(known, a, range)) return false;
  const symbol *choice = a->count == 1 ? symbol_at(known, a->symbols[0]) : NULL;
  if (!choice || choice->kind != SYMBOL_CHOICE || choice->operand->count ||
      choice->otherwise->count)
    return true;
  range = interval_divide(interval_shift(range, -a->constant), a->factors[0]);
  bool first = is_within(exactly(choice->operand->constant), range);
  bool second = is_within(exactly(choice->otherwise->constant), range);
  if (first == second || known->table->inferences >= MAX_INFERENCES) return first || second;
  known->table->inferences += 2; // a test may hold many comparisons
  bool is_possible = condition_assume(known, choice->test, first);
  known->table->inferences -= 2;
  return is_possible;
}

// Assumes that left - right, both exact, lies in a range; each side is then bounded by the other.
static bool assume_difference(facts *known, const form *left, const form *right, interval range) {
  form difference;
  if (form_combine(&difference, left, 1, right, -1, FORM_EXACT)) {
    if (!assume_range(known, &difference, range)) return false;
    if (!left->count || !right->count || !difference.count) return true;
  }
  interval reversed = interval_scale(range, -1);
  return facts_assume(known, left, interval_add(integer_range(known, right), range)) &&
         facts_assume(known, right, interval_add(integer_range(known, left), reversed));
}

static bool assume_less(facts *known, const condition *a, bool truth) {
  integer_type type = a->type, as_signed = {type.bits, true};
  form left, right;
  // Against a limit whose top bit is clear, an unsigned comparison is a signed range check.
  bool range_check = !type.is_signed && truth && integer_fits(known, a->right, as_signed, &right) &&
                     integer_range(known, &right).low >= 0;
  bool reverse_check = !type.is_signed && !truth &&
                       integer_fits(known, a->left, as_signed, &left) &&
                       integer_range(known, &left).low >= 0;
  if (range_check || reverse_check) type = as_signed;
  left = integer_read(known, a->left, type);
  right = integer_read(known, a->right, type);
  if (range_check && !facts_assume(known, &left, at_least(0))) return false;
  if (reverse_check && !facts_assume(known, &right, at_least(0))) return false;
  return assume_difference(known, &left, &right, truth ? at_most(-1) : at_least(0));
}

static bool assume_equal(facts *known, const condition *a, bool truth) {
  integer_type type = {a->type.bits, true};
  form difference;
  if (!form_combine(&difference, a->left, 1, a->right, -1, type.bits) ||
      !integer_fits(known, &difference, type, &difference)) {
    form left = integer_read(known, a->left, type), right = integer_read(known, a->right, type);
    if (truth) return assume_difference(known, &left, &right, exactly(0));
    if (!form_combine(&difference, &left, 1, &right, -1, FORM_EXACT)) return true;
  }
  if (truth) return assume_range(known, &difference, exactly(0));
  interval range = range_of(known, &difference);
  if (range.low == 0) return assume_range(known, &difference, at_least(1));
  if (range.high == 0) return assume_range(known, &difference, at_most(-1));
  return !is_empty(range);
}

static bool assume_not_both(facts *known, const condition *a) {
  facts other;
  facts_copy(&other, known);
  bool first = condition_assume(known, a->first, false);
  bool second = condition_assume(&other, a->second, false);
  if (first && second) facts_join(known, &other);
  if (!first) facts_copy(known, &other);
  return first || second;
}

bool condition_assume(facts *known, const condition *a, bool truth) {
  if (!a) return true;
  switch (a->kind) {
  case CONDITION_TRUE: return truth;
  case CONDITION_LESS: return assume_less(known, a, truth);
  case CONDITION_EQUAL: return assume_equal(known, a, truth);
  case CONDITION_NOT: return condition_assume(known, a->first, !truth);
  default:
    if (!truth) return assume_not_both(known, a);
    return condition_assume(known, a->first, true) && condition_assume(known, a->second, true);
  }
}

// One arm of a choice: its exact value and range where it is the one chosen.
typedef struct {
  form exact;
  interval range;
} arm;

static bool read_arm(const facts *known, const condition *test, bool truth, const form *a,
                     integer_type type, arm *out) {
  facts narrowed;
  facts_copy(&narrowed, known);
  if (!condition_assume(&narrowed, test, truth)) return false;
  out->exact = integer_read(&narrowed, a, type);
  out->range =
      interval_meet(range_of(&narrowed, &out->exact), type_range(type.bits, type.is_signed));
  return !is_empty(out->range);
}

// Returns the new symbol, or NULL if only one arm can be chosen.
static symbol *choose(facts *known, const condition *test, const form *a, const form *b,
                      integer_type type, form *chosen) {
  arm first, second;
  bool may_be_first = read_arm(known, test, true, a, type, &first);
  if (!may_be_first || !read_arm(known, test, false, b, type, &second)) {
    *chosen = may_be_first ? *a : *b;
    return NULL;
  }
  symbol_id id;
  symbol *made =
      symbol_new(known->table, SYMBOL_CHOICE, interval_hull(first.range, second.range), &id);
  made->test = test;
  made->operand = form_kept(known->table, &first.exact);
  made->otherwise = form_kept(known->table, &second.exact);
  made->loose = is_loose(known, &first.exact) || is_loose(known, &second.exact);
  *chosen = form_symbol(id);
  return made;
}

form condition_select(facts *known, const condition *test, const form *a, const form *b, int bits) {
  form chosen = *a;
  if (!form_equal(a, b)) choose(known, test, a, b, (integer_type){bits, true}, &chosen);
  return chosen;
}

// `side` is where the result lies from each operand.
static form extreme(facts *known, const form *a, const form *b, integer_type type, interval side) {
  form operands[2] = {integer_read(known, a, type), integer_read(known, b, type)}, chosen, apart;
  if (form_combine(&apart, &operands[0], 1, &operands[1], -1, FORM_EXACT)) {
    interval range = integer_range(known, &apart);
    if (is_within(range, side)) return operands[0];
    if (is_within(interval_scale(range, -1), side)) return operands[1];
  }
  bool least = side.high == 0;
  const condition *test =
      condition_compare(known->table, CONDITION_LESS, form_kept(known->table, &operands[!least]),
                        form_kept(known->table, &operands[least]), type);
  symbol *made = choose(known, test, &operands[0], &operands[1], type, &chosen);
  for (int i = 0; made && i < 2; i++)
    if (form_combine(&apart, &chosen, 1, &operands[i], -1, FORM_EXACT))
      symbol_add_law(known->table, made, &apart, side);
  return chosen;
}

form integer_minimum(facts *known, const form *a, const form *b, integer_type type) {
  return extreme(known, a, b, type, at_most(0));
}

form integer_maximum(facts *known, const form *a, const form *b, integer_type type) {
  return extreme(known, a, b, type, at_least(0));
}
