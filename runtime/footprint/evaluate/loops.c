// Loops, by guessing and checking. A quick pass over the body suggests how each register changes
// and what bounds the number of trips. The body is then walked from a state that stands for the
// start of every trip, and each claim that this state made is checked at the back edges. One that
// fails is weakened, and the walk repeated. So only the check need be right, not the guess.
#include "runtime/footprint/evaluate/evaluation.h"

enum {
  MAX_LIMITS = 8,
  MAX_THRESHOLDS = 24,
  MAX_WIDENINGS = 3,
  TRIP_BITS = 56,     // no loop runs longer: that would take years
  ASSUMED_TRIPS = 16, // for the instruction count, where data decides
};

// What a carried register holds at the start of a trip.
typedef struct {
  register_id named;
  int bits;
  const value *start;
  symbol_id guessed; // what stood for it in the guessing pass
  bool counts;       // it is start + step * trips; otherwise it is in `range`
  int64_t step;
  interval range;
  int widenings;
  origin_set origins;
  uint8_t consulted; // the marks of what the range was taken from
} claim;

typedef struct {
  form limits[MAX_LIMITS];         // each is at most 0, and grows with the trips
  wide thresholds[MAX_THRESHOLDS]; // to which ranges are widened
  int limit_count, threshold_count;
  symbol_id first_guessed, trips;
  claim *claims;
  size_t count;
} loop_plan;

static void free_states(evaluation *run, state *list) {
  for (state *next; list; list = next) {
    next = list->next;
    state_free(run, list);
  }
}

static void pass_on_exits(evaluation *run, region *outside, region *inside) {
  free_states(run, inside->returning);
  for (state *leaving = inside->leaving, *next; leaving; leaving = next) {
    next = leaving->next;
    walk_on(run, outside, leaving, leaving->bound_for);
  }
}

static void start_plan(evaluation *run, uint32_t loop, state *entry, loop_plan *plan) {
  const flow_loop *found = &run->code->loops.items[loop];
  plan->count = found->carried.count;
  plan->claims = ARENA_NEW(run->scratch, claim, plan->count);
  plan->limit_count = plan->threshold_count = 0;
  for (size_t i = 0; i < plan->count; i++) {
    claim *made = &plan->claims[i];
    made->named = found->carried.items[i];
    const flow_register *carried = &run->code->registers.items[made->named];
    made->bits = carried->bits;
    made->start = state_read(run, entry, made->named);
    made->origins = entry->slots[carried->slot] ? made->start->origins : 0;
    made->range = type_range(made->bits, true);
  }
}

// The state at the start of any trip.
static state *head_of(evaluation *run, const state *entry, const loop_plan *plan) {
  state *head = state_new(run, entry);
  form trips = form_symbol(plan->trips);
  for (claim *each = plan->claims; each < plan->claims + plan->count; each++) {
    form number = form_constant(0);
    each->guessed = (symbol_id)run->symbols.all.count;
    if (each->counts)
      each->counts = form_combine(&number, &each->start->number, 1, &trips, each->step, each->bits);
    run->symbols.consulted = each->consulted;
    if (!each->counts && each->bits > 1)
      number = integer_between(&head->known, each->range, 1, true);
    state_write(run, head, each->named, value_new(run, number, each->origins));
  }
  for (int i = 0; i < plan->limit_count; i++)
    facts_assume(&head->known, &plan->limits[i], at_most(0));
  return head;
}

static const claim *claim_for(const loop_plan *plan, symbol_id guessed) {
  for (size_t i = 0; i < plan->count; i++)
    if (plan->claims[i].guessed == guessed && plan->claims[i].bits > 1) return &plan->claims[i];
  return NULL;
}

