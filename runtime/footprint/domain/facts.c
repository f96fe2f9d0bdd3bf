#include "runtime/footprint/domain/facts.h"

// How many facts one query may substitute before it settles for the symbols' own ranges.
enum { QUERY_EFFORT = 96 };

symbol *symbol_new(symbol_table *table, symbol_kind kind, interval range, symbol_id *id) {
  symbol *made = arena_take(table->memory, sizeof *made);
  *made = (symbol){.kind = kind, .range = range};
  made->cut = table->consulted & (FOLLOWS_CUT | BLURS_CUT);
  if (made->cut && !is_quotient(made) && kind != SYMBOL_CHOICE) made->cut |= BLURS_CUT;
  if (kind == SYMBOL_CHOICE) made->cut |= TIED_TO_CUT;
  *id = (symbol_id)table->all.count;
  ARENA_ADD(table->memory, table->all, made);
  return made;
}

const form *form_kept(const symbol_table *table, const form *a) {
  form *kept = arena_take(table->memory, sizeof *kept);
  *kept = *a;
  return kept;
}

bool is_loose(const facts *known, const form *a) {
  for (int i = 0; i < a->count; i++)
    if (symbol_at(known, a->symbols[i])->loose) return true;
  return false;
}

bool is_tied_to_cut(const symbol_table *table, const form *a, symbol_id cut) {
  for (int i = 0; i < a->count; i++)
    if (a->symbols[i] != cut && table->all.items[a->symbols[i]]->cut & TIED_TO_CUT) return true;
  return false;
}

static const fact *fact_new(const symbol_table *table, const form *a, interval range) {
  int64_t divisor = a->factors[a->count - 1] < 0 ? -form_gcd(a) : form_gcd(a);
  fact *made = arena_take(table->memory, sizeof *made);
  made->sum = *a;
  made->sum.constant = 0;
  for (int i = 0; divisor != 1 && i < a->count; i++) made->sum.factors[i] /= divisor;
  made->range = interval_divide(interval_shift(range, -a->constant), divisor);
  return made;
}

void symbol_add_law(symbol_table *table, symbol *subject, const form *a, interval range) {
  range = interval_meet(range, range_anywhere(table, a));
  if (a->count > 1 && !is_empty(range))
    subject->laws[subject->laws[0] != NULL] = fact_new(table, a, range);
}

interval range_anywhere(const symbol_table *table, const form *a) {
  interval range = exactly(a->constant);
  for (int i = 0; i < a->count; i++) {
    interval term = interval_scale(table->all.items[a->symbols[i]]->range, a->factors[i]);
    range = interval_add(range, term);
  }
  return range;
}

static int find_fact(const facts *known, const form *sum) {
  for (int i = 0; i < known->count; i++)
    if (known->newest[i] == form_newest(sum) && form_same_terms(&known->items[i]->sum, sum))
      return i;
  return -1;
}

interval range_roughly(const facts *known, const form *a) {
  interval range = exactly(a->constant);
  for (int term = 0; term < a->count; term++) {
    const symbol *subject = symbol_at(known, a->symbols[term]);
    const interval *own = &subject->range;
    known->table->consulted |= subject->cut;
    for (int i = 0; i < known->count; i++)
      if (known->newest[i] == a->symbols[term] && known->items[i]->sum.count == 1)
        own = &known->items[i]->range;
    range = interval_add_multiple(range, own, a->factors[term]);
  }
  return range;
}

// The facts and laws that tie a symbol to older ones.
typedef struct {
  const interval *own;
  int count;
  const fact *items[FACTS_MAX + SYMBOL_MAX_LAWS];
} ties;

static void find_ties(const facts *known, symbol_id id, ties *found) {
  const symbol *subject = symbol_at(known, id);
  found->own = &subject->range;
  found->count = 0;
  for (int i = known->count - 1; i >= 0; i--) {
    if (known->newest[i] != id) continue;
    if (known->items[i]->sum.count == 1)
      found->own = &known->items[i]->range;
    else
      found->items[found->count++] = known->items[i];
  }
  for (int i = 0; i < SYMBOL_MAX_LAWS && subject->laws[i]; i++)
    if (!found->count || find_fact(known, &subject->laws[i]->sum) < 0)
      found->items[found->count++] = subject->laws[i];
}

// Cancels the newest symbol of `a` with a fact: scale * a = times * sum + rest.
typedef struct {
  int64_t scale, times;
  form rest;
} cancelled;

static bool cancel(const form *a, const fact *tie, cancelled *out) {
  int64_t mine = a->factors[a->count - 1], theirs = tie->sum.factors[tie->sum.count - 1];
  int64_t common = gcd(theirs, mine);
  out->scale = common == 1 ? theirs : theirs / common;
  out->times = common == 1 ? mine : mine / common;
  return can_scale(tie->range, out->times) &&
         form_combine(&out->rest, a, out->scale, &tie->sum, -out->times, FORM_EXACT);
}

