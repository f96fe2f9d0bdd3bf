#include "runtime/footprint/domain/guard.h"

// A fact as: slope * cut + pitch * coarsest + others is in its range. For most parts it comes down
// to a range of `coarsest` alone: all the threads of a row, or so many trips of a grid-stride loop.
typedef struct border {
  int index;
  int64_t slope, pitch; // the pitch is 0 if the cut is the only term
  symbol_id coarsest;
  interval own, others; // the ranges of `coarsest`, and of the other terms
  interval idle;        // the layers in which the fact excludes nothing
} border;

static int coarsest_term(const form *sum, symbol_id cut) {
  int coarsest = -1;
  for (int i = 0; i < sum->count; i++)
    if (sum->symbols[i] != cut &&
        (coarsest < 0 || llabs(sum->factors[i]) > llabs(sum->factors[coarsest])))
      coarsest = i;
  return coarsest;
}

static void add_border(guard *g, int index, int64_t slope) {
  const fact *given = g->known.items[index];
  const form *sum = &given->sum;
  border *made = &g->borders[g->border_count++];
  int coarsest = coarsest_term(sum, g->cut);
  form others = form_constant(0);
  for (int i = 0; i < sum->count; i++)
    if (sum->symbols[i] != g->cut && i != coarsest)
      form_append(&others, sum->symbols[i], sum->factors[i]);
  *made = (border){.index = index, .slope = slope, .others = range_roughly(&g->known, &others)};
  if (coarsest >= 0) {
    form alone = form_symbol(made->coarsest = sum->symbols[coarsest]);
    made->pitch = sum->factors[coarsest];
    made->own = range_roughly(&g->known, &alone);
  }
  interval spread = interval_add(made->others, interval_scale(made->own, made->pitch));
  interval some = {given->range.low - spread.high, given->range.high - spread.low};
  interval all = {given->range.low - spread.low, given->range.high - spread.high};
  made->idle = is_empty(all) ? all : interval_divide(all, slope);
  g->possible = interval_meet(g->possible, interval_divide(some, slope));
}

guard *guard_new(const facts *known, symbol_id cut) {
  arena *memory = known->table->memory;
  guard *made = arena_take(memory, sizeof *made);
  facts_copy(&made->known, known);
  made->cut = cut;
  made->possible = symbol_at(known, cut)->range;
  made->is_tangled = false;
  made->borders = arena_take(memory, (size_t)known->count * sizeof(border));
  made->border_count = 0;
  for (int i = 0; i < known->count; i++) {
    const form *sum = &known->items[i]->sum;
    made->is_tangled |= is_tied_to_cut(known->table, sum, cut);
    if (form_factor(sum, cut)) add_border(made, i, form_factor(sum, cut));
  }
  return made;
}

// The values of `coarsest` that pass when the other terms add up to `rest`. Each end is monotonic.
static interval passing_with(const guard *g, const border *b, wide rest) {
  interval range = interval_shift(g->known.items[b->index]->range, -rest);
  return interval_meet(interval_divide(range, b->pitch), b->own);
}

// False unless the same values of `coarsest` pass throughout the layers.
static bool reduce(const guard *g, const border *b, interval layers, interval *passing) {
  *passing = b->own;
  if (is_within(layers, b->idle)) return true;
  if (!b->pitch) return false;
  interval rest = interval_add(interval_scale(layers, b->slope), b->others);
  *passing = passing_with(g, b, rest.low);
  interval at_the_end = passing_with(g, b, rest.high);
  return passing->low == at_the_end.low && passing->high == at_the_end.high;
}

bool guard_outline(const guard *g, interval layers, interval *outline) {
  bool is_shut = is_empty(interval_meet(layers, g->possible));
  *outline++ = exactly(is_shut);
  for (int i = 0; i < g->border_count; i++)
    if (is_shut)
      outline[i] = nothing();
    else if (!reduce(g, &g->borders[i], layers, &outline[i]))
      return false;
  return is_shut || (!g->is_tangled && is_within(layers, g->possible));
}

bool guard_narrow(const guard *g, interval layers, facts *out) {
  interval passing[FACTS_MAX];
  layers = interval_meet(layers, g->possible);
  if (is_empty(layers)) return false;
  facts_copy(out, &g->known);
  for (int i = g->border_count - 1; i >= 0; i--)
    if (reduce(g, &g->borders[i], layers, &passing[i]))
      facts_forget(out, g->borders[i].index);
    else
      passing[i] = g->borders[i].own;
  for (int i = 0; i < g->border_count; i++) {
    form alone = form_symbol(g->borders[i].coarsest);
    if (!is_within(g->borders[i].own, passing[i]) && !facts_assume(out, &alone, passing[i]))
      return false;
  }
  form cut = form_symbol(g->cut);
  return facts_assume(out, &cut, layers);
}
