// From an address to bytes of targets. Forms hold the program's own addresses; origins say which
// targets an address stays within, however little is known of its offset.
#include "runtime/footprint/evaluate/evaluation.h"

enum {
  MAX_USES = 4096,
  NEAR_MISS = 1 << 20, // an access this close to its target is an index out of range
  WILD_BITS = 30,      // an index that spreads this far is not really bounded
  ADDRESS_BITS = 57,
  NULL_REACH_BITS = 40,  // a null pointer plus an index stays this close to zero
  WORTH_BOUNDING = 4096, // an index that spreads over more bytes than this
};

origin_set origins_add(evaluation *run, origin added) {
  int index = 0;
  for (const origin *each = run->origins; index < run->origin_count; index++, each++)
    if (each->least == added.least && each->greatest == added.greatest &&
        each->by_source == added.by_source)
      break;
  if (index == MAX_ORIGINS) { // the last one takes in all the rest
    origin *last = &run->origins[--index];
    if (added.least < last->least) {
      last->least = added.least;
      last->first = added.first;
    }
    if (added.greatest > last->greatest) last->greatest = added.greatest;
    last->by_source &= added.by_source;
  } else if (index == run->origin_count) {
    run->origins[run->origin_count++] = added;
  }
  return (origin_set)1 << (FIRST_ORIGIN + index);
}

const value *value_of_word(evaluation *run, uint64_t word, bool by_source, origin *named) {
  *named = (origin){.least = word, .greatest = word, .by_source = by_source};
  origin_set origins = word ? ORIGIN_FOREIGN : 0;
  if (word && run->memory->find(run->memory->context, word, &named->first))
    origins = origins_add(run, *named);
  return value_new(run, form_constant((int64_t)word), origins);
}

int group_of(evaluation *run, const footprint_target *target) {
  if (!target->moves_with) return -1;
  int group = 0;
  while (group < run->group_count && run->groups[group] != target->moves_with) group++;
  if (group == run->group_count && group < SHIFT_ODD_GROUP)
    run->groups[run->group_count++] = target->moves_with;
  return group;
}

static uint32_t use_of(evaluation *run, const footprint_target *target) {
  run->symbols.work += run->uses.count / 32;
  for (uint32_t i = 0; i < run->uses.count; i++)
    if (run->uses.items[i].target.identity == target->identity) return i;
  if (run->uses.count == MAX_USES) evaluation_give_up(run, WHY(MANY_ALLOCATIONS));
  ARENA_ADD(run->scratch, run->uses, (target_use){.target = *target});
  return (uint32_t)run->uses.count - 1;
}

// The newest symbol whose facts bear on the cover of an address. Quotients and choices are covered
// with the help of facts about any symbol, even a later one.
static symbol_id newest_that_matters(const facts *known, const form *address) {
  for (int i = 0; i < address->count; i++) {
    const symbol *term = symbol_at(known, address->symbols[i]);
    if (is_quotient(term) || term->kind == SYMBOL_CHOICE) return UINT32_MAX;
  }
  return form_newest(address);
}

// Neighbouring accesses mostly differ by a constant. Returns what to add to the cover.
static const covered *cover_address(evaluation *run, const facts *known, const form *address,
                                    int64_t *shift) {
  for (unsigned i = 1; i <= RECENT_COVERS && i <= run->covers_made; i++) {
    const covered *earlier = run->recent[(run->covers_made - i) % RECENT_COVERS];
    wide apart = address->constant - earlier->address.constant;
    *shift = (int64_t)apart;
    if (wide_abs(apart) < two_to(LATTICE_BITS) && form_same_terms(address, &earlier->address) &&
        (!address->count ||
         facts_agree(known, &earlier->known, newest_that_matters(known, address))))
      return earlier;
  }
  covered **made = &run->recent[run->covers_made++ % RECENT_COVERS];
  if (!*made) *made = arena_take(run->scratch, sizeof **made);
  (*made)->address = *address;
  facts_copy(&(*made)->known, known);
  (*made)->hull = cover(known, address, &(*made)->addresses);
  *shift = 0;
  return *made;
}

// One access, on its way into records.
typedef struct {
  evaluation *run;
  const step *access;
  uint32_t width;
  bool is_loose;
  const lattice_set *addresses; // plus `shift`
  int64_t shift;
  interval hull;
  uint64_t hits; // a bit for each piece of the addresses that lies in some target
  bool hit_any;
  uint64_t widest; // of the stretches recorded, if it is loose and they need bounds
} placement;

static interval bytes_of(const footprint_target *target) {
  return (interval){target->base, (wide)target->base + target->size - 1};
}