static interval eliminate(const facts *known, form *terms, int *effort);

static interval range_through(const facts *known, const form *terms, const fact *tie, int *effort) {
  cancelled by;
  if (!cancel(terms, tie, &by)) return at_least(-infinity());
  interval rest = eliminate(known, &by.rest, effort);
  if (is_empty(rest)) return rest;
  interval scaled = interval_add(rest, interval_scale(tie->range, by.times));
  int64_t step = form_gcd(terms);
  return interval_scale(interval_divide(scaled, (wide)by.scale * step), step);
}

// The range of a form with no constant, which is used up. The newest symbol is replaced by its own
// range, and by each fact in which it is the newest; what is left has only older symbols.
static interval eliminate(const facts *known, form *terms, int *effort) {
  interval dropped = exactly(0), best = at_least(-infinity());
  for (; terms->count; terms->count--) {
    ties found;
    find_ties(known, form_newest(terms), &found);
    for (int i = 0; *effort > 0 && i < found.count; i++) {
      --*effort;
      interval rest = range_through(known, terms, found.items[i], effort);
      if (is_empty(rest)) return rest;
      best = interval_meet(best, interval_add(dropped, rest));
    }
    dropped = interval_add_multiple(dropped, found.own, terms->factors[terms->count - 1]);
  }
  return interval_meet(best, dropped);
}

static int term_of(const form *a, symbol_id id) {
  int term = a->count - 1;
  while (term >= 0 && a->symbols[term] != id) term--;
  return term;
}

// Adds the range of the terms that are a multiple of a fact's sum, and notes them in `taken`.
// False if there are none, or another fact has some of them.
static bool add_sum(const form *a, int newest, const fact *tie, const interval *const *own,
                    unsigned *taken, interval *range) {
  int64_t lead = tie->sum.factors[tie->sum.count - 1];
  int64_t times = lead == 1 ? a->factors[newest] : a->factors[newest] / lead;
  interval sum = exactly(0);
  for (int i = 0; i < tie->sum.count; i++) {
    int term = term_of(a, tie->sum.symbols[i]);
    if (term < 0 || *taken >> term & 1 || a->factors[term] != (wide)times * tie->sum.factors[i])
      return false;
    *taken |= 1U << term;
    sum = interval_add_multiple(sum, own[term], tie->sum.factors[i]);
  }
  sum = interval_meet(sum, tie->range);
  if (is_empty(sum) || is_empty(*range))
    *range = nothing();
  else
    *range = interval_add_multiple(*range, &sum, times);
  return true;
}

// Most forms are a few sums that facts bound one by one, such as a row and a column. They need no
// search. False for any other.
static bool range_by_sums(const facts *known, const form *a, interval *range) {
  const interval *own[FORM_MAX_TERMS];
  for (int term = 0; term < a->count; term++) {
    const symbol *subject = symbol_at(known, a->symbols[term]);
    if (subject->laws[0]) return false;
    own[term] = &subject->range;
  }
  uint64_t sums = 0;
  for (int i = 0; i < known->count; i++) {
    int term = term_of(a, known->newest[i]);
    if (term >= 0 && known->items[i]->sum.count == 1) own[term] = &known->items[i]->range;
    if (term >= 0 && known->items[i]->sum.count > 1) sums |= UINT64_C(1) << i;
  }
  unsigned taken = 0;
  *range = exactly(a->constant);
  for (; sums; sums &= sums - 1, known->table->work++) {
    int i = __builtin_ctzll(sums);
    if (!add_sum(a, term_of(a, known->newest[i]), known->items[i], own, &taken, range))
      return false;
  }
  for (int term = 0; term < a->count && !is_empty(*range); term++)
    if (!(taken >> term & 1)) *range = interval_add_multiple(*range, own[term], a->factors[term]);
  return true;
}

static bool has_ties(const facts *known, const form *a) {
  for (int term = a->count - 1; term >= 0; term--) {
    if (symbol_at(known, a->symbols[term])->laws[0]) return true;
    for (int i = 0; i < known->count; i++)
      if (known->newest[i] == a->symbols[term] && known->items[i]->sum.count > 1) return true;
  }
  return false;
}

interval range_of(const facts *known, const form *a) {
  if (!has_ties(known, a)) return range_roughly(known, a);
  interval range;
  known->table->consulted |= cut_marks_of(known->table, a);
  if (range_by_sums(known, a, &range)) return range;
  form terms = *a;
  terms.constant = 0;
  int effort = QUERY_EFFORT;
  range = eliminate(known, &terms, &effort);
  known->table->work += 1 + QUERY_EFFORT - effort;
  return interval_shift(range, a->constant);
}