// Turns a form of the guessing pass into its value on the first trip and its change on each.
// Symbols that were made inside the body stay.
static bool unfold(const loop_plan *plan, const form *a, int bits, form *first, int64_t *step) {
  uint64_t change = 0;
  *first = *a;
  for (int i = 0; i < a->count; i++) {
    const claim *counter =
        a->symbols[i] < plan->first_guessed ? NULL : claim_for(plan, a->symbols[i]);
    if (!counter) continue;
    if (!counter->counts ||
        !form_substitute(first, first, a->symbols[i], &counter->start->number, bits))
      return false;
    change += (uint64_t)a->factors[i] * (uint64_t)counter->step;
  }
  *step = wrapped(change, bits);
  return true;
}

static void guess_counters(evaluation *run, state *back, loop_plan *plan) {
  for (claim *each = plan->claims; each < plan->claims + plan->count; each++) {
    const value *next = state_read(run, back, each->named);
    form own = form_symbol(each->guessed);
    each->origins |= next->origins;
    each->counts = each->bits > 1 && form_same_terms(&next->number, &own);
    each->step = wrapped(next->number.constant, each->bits);
  }
  // A register may also trail other counters.
  for (claim *each = plan->claims; each < plan->claims + plan->count; each++) {
    form first;
    if (each->counts || each->bits <= 1 ||
        !unfold(plan, &state_read(run, back, each->named)->number, each->bits, &first, &each->step))
      continue;
    each->counts = form_combine(&first, &first, 1, &each->start->number, -1, each->bits) &&
                   !first.count && first.constant == each->step;
  }
}

static void add_threshold(loop_plan *plan, wide threshold) {
  if (plan->threshold_count < MAX_THRESHOLDS) plan->thresholds[plan->threshold_count++] = threshold;
}

// Claims that `excess` + step * trips is at most 0, or as little more as the first trip needs.
static void add_limit(loop_plan *plan, const facts *known, form excess, int64_t step) {
  if (plan->limit_count == MAX_LIMITS) return;
  form trips = form_symbol(plan->trips);
  wide slack = wide_max(0, integer_range(known, &excess).high);
  if (slack && cut_marks_of(known->table, &excess) & FOLLOWS_CUT)
    known->table->consulted |= BLURS_CUT;
  excess.constant -= slack;
  if (form_combine(&plan->limits[plan->limit_count], &excess, 1, &trips, step, FORM_EXACT))
    plan->limit_count++;
}

// Replaces the symbols that were made inside the body by whichever end makes the form least.
static form without_inner(const loop_plan *plan, const facts *known, const form *a, bool *loose) {
  form outer = form_constant(a->constant);
  for (int i = 0; i < a->count; i++) {
    const symbol *term = symbol_at(known, a->symbols[i]);
    *loose |= term->loose;
    if (a->symbols[i] >= plan->first_guessed && a->symbols[i] < plan->trips)
      outer.constant += interval_scale(term->range, a->factors[i]).low;
    else
      form_append(&outer, a->symbols[i], a->factors[i]);
  }
  return outer;
}

// For a comparison that holds on each trip that is followed by another: excess + step * trip <= 0.
static bool excess_of(const loop_plan *plan, facts *known, const trail *made, form *excess,
                      int64_t *step) {
  const condition *test = made->comparison;
  integer_type type = test->type;
  form left, right;
  int64_t left_step, right_step;
  if (!unfold(plan, test->left, type.bits, &left, &left_step) ||
      !unfold(plan, test->right, type.bits, &right, &right_step))
    return false;
  *step = wrapped((wide)left_step - right_step, type.bits);
  if (!*step || wide_abs(*step) > two_to(FORM_FACTOR_BITS)) return false;
  int sign = *step > 0 ? 1 : -1;
  *step *= sign;
  if (test->kind == CONDITION_EQUAL) {
    if (made->truth || !form_combine(excess, &left, sign, &right, -sign, type.bits)) return false;
    excess->constant += *step;
    return true;
  }
  if (made->truth != (sign > 0)) return false;
  if (!type.is_signed &&
      integer_fits(known, made->truth ? &right : &left, (integer_type){type.bits, true}, excess) &&
      integer_range(known, excess).low >= 0)
    type.is_signed = true;
  left = integer_read(known, &left, type);
  right = integer_read(known, &right, type);
  left.constant += made->truth;
  return form_combine(excess, &left, sign, &right, -sign, FORM_EXACT);
}