static interval hull_of(const placement *at, int index) {
  if (at->addresses->overflowed) return at->hull;
  const lattice *piece = &at->addresses->items[index];
  return interval_shift((interval){piece->start, lattice_last(piece)}, at->shift);
}

static int pieces_of(const placement *at) {
  return at->addresses->overflowed ? 1 : at->addresses->count;
}

// Accesses are aligned to their width, so a lattice that is not is merely imprecise.
static void align(lattice *addresses, int64_t width) {
  int64_t misfit = addresses->start;
  for (int i = 0; i < addresses->dimensions; i++) misfit |= addresses->along[i].stride;
  if (!(misfit & (width - 1))) return;
  int64_t first = addresses->start & -width, last = lattice_last(addresses) & -width;
  *addresses = (lattice){.start = first, .dimensions = last > first};
  addresses->along[0] = (lattice_dimension){width, (last - first) / width + 1};
}

static bool is_site(const evaluation *run, const step *access) {
  const ptx_fate *fate =
      run->query->view == BESIDE_SITES ? ptx_fate_of(run->query->slice, access->from) : NULL;
  return fate && fate->site;
}

static record_kind kind_of(const evaluation *run, const step *access,
                           const footprint_target *target) {
  if (is_site(run, access) && target->moves_with && !is_variable(target))
    return (record_kind){.access = ACCESS_SCOUTED};
  if (access->access != ACCESS_REDUCE) return (record_kind){.access = access->access};
  return (record_kind){ACCESS_REDUCE, access->op, access->type};
}

// A scout will find a site, and needs bounds only for those that it reads itself.
static bool needs_bounds(const evaluation *run, const step *access, record_kind kind) {
  return kind.access != ACCESS_SCOUTED || ptx_fate_of(run->query->slice, access->from)->is_kept;
}

static void check_shift(const placement *at, const footprint_target *target, bool by_source) {
  evaluation *run = at->run;
  int group = group_of(run, target);
  if (shifts_follow_target(&run->analysis->shifts, at->access->in[0], group, by_source)) return;
  // Only addresses in a window can be rebased as the kernel runs.
  if (is_variable(target) && !by_source) evaluation_give_up(run, WHY(POINTER_TO_VARIABLE));
  run->unmovable = true;
}

static step *own_step(evaluation *run, const step *access) {
  return &run->code->steps.items[access - run->code->steps.items];
}

static void add_records(placement *at, const lattice_set *addresses, const footprint_target *target,
                        bool by_source) {
  evaluation *run = at->run;
  uint32_t use = use_of(run, target);
  for (int i = 0; i < addresses->count; i++) {
    record *made = ARENA_APPEND(run->scratch, run->records);
    made->use = use;
    made->kind = kind_of(run, at->access, target);
    made->is_firm = !at->is_loose;
    made->width = at->width;
    made->slope = 0;
    made->offsets = addresses->items[i];
    made->offsets.start += at->shift;
    align(&made->offsets, at->width);
    made->offsets.start -= (int64_t)target->base;
    run->symbols.work++;
    if (!at->is_loose || !needs_bounds(run, at->access, made->kind)) continue;
    uint64_t stretch = (uint64_t)(lattice_last(&made->offsets) - made->offsets.start);
    if (stretch > at->widest) at->widest = stretch;
  }
  if (at->access->kind != STEP_ACCESS) return;
  if (at->is_loose) own_step(run, at->access)->loose_in = target->identity;
  check_shift(at, target, by_source);
}

static uint64_t clamped(wide distance) {
  return (uint64_t)wide_min(wide_max(distance, 0), INT64_MAX);
}

static void note_overshoot(const placement *at, const footprint_target *target) {
  interval inside = bytes_of(target);
  overshoot by = {clamped(inside.low - at->hull.low), clamped(at->hull.high - inside.high)};
  if (at->access->kind != STEP_ACCESS || (!by.before && !by.after)) return;
  if (by.after) by.after += at->width - 1;
  uint32_t index = use_of(at->run, target);
  target_use *use = &at->run->uses.items[index];
  use->outside = overshoots_joined(use->outside, by);
}

static void place_in(placement *at, const footprint_target *target, bool by_source) {
  interval inside = bytes_of(target);
  inside.low -= at->width - 1;
  lattice_set clipped;
  lattices_clear(&clipped);
  lattices_add_clipped(&clipped, at->addresses,
                       interval_shift(interval_meet(inside, at->hull), -at->shift));
  if (clipped.overflowed) {
    lattices_of_range(&clipped, inside, 1);
    if (clipped.overflowed) evaluation_give_up(at->run, WHY(IMPOSSIBLE_ADDRESS));
    if (clipped.count) clipped.items[0].start -= at->shift;
  }
  if (!clipped.count) return;
  note_overshoot(at, target);
  add_records(at, &clipped, target, by_source);
  at->hit_any = true;
  for (int i = 0; i < pieces_of(at); i++)
    at->hits |= (uint64_t)!is_empty(interval_meet(hull_of(at, i), inside)) << i;
}