void facts_forget(facts *known, int index) {
  known->count--;
  for (int i = index; i < known->count; i++) {
    known->items[i] = known->items[i + 1];
    known->newest[i] = known->newest[i + 1];
  }
}

static bool add_fact(facts *known, const fact *added) {
  if (is_empty(added->range)) return false;
  int index = find_fact(known, &added->sum);
  if (index < 0) {
    // The first facts are the kernel's guards and the last are its present loop's.
    if (known->count == FACTS_MAX) facts_forget(known, FACTS_MAX / 3);
    index = known->count++;
  }
  known->items[index] = added;
  known->newest[index] = form_newest(&added->sum);
  return true;
}

// A fact about a quotient also says something about its dividend, which no query would find.
static bool pass_to_dividend(facts *known, const fact *added) {
  ties found;
  find_ties(known, form_newest(&added->sum), &found);
  for (int i = 0; i < found.count && i < 3; i++) {
    cancelled by;
    if (found.items[i] == added || !cancel(&added->sum, found.items[i], &by) ||
        !can_scale(added->range, by.scale))
      continue;
    interval rest = interval_add(interval_scale(added->range, by.scale),
                                 interval_scale(found.items[i]->range, -by.times));
    if (!facts_assume(known, &by.rest, rest)) return false;
  }
  return true;
}

// An equation may show that a form moves in steps, as when an unrolled loop follows the one that
// ran its odd trips.
static interval round_to_steps(const facts *known, const form *a, interval range) {
  for (int i = 0; a->count > 1 && i < known->count && !is_empty(range); i++) {
    const fact *equation = known->items[i];
    if (!is_point(equation->range) || equation->sum.count < 2) continue;
    form zero = equation->sum, same;
    zero.constant = -equation->range.low;
    int pivot = zero.count - 1;
    while (pivot >= 0 &&
           (wide_abs(zero.factors[pivot]) != 1 || !form_factor(a, zero.symbols[pivot])))
      pivot--;
    if (pivot < 0) continue;
    int64_t times = form_factor(a, zero.symbols[pivot]) * zero.factors[pivot];
    if (form_combine(&same, a, 1, &zero, -times, FORM_EXACT) && same.count)
      range = interval_round(range, form_gcd(&same), same.constant);
  }
  return range;
}

bool facts_assume(facts *known, const form *a, interval range) {
  interval before = range_of(known, a), after = interval_meet(before, range);
  after = round_to_steps(known, a, after);
  if (is_empty(after)) return false;
  if (is_within(before, after)) return true;
  const fact *added = fact_new(known->table, a, after);
  if (!add_fact(known, added)) return false;
  if (!is_quotient(symbol_at(known, form_newest(a))) || known->table->inferences >= MAX_INFERENCES)
    return true;
  known->table->inferences++;
  bool is_possible = pass_to_dividend(known, added);
  known->table->inferences--;
  return is_possible;
}

static const fact *hull_of(const symbol_table *table, const fact *a, const fact *b) {
  if (is_within(b->range, a->range)) return a;
  if (is_within(a->range, b->range)) return b;
  interval range = interval_hull(a->range, b->range);
  if (is_within(range_anywhere(table, &a->sum), range)) return NULL;
  return fact_new(table, &a->sum, range);
}

static bool knows_more_of_cut(const facts *a, const facts *b) {
  for (int i = 0; i < a->count; i++) {
    const fact *own = a->items[i];
    if ((i < b->count && b->items[i] == own) || !(cut_marks_of(a->table, &own->sum) & FOLLOWS_CUT))
      continue;
    int index = find_fact(b, &own->sum);
    if (index < 0 || !is_within(b->items[index]->range, own->range)) return true;
  }
  return false;
}

bool facts_differ_on_cut(const facts *a, const facts *b) {
  return a->blur_cut || b->blur_cut || knows_more_of_cut(a, b) || knows_more_of_cut(b, a);
}

void facts_join(facts *known, const facts *other) {
  known->blur_cut = facts_differ_on_cut(known, other);
  int kept = 0;
  for (int i = 0; i < known->count; i++) {
    const fact *joined = known->items[i];
    int index = find_fact(other, &joined->sum);
    joined = index < 0 ? NULL : hull_of(known->table, joined, other->items[index]);
    if (!joined) continue;
    known->newest[kept] = known->newest[i];
    known->items[kept++] = joined;
  }
  known->count = kept;
}

bool facts_agree(const facts *a, const facts *b, symbol_id newest) {
  int same = 0;
  while (same < a->count && same < b->count && a->items[same] == b->items[same]) same++;
  for (int i = same, j = same;; i++, j++) {
    while (i < a->count && a->newest[i] > newest) i++;
    while (j < b->count && b->newest[j] > newest) j++;
    if (i == a->count || j == b->count) return i == a->count && j == b->count;
    if (a->items[i] != b->items[j]) return false;
  }
}