// Returns the most trips after the first that a limit allows; data may allow fewer if `loose`.
static wide guess_limits(loop_plan *plan, facts *known, const trail *made, bool *loose) {
  wide most = two_to(TRIP_BITS);
  *loose = true;
  for (; made; made = made->earlier) {
    form excess;
    int64_t step;
    bool from_data = false;
    if (!excess_of(plan, known, made, &excess, &step)) continue;
    excess = without_inner(plan, known, &excess, &from_data);
    excess.constant -= step; // the test that let this trip begin was made on the one before
    interval range = integer_range(known, &excess);
    if (made->comparison->kind == CONDITION_EQUAL && range.high > 0) continue;
    add_limit(plan, known, excess, step);
    most = wide_min(most, wide_max(0, divide_down(-range.low, step)));
    *loose &= from_data;
  }
  if (most < two_to(TRIP_BITS)) add_limit(plan, known, form_constant(-most), 1);
  return most;
}

// An index that is no counter starts with the range of its first value, and so may a bound.
static void guess_ranges(const flow *code, loop_plan *plan, facts *known, const trail *made,
                         bool seeks_bound) {
  for (claim *each = plan->claims; each < plan->claims + plan->count; each++) {
    if (each->counts || each->bits == 1 || each->origins & ~(origin_set)ORIGIN_INTEGER ||
        !(seeks_bound || code->registers.items[each->named].is_index))
      continue;
    form start = integer_read(known, &each->start->number, (integer_type){each->bits, true});
    each->range = integer_range(known, &start);
    each->consulted = cut_marks_of(known->table, &start);
    add_threshold(plan, each->range.low);
    add_threshold(plan, each->range.high);
  }
  if (!plan->threshold_count) return;
  add_threshold(plan, 0);
  for (; made; made = made->earlier)
    for (int side = 0; side < 2; side++) {
      form bound = form_wrapped(side ? made->comparison->left : made->comparison->right,
                                made->comparison->type.bits);
      if (bound.count && form_newest(&bound) >= plan->first_guessed) continue;
      interval range = integer_range(known, &bound);
      add_threshold(plan, side ? range.low : range.high);
    }
}

// Walks the body once, with a new symbol for each carried register.
static state *walk_guessing(evaluation *run, uint32_t loop, const state *entry, loop_plan *plan) {
  region inside = {.loop = loop};
  run->first_guessed = plan->first_guessed = (symbol_id)run->symbols.all.count;
  run->symbols.guessing = true;
  state *head = head_of(run, entry, plan);
  head->trail = NULL;
  walk_region(run, &inside, head);
  run->symbols.guessing = false;
  free_states(run, inside.leaving);
  return inside.returning;
}

static bool seeks_bound(const evaluation *run, wide most) {
  return most >= two_to(30) && run->asked_sites;
}

// Returns the most trips after the first, or -1 if the loop is never repeated.
static wide guess(evaluation *run, uint32_t loop, state *entry, loop_plan *plan, bool *loose) {
  for (claim *each = plan->claims; each < plan->claims + plan->count; each++) each->counts = false;
  plan->limit_count = plan->threshold_count = 0;
  state *back = run->effort == EFFORT_COARSE ? NULL : walk_guessing(run, loop, entry, plan);
  if (back) guess_counters(run, back, plan);
  run->symbols.consulted = 0;
  symbol *trips =
      symbol_new(&run->symbols, SYMBOL_COUNTER, (interval){0, two_to(TRIP_BITS)}, &plan->trips);
  if (!back) return -1;
  wide most = guess_limits(plan, &entry->known, back->trail, loose);
  trips->loose = *loose;
  trips->cut = run->symbols.consulted & (FOLLOWS_CUT | BLURS_CUT);
  guess_ranges(run->code, plan, &entry->known, back->trail, seeks_bound(run, most));
  state_free(run, back);
  return most;
}

