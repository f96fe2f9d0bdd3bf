// Footprints for all the parts of a launch from one walk. The parts differ along one axis, the cut.
// The walk takes all their blocks at once and only notes each access, with the facts of its path.
// A part's footprint is then those accesses with the cut's symbol narrowed to its own layers, or,
// where no guard tells two parts apart, a shifted copy of another's.
//
// Both are safe for any kernel. They are as tight as a walk of each part only if the one walk has
// kept all that depends on the cut as forms and facts, so where it has not, it is abandoned.
#include "runtime/footprint/evaluate/evaluation.h"

enum { MAX_ACCESSES = 1024, MAX_WORK_FOR_A_PART = 60000, MODELS_KEPT = 4 };

// A part that others may be copies of.
typedef struct {
  interval layers;
  const interval *outline; // of each guard in turn
  const footprint *print;
  const record *records;
  size_t record_count;
  interval room; // see room_to_move
} model;

void cut_abandon(evaluation *run) {
  longjmp(run->scratch->escape, PASS_UNSHARED);
}

static interval layers_of(const evaluation *run, const footprint_blocks *blocks) {
  int axis = run->cut.axis;
  return (interval){blocks->first[axis], (wide)blocks->first[axis] + blocks->count[axis] - 1};
}

// Neighbouring accesses mostly share their guard.
static const guard *guard_for(evaluation *run, const facts *known) {
  cut_walk *cut = &run->cut;
  const guard *last =
      cut->accesses.count ? cut->accesses.items[cut->accesses.count - 1].guard : NULL;
  if (last && facts_agree(&last->known, known, UINT32_MAX)) return last;
  for (int i = 0; i < known->count; i++)
    if (cut_marks_of(known->table, &known->items[i]->sum) & BLURS_CUT) cut_abandon(run);
  return guard_new(known, cut->symbol);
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
  const guard *passed = guard_for(run, known);
  // Only a walk of each part can tell which of them make such a write.
  if (passed->is_tangled && made->access->access != ACCESS_READ &&
      !(cut_marks_of(known->table, &made->address) & FOLLOWS_CUT))
    cut_abandon(run);
  ARENA_ADD(run->scratch, run->cut.accesses, (noted_access){*made, passed});
}

static bool starts_a_guard(const evaluation *run, const noted_access *noted) {
  return noted == run->cut.accesses.items || noted[-1].guard != noted->guard;
}

static size_t outline_length(const evaluation *run) {
  size_t length = 0;
  LIST_EACH (noted, run->cut.accesses)
    if (starts_a_guard(run, noted)) length += 1 + (size_t)noted->guard->border_count;
  return length;
}

// NULL unless all the layers are alike.
static const interval *outline_of(evaluation *run, interval layers, size_t length) {
  interval *outline = arena_take(run->scratch, length * sizeof *outline), *next = outline;
  LIST_EACH (noted, run->cut.accesses) {
    if (!starts_a_guard(run, noted)) continue;
    if (!guard_outline(noted->guard, layers, next)) return NULL;
    next += 1 + noted->guard->border_count;
  }
  return outline;
}

// Makes a part's records. Returns whether each moves with the cut by its `slope`, and no more.
static bool record_part(evaluation *run, interval layers) {
  bool is_rigid = true, is_open = false;
  facts known;
  run->records.count = run->symbols.work = 0;
  LIST_EACH (noted, run->cut.accesses) {
    const reference *made = &noted->reference;
    if (starts_a_guard(run, noted)) is_open = guard_narrow(noted->guard, layers, &known);
    if (!is_open) continue;
    size_t first = run->records.count;
    run->was_clipped = false;
    if (record_reference(run, &known, made) || run->wanted_sites ||
        run->symbols.work > MAX_WORK_FOR_A_PART)
      cut_abandon(run);
    int64_t slope = form_factor(&made->address, run->cut.symbol);
    for (size_t i = first; i < run->records.count; i++) run->records.items[i].slope = slope;
    is_rigid = is_rigid && !is_tied_to_cut(&run->symbols, &made->address, run->cut.symbol) &&
               (!slope || (!run->was_clipped && !(slope & (made->width - 1))));
  }
  return is_rigid;
}

// By how many layers the records may move and stay within their targets.
static interval room_to_move(const evaluation *run) {
  interval room = type_range(64, true);
  LIST_EACH (each, run->records) {
    if (!each->slope) continue;
    wide end = (wide)lattice_last(&each->offsets) + each->width;
    interval bytes = {-each->offsets.start, run->uses.items[each->use].target.size - end};
    if (bytes.low > 0 || bytes.high < 0) return exactly(0);
    room = interval_meet(room, interval_divide(bytes, each->slope));
  }
  return room;
}

typedef struct {
  size_t outline_length, made;
  model kept[MODELS_KEPT]; // a ring
} models;

static bool copy_a_model(evaluation *run, const models *all, const model *part, footprint *out) {
  for (size_t i = 0; i < all->made && i < MODELS_KEPT; i++) {
    const model *each = &all->kept[i];
    int64_t layers_on = (int64_t)(part->layers.low - each->layers.low);
    if (part->layers.high - each->layers.high != layers_on ||
        memcmp(part->outline, each->outline, all->outline_length * sizeof(interval)) != 0 ||
        !is_within(exactly(layers_on), each->room))
      continue;
    gather_shifted_uses(run, each->print, each->records, each->record_count, layers_on, out);
    return true;
  }
  return false;
}

static void derive_part(evaluation *run, models *all, interval layers, footprint *out) {
  model part = {layers, outline_of(run, layers, all->outline_length), .print = out};
  if (part.outline && copy_a_model(run, all, &part, out)) return;
  bool is_rigid = record_part(run, layers);
  gather_uses(run, out);
  if (!part.outline || !is_rigid) return;
  part.records = run->records.items;
  part.record_count = run->records.count;
  part.room = room_to_move(run);
  all->kept[all->made++ % MODELS_KEPT] = part;
  memset(&run->records, 0, sizeof run->records); // they are the model's now
}

void cut_evaluate(evaluation *run, launch_footprints *out) {
  walk_kernel(run);
  models all;
  all.outline_length = outline_length(run);
  all.made = 0;
  for (size_t i = 0; i < out->part_count; i++)
    derive_part(run, &all, layers_of(run, &run->query->parts[i]), &out->parts[i]);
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