// The usual case: one pointer, and addresses that all lie in its target.
static bool place_plainly(placement *at, origin_set origins) {
  if (origins >> FIRST_ORIGIN && !(origins & (origins - 1)) && !at->addresses->overflowed) {
    const origin *from = &at->run->origins[__builtin_ctzll(origins) - FIRST_ORIGIN];
    if (from->least == from->greatest && is_within(at->hull, bytes_of(&from->first))) {
      if (at->addresses->count) add_records(at, at->addresses, &from->first, from->by_source);
      return true;
    }
  }
  at->run->was_clipped = true;
  return false;
}

static void place_in_range(placement *at, interval range, bool by_source) {
  const footprint_memory *memory = at->run->memory;
  footprint_target target;
  range = interval_meet(range, type_range(63, false));
  while (!is_empty(range) && memory->next(memory->context, (uint64_t)range.low, &target) &&
         target.base <= range.high) {
    place_in(at, &target, by_source);
    range.low = wide_max(range.low, bytes_of(&target).high) + 1;
    at->run->symbols.work++;
  }
}

static void place_by_origin(placement *at, const origin *from) {
  const footprint_memory *memory = at->run->memory;
  place_in(at, &from->first, from->by_source);
  if (from->greatest == from->least) note_overshoot(at, &from->first); // it may miss altogether
  interval rest = {bytes_of(&from->first).high + 1, from->greatest};
  footprint_target last;
  if (from->greatest == from->least) return;
  if (memory->find(memory->context, from->greatest, &last))
    rest.high = wide_max(rest.high, bytes_of(&last).high); // it may point just before its target
  place_in_range(at, interval_meet(rest, (interval){at->hull.low, at->hull.high + at->width}),
                 from->by_source);
}

static bool is_near(const origin *from, interval hull, wide margin) {
  interval around = bytes_of(&from->first);
  if (from->greatest != from->least)
    around = interval_hull(around, (interval){from->least, from->greatest});
  return !is_empty(interval_meet(hull, (interval){around.low - margin, around.high + margin}));
}

static bool find_holder(const placement *at, interval hull, footprint_target *holder) {
  const footprint_memory *memory = at->run->memory;
  return hull.low > 0 && hull.low <= INT64_MAX &&
         memory->find(memory->context, (uint64_t)hull.low, holder) &&
         is_within(hull, bytes_of(holder));
}

static bool is_wild(const placement *at, interval hull) {
  return at->is_loose && hull.high - hull.low >= two_to(WILD_BITS);
}

// Only a 64-bit number can hold the distance between any two allocations.
static bool has_wide_index(const placement *at) {
  return at->is_loose && at->access->sites & at->run->wide_sites;
}

// What is known of the pointers that an address starts from.
typedef struct {
  bool is_near;      // the address comes close to one of their targets
  bool may_be_moved; // out of another target: one is not known to be the start of a spaced one
} starts;

static bool stays_within_origin(const placement *at, origin_set origins, interval hull) {
  for (origin_set left = origins >> FIRST_ORIGIN; left; left &= left - 1)
    if (is_within(hull, bytes_of(&at->run->origins[__builtin_ctzll(left)].first))) return true;
  return false;
}

// A pointer far outside its allocation names a neighbour, and an offset may lead from one
// allocation to another. An address that is known well enough shows where it really lands.
static const reason *place_strays(placement *at, origin_set origins, starts from) {
  for (int i = 0; i < pieces_of(at); i++) {
    interval hull = hull_of(at, i);
    if (stays_within_origin(at, origins, hull)) continue;
    bool may_stray = from.may_be_moved || !(at->hits >> i & 1);
    if (has_wide_index(at) && !is_below_power(hull, ADDRESS_BITS)) return WHY(WIDE_OFFSET);
    if (has_wide_index(at) || (may_stray && !is_wild(at, hull)))
      place_in_range(at, hull, false);
    else if (is_wild(at, hull) && from.may_be_moved)
      return WHY(MOVED_POINTER);
  }
  return at->hit_any || from.is_near ? NULL : WHY(FAR_OUTSIDE);
}