// Returns an estimate of the trips. A bound that is loaded again after each store has no range
// until the first guess has given it one.
static double make_plan(evaluation *run, uint32_t loop, state *entry, loop_plan *plan) {
  bool loose;
  wide most = guess(run, loop, entry, plan, &loose);
  if (seeks_bound(run, most) && plan->threshold_count) most = guess(run, loop, entry, plan, &loose);
  if (most < 0) return run->effort == EFFORT_COARSE ? ASSUMED_TRIPS : 1;
  return (double)(loose ? wide_min(most + 1, ASSUMED_TRIPS) : most + 1);
}

static void widen_range(const loop_plan *plan, claim *each, interval seen) {
  interval wider = type_range(each->bits, true);
  for (int i = 0; each->widenings < MAX_WIDENINGS && i < plan->threshold_count; i++) {
    wide threshold = plan->thresholds[i];
    if (threshold <= seen.low && threshold > wider.low) wider.low = threshold;
    if (threshold >= seen.high && threshold < wider.high) wider.high = threshold;
  }
  if (seen.low < each->range.low) each->range.low = wider.low;
  if (seen.high > each->range.high) each->range.high = wider.high;
  each->widenings++;
}

static bool has_counted(const loop_plan *plan, const claim *each, const facts *known,
                        const form *next) {
  form trips = form_symbol(plan->trips), apart;
  trips.constant = 1;
  if (!form_combine(&apart, &each->start->number, 1, &trips, each->step, each->bits) ||
      !form_combine(&apart, &apart, 1, next, -1, each->bits))
    return false;
  return is_within(range_of(known, &apart), exactly(0));
}

// Checks a claim for the next trip, and weakens it if it fails.
static bool claim_holds(evaluation *run, const loop_plan *plan, claim *each, state *back) {
  if (each->bits == 1) return true;
  const value *next = state_read(run, back, each->named);
  bool holds = each->bits < 64 || !(next->origins & ~each->origins);
  each->origins |= next->origins;
  if (each->counts)
    return (each->counts = has_counted(plan, each, &back->known, &next->number)) && holds;
  integer_type type = {each->bits, true};
  if (is_within(type_range(type.bits, true), each->range)) return holds;
  form exact = integer_read(&back->known, &next->number, type);
  interval seen = interval_meet(range_of(&back->known, &exact), type_range(type.bits, true));
  if (is_empty(seen) || is_within(seen, each->range)) return holds;
  widen_range(plan, each, seen);
  each->consulted |= cut_marks_of(&run->symbols, &exact);
  return false;
}

static bool plan_holds(evaluation *run, loop_plan *plan, state *back) {
  bool holds = true;
  for (size_t i = 0; i < plan->count; i++) holds &= claim_holds(run, plan, &plan->claims[i], back);
  for (int i = plan->limit_count - 1; i >= 0; i--) {
    form next = plan->limits[i];
    next.constant += form_factor(&next, plan->trips);
    interval range = range_of(&back->known, &next);
    if (is_empty(range) || range.high <= 0) continue;
    plan->limits[i] = plan->limits[--plan->limit_count];
    holds = false;
  }
  return holds;
}

void walk_loop(evaluation *run, region *outside, uint32_t loop, state *entry) {
  loop_plan plan = {0};
  region inside = {.loop = loop};
  start_plan(run, loop, entry, &plan);
  bool checks = !run->symbols.guessing;
  double outer_trips = run->trips;
  if (checks) run->trips *= make_plan(run, loop, entry, &plan);
  size_t recorded = run->records.count, noted = run->cut.accesses.count;
  for (;; run->records.count = recorded, run->cut.accesses.count = noted) {
    walk_region(run, &inside, head_of(run, entry, &plan));
    bool holds = true;
    for (state *back = inside.returning; checks && back; back = back->next)
      holds &= plan_holds(run, &plan, back);
    if (holds) break;
    free_states(run, inside.returning);
    free_states(run, inside.leaving);
    inside.returning = inside.leaving = NULL;
  }
  run->trips = outer_trips;
  state_free(run, entry);
  pass_on_exits(run, outside, &inside);
}
