// A form is taken apart into sums that facts bound, each of which is covered and clipped on its
// own. Choices, and quotients of ragged ranges, are first split into cases.
#include "runtime/footprint/domain/cover.h"

#include "runtime/footprint/domain/digits.h"

enum { MAX_CASES = 32, MAX_DEPTH = 4 };

static void cover_terms(const facts *known, const form *terms, int depth, lattice_set *set);

// Moves times * sum out of `rest` and into the set, as any multiple of its factors in its range.
static bool take_densely(const facts *known, form *rest, const form *sum, int64_t times,
                         lattice_set *set) {
  int64_t step = form_gcd(sum);
  if (wide_abs((wide)step * times) > two_to(LATTICE_BITS) ||
      !form_combine(rest, rest, 1, sum, -times, FORM_EXACT))
    return false;
  interval range = range_of(known, sum);
  lattices_extend(set, is_empty(range) ? range : interval_divide(range, step), step * times);
  return true;
}

// The remainder of a quotient, less its constant. If the dividend is itself a quotient that `rest`
// does not mention, the two divisions count as one.
static bool remainder_of(const facts *known, const form *rest, symbol_id id, form *dividend,
                         form *remainder) {
  form quotient = form_symbol(id);
  wide divisor = symbol_at(known, id)->number;
  *dividend = *symbol_at(known, id)->operand;
  const symbol *inner = symbol_at(known, form_newest(dividend));
  if (is_quotient(inner) && dividend->factors[dividend->count - 1] == 1 &&
      !form_factor(rest, form_newest(dividend))) {
    dividend->count--;
    divisor *= inner->number;
    if (divisor > two_to(FORM_FACTOR_BITS) ||
        !form_combine(dividend, dividend, (int64_t)inner->number, inner->operand, 1, FORM_EXACT))
      return false;
  }
  dividend->constant = 0;
  return form_combine(remainder, dividend, 1, &quotient, -(int64_t)divisor, FORM_EXACT);
}

// Whether a sum is like 32 * block + thread, with all 32 threads.
static bool has_no_gaps(const facts *known, const form *sum) {
  if (sum->count != 2 || sum->factors[1] != 1 ||
      symbol_at(known, sum->symbols[0])->kind != SYMBOL_FREE ||
      symbol_at(known, sum->symbols[1])->kind != SYMBOL_FREE)
    return false;
  const form fine = form_symbol(sum->symbols[1]);
  interval range = range_roughly(known, &fine);
  return range.high - range.low + 1 >= wide_abs(sum->factors[0]);
}

// Like take_densely, but keeps the gaps in the sum.
static bool take_sum(const facts *known, form *rest, const form *sum, int64_t times, int depth,
                     lattice_set *set) {
  if (has_no_gaps(known, sum)) return take_densely(known, rest, sum, times, set);
  lattice_set all, clipped;
  if (!form_combine(rest, rest, 1, sum, -times, FORM_EXACT)) return false;
  cover_terms(known, sum, depth + 1, &all);
  lattices_clear(&clipped);
  lattices_add_clipped(&clipped, &all, range_of(known, sum));
  lattices_sum(set, &clipped, times);
  return true;
}

static form indices_of(const facts *known, const form *a) {
  form indices = form_constant(0);
  for (int i = 0; i < a->count; i++)
    if (!is_quotient(symbol_at(known, a->symbols[i])))
      form_append(&indices, a->symbols[i], a->factors[i]);
  return indices;
}

// A guard may bound a remainder together with other indices: tile * 16 + thread % 16 < width.
static bool take_guarded(const facts *known, form *rest, const form *remainder, int depth,
                         lattice_set *set) {
  for (int i = known->count - 1; depth < MAX_DEPTH && i >= 0; i--) {
    const form *sum = &known->items[i]->sum;
    if (known->newest[i] < form_newest(remainder) || sum->count <= remainder->count ||
        sum->count >= rest->count + !depth || !form_multiple(sum, remainder))
      continue;
    form indices = indices_of(known, sum);
    int64_t times = form_multiple(rest, &indices);
    if (times && take_sum(known, rest, sum, times, depth, set)) return true;
  }
  return false;
}