// With no origin to go by, each piece must show which target it is in, or be a null pointer's.
static const reason *place_by_number(placement *at, bool may_be_null) {
  for (int i = 0; i < pieces_of(at); i++) {
    interval hull = hull_of(at, i);
    footprint_target holder;
    bool is_null = may_be_null && is_below_power(hull, NULL_REACH_BITS);
    if (find_holder(at, hull, &holder))
      place_in(at, &holder, false);
    else if (is_null || (!at->is_loose && hull.high - hull.low <= UINT32_MAX))
      place_in_range(at, hull, false);
    else
      return WHY(UNKNOWN_TARGET);
    if (!is_null && !(at->hits >> i & 1)) return WHY(UNKNOWN_TARGET);
  }
  return NULL;
}

static const reason *place(placement *at, origin_set origins) {
  starts from = {0};
  for (origin_set left = origins >> FIRST_ORIGIN; left; left &= left - 1) {
    const origin *each = &at->run->origins[__builtin_ctzll(left)];
    place_by_origin(at, each);
    from.is_near |= is_near(each, at->hull, NEAR_MISS);
    from.may_be_moved |=
        each->least != each->first.base || each->greatest != each->least || each->first.crowded;
  }
  if (origins & (ORIGIN_FOREIGN | ORIGIN_MOVED)) return place_by_number(at, false);
  if (!origins || origins & ORIGIN_INTEGER) return place_by_number(at, true);
  return origins & ORIGIN_PRIVATE ? NULL : place_strays(at, origins, from);
}

// Notes the loads whose bounds would be worth having.
static void note_wishes(const placement *at, const facts *known, const form *address) {
  evaluation *run = at->run;
  if (!at->is_loose || !at->access->sites || at->access->kind != STEP_ACCESS) return;
  form loose = form_constant(0);
  run->wanted_sites |= at->access->sites & run->code->uniform_sites;
  for (int i = 0; i < address->count; i++)
    if (symbol_at(known, address->symbols[i])->loose)
      form_append(&loose, address->symbols[i], address->factors[i]);
  interval spread = integer_range(known, &loose);
  if (wide_min(spread.high - spread.low, at->widest) <= WORTH_BOUNDING) return;
  run->wanted_sites |= at->access->sites;
  if (at->widest > run->greatest_gain) run->greatest_gain = at->widest;
}

static const reason *record_table(evaluation *run, const step *read) {
  footprint_target table;
  const footprint_memory *memory = run->memory;
  if (!memory->variable(memory->context, run->code->variables.items[read->table - 1]->index,
                        &table) ||
      !shifts_follow_target(&run->analysis->shifts, read->in[0], group_of(run, &table), true))
    return WHY(UNKNOWN_TARGET);
  record whole = {.use = use_of(run, &table),
                  .kind.access = ACCESS_READ,
                  .is_firm = true,
                  .width = (uint32_t)table.size};
  if (table.size) ARENA_ADD(run->scratch, run->records, whole);
  return NULL;
}

reference reference_of(evaluation *run, state *at, const step *access, uint32_t width) {
  if (access->table) return (reference){access, width, 0, form_constant(0)};
  const value *base = state_read(run, at, access->in[0]);
  form address = base->number;
  address.constant += access->number;
  return (reference){access, width, base->origins,
                     integer_read(&at->known, &address, (integer_type){64, true})};
}

const reason *record_reference(evaluation *run, const facts *known, const reference *made) {
  if (made->access->table) return record_table(run, made->access);
  placement at = {.run = run, .access = made->access, .width = made->width};
  const covered *found = cover_address(run, known, &made->address, &at.shift);
  if (is_empty(found->hull)) return NULL;
  at.is_loose = is_loose(known, &made->address);
  at.addresses = &found->addresses;
  at.hull = interval_shift(found->hull, at.shift);
  const reason *why_not = place_plainly(&at, made->origins) ? NULL : place(&at, made->origins);
  note_wishes(&at, known, &made->address);
  if (made->access->kind == STEP_ACCESS && (at.is_loose || why_not))
    run->is_loose = own_step(run, made->access)->was_loose = true;
  return why_not;
}

static bool is_in_view(const footprint_query *query, const step *access) {
  if (query->view != READS_OF_SLICE) return true;
  const ptx_fate *fate = ptx_fate_of(query->slice, access->from);
  return fate ? fate->is_kept : access->access == ACCESS_READ;
}

void perform_access(evaluation *run, state *at, const step *access) {
  if (!is_in_view(run->query, access)) return;
  reference made = reference_of(run, at, access, access->width);
  if (run->cut.is_shared) {
    cut_note_access(run, &at->known, &made);
    return;
  }
  const reason *why_not = record_reference(run, &at->known, &made);
  if (!why_not) return;
  run->wanted_sites |= access->sites;
  run->greatest_gain = UINT64_MAX;
  if (!is_site(run, access)) evaluation_give_up(run, why_not);
  run->has_lost_site = run->unmovable = true;
}
