// Footprints for all the parts of a launch from one walk. The parts differ along one axis, the cut.
// The walk takes all their blocks at once and only notes each access, with the facts of its path.
// A part's footprint is then those accesses with the cut's symbol narrowed to its own layers, or,
// where no guard tells two parts apart, a shifted copy of another's.
//
// Both are safe for any kernel. They are as tight as a walk of each part only if the one walk has
// kept all that depends on the cut as forms and facts, so where it has not, it is abandoned.
#include "runtime/footprint/evaluation.h"

enum { MAX_ACCESSES = 1024, MODELS_KEPT = 4 };

// The facts under which some accesses are made, and what they mean for each layer of blocks.
struct guard {
  facts known;
  interval possible;    // no thread of any other layer passes
  interval idle;        // in these layers, the facts that mention the cut exclude nothing
  interval *idle_facts; // the same for each fact; empty if it does not mention the cut
  struct guard *earlier;

  bool is_open; // for the present part, whose facts are then `narrowed`
  facts narrowed;
};

// A part that others may be copies of.
typedef struct {
  interval layers;
  const footprint *print;
  const record *records;
  size_t record_count;
} model;

void cut_abandon(evaluation *run) {
  longjmp(run->scratch->escape, PASS_UNSHARED);
}

static interval layers_of(const evaluation *run, const footprint_blocks *blocks) {
  int axis = run->cut.axis;
  return (interval){blocks->first[axis], (wide)blocks->first[axis] + blocks->count[axis] - 1};
}

// Returns the layers in which the fact excludes nothing, and narrows those that are possible.
static interval apply_fact(guard *g, const fact *given, symbol_id cut) {
  form others = form_constant(0);
  for (int i = 0; i < given->sum.count; i++)
    if (given->sum.symbols[i] != cut)
      form_append(&others, given->sum.symbols[i], given->sum.factors[i]);
  if (cut_marks_of(g->known.table, &others) & TIED_TO_CUT) g->idle = nothing();
  int64_t factor = form_factor(&given->sum, cut);
  if (!factor) return nothing();
  interval spread = range_roughly(&g->known, &others);
  interval some = {given->range.low - spread.high, given->range.high - spread.low};
  interval all = {given->range.low - spread.low, given->range.high - spread.high};
  interval idle = is_empty(all) ? all : interval_divide(all, factor);
  g->possible = interval_meet(g->possible, interval_divide(some, factor));
  g->idle = interval_meet(g->idle, idle);
  return idle;
}

static guard *guard_for(evaluation *run, const facts *known) {
  guard *last = run->cut.guards;
  if (last && facts_agree(&last->known, known, UINT32_MAX)) return last;
  guard *made = arena_take(run->scratch, sizeof *made);
  made->known = *known;
  made->possible = made->idle = layers_of(run, run->range);
  made->idle_facts = arena_take(run->scratch, (size_t)known->count * sizeof(interval));
  made->earlier = last;
  for (int i = 0; i < known->count; i++) {
    if (cut_marks_of(known->table, &known->items[i]->sum) & BLURS_CUT) cut_abandon(run);
    made->idle_facts[i] = apply_fact(made, known->items[i], run->cut.symbol);
  }
  return run->cut.guards = made;
}

// Most parts never meet the limit of a min or a max, and are quicker walked than split into cases.
static bool is_clamped(const facts *known, const form *address) {
  for (int i = 0; i < address->count; i++) {
    const symbol *term = symbol_at(known, address->symbols[i]);
    if (term->kind == SYMBOL_CHOICE && term->laws[0] && term->cut & FOLLOWS_CUT) return true;
  }
  return false;
}

void cut_note_access(evaluation *run, const facts *known, const reference *made) {
  if (known->blur_cut || cut_marks_of(known->table, &made->address) & BLURS_CUT ||
      is_clamped(known, &made->address) || run->cut.accesses.count == MAX_ACCESSES)
    cut_abandon(run);
  guard *passed = guard_for(run, known);
  ARENA_ADD(run->scratch, run->cut.accesses, (noted_access){*made, passed});
}

// Whether only the cut's own term of an address has to do with the cut.
static bool is_rigid(const evaluation *run, const reference *made) {
  const form *address = &made->address;
  for (int i = 0; i < address->count; i++)
    if (address->symbols[i] == run->cut.symbol
            ? address->factors[i] % made->width != 0
            : run->symbols.all.items[address->symbols[i]]->cut & TIED_TO_CUT)
      return false;
  return true;
}