// Replaces a dividend by its quotient and remainder, which vary independently. The indices that
// were divided go first, and then the quotients that were divided again.
static void take_remainder(const facts *known, form *rest, symbol_id id, bool of_indices, int depth,
                           lattice_set *set) {
  form dividend, remainder;
  if (!is_quotient(symbol_at(known, id)) || !remainder_of(known, rest, id, &dividend, &remainder))
    return;
  form indices = indices_of(known, &dividend);
  if (of_indices != (indices.count > 0)) return;
  int64_t times = form_multiple(rest, of_indices ? &indices : &dividend);
  if (times && !take_guarded(known, rest, &remainder, depth, set))
    take_densely(known, rest, &remainder, times, set);
}

static void take_remainders(const facts *known, form *rest, int depth, lattice_set *set) {
  const form before = *rest;
  for (int i = before.count - 1; i >= 0; i--)
    take_remainder(known, rest, before.symbols[i], true, depth, set);
  for (int i = 0; i < before.count; i++)
    take_remainder(known, rest, before.symbols[i], false, depth, set);
}

// The fact with the newest symbol, and then the most terms, whose sum is wholly part of `rest`.
static const fact *best_fact(const facts *known, const form *rest, int most_terms) {
  const fact *best = NULL;
  for (int i = 0; i < known->count; i++) {
    const form *sum = &known->items[i]->sum;
    if (sum->count < 2 || sum->count > most_terms) continue;
    if (best &&
        (form_newest(sum) != form_newest(&best->sum) ? form_newest(sum) < form_newest(&best->sum)
                                                     : sum->count <= best->sum.count))
      continue;
    if (form_multiple(rest, sum)) best = known->items[i];
  }
  return best;
}

// The extent of `rest` if times * sum is taken to vary independently of the remainder.
static wide extent_apart(const facts *known, const form *rest, const form *sum, int64_t times) {
  form others;
  interval taken = integer_range(known, sum);
  if (!can_scale(taken, times) || !form_combine(&others, rest, 1, sum, -times, FORM_EXACT))
    return infinity();
  for (int i = 0; i < others.count; i++)
    if (!form_factor(rest, others.symbols[i])) return infinity();
  interval all = interval_add(interval_scale(taken, times), integer_range(known, &others));
  return all.high - all.low;
}

// The newest symbol becomes a dimension. In a triangular loop, the loop's variable does instead.
static void take_newest(const facts *known, form *rest, lattice_set *set) {
  const form alone = form_symbol(form_newest(rest)), *best = &alone;
  int64_t factor = rest->factors[rest->count - 1], best_times = factor;
  bool counts = symbol_at(known, form_newest(rest))->kind == SYMBOL_COUNTER;
  for (int i = 0; counts && i < known->count; i++) {
    const form *sum = &known->items[i]->sum;
    if (known->newest[i] != form_newest(rest) || sum->count < 2) continue;
    int64_t step = sum->factors[sum->count - 1];
    if (factor % step || form_multiple(rest, sum)) continue;
    wide extent = extent_apart(known, rest, sum, factor / step);
    if (extent < infinity() && extent < extent_apart(known, rest, best, best_times)) {
      best = sum;
      best_times = factor / step;
    }
  }
  if (best != &alone) {
    set->overflowed |= !take_densely(known, rest, best, best_times, set);
    return;
  }
  rest->count--;
  lattices_extend(set, range_of(known, &alone), factor);
}

static void cover_terms(const facts *known, const form *terms, int depth, lattice_set *set) {
  form rest = *terms;
  lattices_of_range(set, exactly(rest.constant), 1);
  rest.constant = 0;
  take_remainders(known, &rest, depth, set);
  while (rest.count && !set->overflowed) {
    const fact *part = depth < MAX_DEPTH && rest.count > 1
                           ? best_fact(known, &rest, terms->count - (depth > 0))
                           : NULL;
    bool counts = symbol_at(known, form_newest(&rest))->kind == SYMBOL_COUNTER;
    if (part && (!counts || form_newest(&part->sum) == form_newest(&rest)))
      set->overflowed |=
          !take_sum(known, &rest, &part->sum, form_multiple(&rest, &part->sum), depth, set);
    else
      take_newest(known, &rest, set);
  }
}

static double volume_of(const lattice_set *set) {
  double volume = set->overflowed ? (double)infinity() : 0;
  for (const lattice *each = set->items; each < set->items + set->count; each++) {
    double members = 1;
    for (int i = 0; i < each->dimensions; i++) members *= (double)each->along[i].count;
    volume += members;
  }
  return volume;
}

// Replaces a cover of the form if one by its digits is smaller.
static void try_digits(const facts *known, const form *a, lattice_set *set) {
  form rest = *a;
  digit digits[FORM_MAX_TERMS];
  int count = digits_take(known, &rest, digits);
  if (count < 2) return;
  lattice_set by_digits;
  cover_terms(known, &rest, 0, &by_digits);
  for (int i = 0; i < count; i++)
    lattices_extend(&by_digits, range_of(known, &digits[i].sum), digits[i].times);
  if (volume_of(&by_digits) < volume_of(set)) *set = by_digits;
}

typedef struct {
  lattice_set *set;
  interval hull;
  int cases;
} covering;

// Only symbols older than `below` may still be split.
static void cover_cases(const facts *known, const form *a, symbol_id below, covering *out);

static bool split_choice(const facts *known, const form *a, symbol_id id, covering *out) {
  const symbol *choice = symbol_at(known, id);
  const form *arms[2] = {choice->otherwise, choice->operand}, alone = form_symbol(id);
  form cases[2];
  for (int truth = 0; truth < 2; truth++)
    if (!form_substitute(&cases[truth], a, id, arms[truth], FORM_EXACT)) return false;
  out->cases++;
  interval chosen = range_of(known, &alone), whole = range_of(known, a);
  for (int truth = 0; truth < 2; truth++) {
    facts narrowed;
    facts_copy(&narrowed, known);
    if (condition_assume(&narrowed, choice->test, truth) &&
        facts_assume(&narrowed, arms[truth], chosen) &&
        facts_assume(&narrowed, &cases[truth], whole))
      cover_cases(&narrowed, &cases[truth], id, out);
  }
  return true;
}

static void cover_quotients(const facts *known, const form *a, symbol_id id, interval quotients,
                            covering *out) {
  facts narrowed;
  facts_copy(&narrowed, known);
  form alone = form_symbol(id), value = form_constant(quotients.low), reduced = *a;
  if (!facts_assume(&narrowed, &alone, quotients)) return;
  if (is_point(quotients)) form_substitute(&reduced, a, id, &value, FORM_EXACT);
  cover_cases(&narrowed, &reduced, id, out);
}

// A ragged first and last row are covered apart from the whole rows between them.
static bool split_quotient(const facts *known, const form *a, symbol_id id, covering *out) {
  const symbol *quotient = symbol_at(known, id);
  const form alone = form_symbol(id);
  interval all = range_of(known, &alone), whole = all;
  if (is_empty(all) || !can_scale(all, quotient->number)) return false;
  if (is_point(all)) {
    cover_quotients(known, a, id, all, out);
    return true;
  }
  form dividend, remainder;
  if (!remainder_of(known, a, id, &dividend, &remainder)) return false;
  bool tied = false;
  for (int i = 0; i < dividend.count; i++) tied |= form_factor(a, dividend.symbols[i]) != 0;
  if (!tied) return false;
  interval divided = integer_range(known, quotient->operand);
  whole.low += divided.low > all.low * quotient->number;
  whole.high -= divided.high < (all.high + 1) * quotient->number - 1;
  if (is_within(all, whole)) return false;
  out->cases += 2;
  if (whole.low > all.low) cover_quotients(known, a, id, exactly(all.low), out);
  if (!is_empty(whole)) cover_quotients(known, a, id, whole, out);
  if (whole.high < all.high) cover_quotients(known, a, id, exactly(all.high), out);
  return true;
}

static void cover_cases(const facts *known, const form *a, symbol_id below, covering *out) {
  for (int i = a->count - 1; i >= 0 && out->cases < MAX_CASES; i--) {
    symbol_id id = a->symbols[i];
    const symbol *subject = symbol_at(known, id);
    if (id >= below) continue;
    if (subject->kind == SYMBOL_CHOICE && split_choice(known, a, id, out)) return;
    if (is_quotient(subject) && split_quotient(known, a, id, out)) return;
  }
  interval range = range_of(known, a);
  if (is_empty(range)) return;
  lattice_set all;
  cover_terms(known, a, 0, &all);
  try_digits(known, a, &all);
  lattices_add_clipped(out->set, &all, range);
  out->hull = interval_hull(out->hull, range);
}

interval cover(const facts *known, const form *exact, lattice_set *set) {
  covering out = {.set = set, .hull = nothing(), .cases = 1};
  lattices_clear(set);
  cover_cases(known, exact, UINT32_MAX, &out);
  return out.hull;
}