// A fact that excludes nothing would only slow the cover down.
static void narrow_guard(evaluation *run, guard *g, interval layers) {
  const form cut = form_symbol(run->cut.symbol);
  layers = interval_meet(layers, g->possible);
  g->is_open = !is_empty(layers);
  if (!g->is_open) return;
  g->narrowed = g->known;
  for (int i = g->known.count - 1; i >= 0; i--)
    if (is_within(layers, g->idle_facts[i])) facts_forget(&g->narrowed, i);
  g->is_open = facts_assume(&g->narrowed, &cut, layers);
}

// Makes a part's records. Returns whether each moves with the cut by its `slope`, and no more.
static bool record_part(evaluation *run, interval layers) {
  bool all_rigid = true;
  memset(&run->records, 0, sizeof run->records); // a model may hold the last part's
  for (guard *g = run->cut.guards; g; g = g->earlier) narrow_guard(run, g, layers);
  LIST_EACH (noted, run->cut.accesses) {
    if (!noted->guard->is_open) continue;
    size_t first = run->records.count;
    int64_t slope = form_factor(&noted->reference.address, run->cut.symbol);
    run->was_clipped = false;
    if (record_reference(run, &noted->guard->narrowed, &noted->reference) || run->wanted_sites)
      cut_abandon(run);
    all_rigid = all_rigid && is_rigid(run, &noted->reference) && !(slope && run->was_clipped);
    for (size_t i = first; i < run->records.count; i++) run->records.items[i].slope = slope;
  }
  return all_rigid;
}

static bool is_shut(const guard *g, interval layers) {
  return is_empty(interval_meet(layers, g->possible));
}

// Whether the threads of two parts of one size pass the same guards, thread for thread.
static bool run_alike(const evaluation *run, interval a, interval b) {
  if (a.high - a.low != b.high - b.low) return false;
  for (const guard *g = run->cut.guards; g; g = g->earlier)
    if (!(is_within(a, g->idle) && is_within(b, g->idle)) && !(is_shut(g, a) && is_shut(g, b)))
      return false;
  return true;
}

static bool stays_in_targets(const evaluation *run, const model *from, wide layers_on) {
  for (const record *each = from->records; each < from->records + from->record_count; each++) {
    wide shift = each->slope * layers_on;
    if (shift &&
        (each->offsets.start + shift < 0 || lattice_last(&each->offsets) + shift + each->width >
                                                run->uses.items[each->use].target.size))
      return false;
  }
  return true;
}

static bool copy_a_model(evaluation *run, const model *models, size_t count, interval layers,
                         footprint *out) {
  for (const model *each = models; each < models + count; each++) {
    wide layers_on = layers.low - each->layers.low;
    if (!run_alike(run, each->layers, layers) || !stays_in_targets(run, each, layers_on)) continue;
    gather_shifted_uses(run, each->print, each->records, each->record_count, (int64_t)layers_on,
                        out);
    return true;
  }
  return false;
}

void cut_evaluate(evaluation *run, launch_footprints *out) {
  model models[MODELS_KEPT];
  size_t made = 0;
  walk_kernel(run);
  for (size_t i = 0; i < out->part_count; i++) {
    interval layers = layers_of(run, &run->query->parts[i]);
    footprint *print = &out->parts[i];
    if (copy_a_model(run, models, made < MODELS_KEPT ? made : MODELS_KEPT, layers, print)) continue;
    bool is_model = record_part(run, layers) && run_alike(run, layers, layers);
    gather_uses(run, print);
    if (is_model)
      models[made++ % MODELS_KEPT] = (model){layers, print, run->records.items, run->records.count};
  }
}

// The one axis along which the parts differ. Parts without threads are left to the long way.
static int axis_of_cut(const footprint_query *query) {
  const footprint_blocks *first = query->parts;
  int cut = NO_CUT;
  for (const footprint_blocks *each = first; each < first + query->part_count; each++)
    for (int axis = 0; axis < 3; axis++) {
      if (!each->count[axis] || !query->block[axis]) return NO_CUT;
      if (each->first[axis] == first->first[axis] && each->count[axis] == first->count[axis])
        continue;
      if (cut != NO_CUT && cut != axis) return NO_CUT;
      cut = axis;
    }
  return cut;
}

int cut_find(const footprint_query *query, footprint_blocks *all) {
  int axis = axis_of_cut(query);
  if (axis == NO_CUT) return NO_CUT;
  uint32_t first = UINT32_MAX, end = 0;
  for (const footprint_blocks *each = query->parts; each < query->parts + query->part_count;
       each++) {
    if (each->first[axis] < first) first = each->first[axis];
    if (each->first[axis] + each->count[axis] > end) end = each->first[axis] + each->count[axis];
  }
  *all = query->parts[0];
  all->first[axis] = first;
  all->count[axis] = end - first;
  return axis;
}
