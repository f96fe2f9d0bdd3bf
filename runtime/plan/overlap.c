#include "runtime/plan/overlap.h"

#include "runtime/plan/copy.h"

// Each merge takes a kernel and a copy from every writer.
enum { MAX_MERGES_OF_A_USE = 256, WIDEST_STORE = 16 };

// From this size on, the writers share out the work and the memory of a merge.
#define SHARED_MERGE_BYTES MIB

bool any_overlap(const bytemap *sets) {
  for (bytemap_cursor at = {.map = sets}; bytemap_next_amount(&at);)
    if (has_several(at.value)) return true;
  return false;
}

static outcome refuse(plan *p, const reason *why) {
  p->refusal = why;
  return REFUSED;
}

static bool add_shared_out(plan *p, merge m) {
  if (m.kind == BY_COUNTING) m.root = m.heir = 63 - __builtin_clzll(m.writers);
  if (m.kind == BY_COUNTING || m.bytes.rows > 1 || m.bytes.width < SHARED_MERGE_BYTES)
    return LIST_ADD(p->merges, m);
  uint64_t end = m.bytes.offset + m.bytes.width;
  uint64_t share = round_up(m.bytes.width / (uint64_t)size_of(m.writers) + 1, 256);
  EACH_DEVICE (root, m.writers) {
    m.root = root;
    if (!p->keeps_order) m.heir = root;
    m.bytes = rect_of((byte_range){m.bytes.offset, lesser(m.bytes.offset + share, end)});
    if (!LIST_ADD(p->merges, m)) return false;
    m.bytes.offset += m.bytes.width;
  }
  return true;
}

static outcome add_merges(plan *p, const bytemap *writers, merge kind) {
  int count = 0;
  for (bytemap_cursor at = {.map = writers}; bytemap_next(&at);) {
    if (!has_several(at.value)) continue;
    if (kind.unit > WIDEST_STORE || has_several(kind.unit)) return refuse(p, WHY(MIXED_STORES));
    kind.bytes = at.rect;
    kind.writers = at.value;
    kind.root = kind.heir = lowest_of(at.value);
    if (((kind.allocation->base + at.rect.offset) | at.rect.width | at.rect.pitch) % kind.unit)
      return refuse(p, WHY(UNALIGNED_STORES));
    if (++count > MAX_MERGES_OF_A_USE || !add_shared_out(p, kind)) return TOO_INTRICATE;
  }
  return RESOLVED;
}

static uint64_t clash(uint64_t reducers, uint64_t others, uint64_t unused) {
  (void)unused;
  return reducers && others && has_several(reducers | others);
}

// `others` is everything else that touches the allocation, and takes in this reduction too.
static outcome add_reduction(plan *p, const plan_use *use, const footprint_reduction *r,
                             bytemap *others) {
  bytemap clashes = {0};
  bool known = bytemap_combine(&clashes, &r->bytes, others, clash, 0) &&
               bytemap_unite(others, others, &r->bytes);
  bool does_clash = clashes.count;
  bytemap_free(&clashes);
  if (!known) return TOO_INTRICATE;
  allocation *a = use->allocation;
  if (a->kind == SHARED && r->op != REDUCE_NEVER) return RESOLVED;
  if (a->kind == ON_HOST) return refuse(p, WHY(HOST_ATOMICS));
  if (r->op == REDUCE_NEVER)
    return does_clash || any_overlap(&r->bytes) ? refuse(p, p->why_local) : RESOLVED;
  if (does_clash) return refuse(p, r->op == REDUCE_COUNT ? WHY(ATOMIC_RESULT) : WHY(ATOMIC_CLASH));
  bool narrow = r->type == REDUCE_U32 || r->type == REDUCE_S32 || r->type == REDUCE_F32;
  return add_merges(p, &r->bytes,
                    (merge){a, .unit = narrow ? 4 : 8,
                            .kind = r->op == REDUCE_COUNT ? BY_COUNTING : BY_REDUCTION, .op = r->op,
                            .type = r->type});
}

static size_t allocations_marked(const plan *p) {
  size_t count = 0;
  LIST_EACH (use, p->uses) count += use->writes_unheld;
  return count;
}

// The hull of the bytes that several devices write, if it is worth marking.
static byte_range range_to_mark(const plan *p, const plan_use *use, const bytemap *writers) {
  byte_range hull = {UINT64_MAX, 0};
  uint64_t bytes = 0;
  if (!p->may_mark || use->allocation->kind != IN_WINDOW || use->reductions.count ||
      allocations_marked(p) == PTX_NOTED_RANGES)
    return hull;
  for (bytemap_cursor at = {.map = writers}; bytemap_next(&at);) {
    if (!has_several(at.value)) continue;
    byte_range own = rect_hull(at.rect);
    hull = (byte_range){lesser(hull.begin, own.begin), greater(hull.end, own.end)};
    bytes += rect_bytes(at.rect);
  }
  bool is_worth_it = has_several(use->write_widths) || (plan_is_worth_observing((double)bytes) &&
                                                        bytes >= (hull.end - hull.begin) / 4);
  return is_worth_it ? hull : (byte_range){0, 0};
}

// Each device is the root of one slab, and needs the earlier values of no other.
static bool add_marked(plan *p, plan_use *use, const bytemap *readers, byte_range range) {
  int index = 0;
  merge m = {use->allocation, .kind = BY_MARKS,
             .unit = (unsigned)lesser(use->write_widths & -use->write_widths, WIDEST_STORE)};
  EACH_DEVICE (root, p->devices) {
    byte_range slab = plan_slab(use->allocation, index++, size_of(p->devices));
    slab = (byte_range){greater(slab.begin, range.begin), lesser(slab.end, range.end)};
    if (slab.begin >= slab.end) continue;
    m.bytes = rect_of(slab);
    m.writers = set_of(m.root = m.heir = root);
    EACH_DEVICE (device, p->devices) {
      byte_range own = bytemap_hull(&use->by_device[device].writes);
      if (own.begin < slab.end && own.end > slab.begin) m.writers |= set_of(device);
    }
    if (!LIST_ADD(p->merges, m) || !bytemap_set(&use->owners, slab, set_of(root))) return false;
  }
  return use->writes_unheld = bytemap_unite(&use->wanted, readers, &use->owners) &&
                              bytemap_unite(&use->users, &use->users, &use->owners);
}

// A merge's root owns its result, and only the heir of a reduction needs the earlier value.
static bool assign_roots(const plan *p, size_t first_merge, plan_use *use) {
  bytemap root = {0};
  bool done = true;
  for (size_t i = first_merge; done && i < p->merges.count; i++) {
    const merge *m = &p->merges.items[i];
    done = bytemap_from_rect(&root, m->bytes, set_of(m->root)) &&
           sets_override(&use->owners, &use->owners, &root) &&
           (m->kind == BY_COMPARISON || (sets_label(&root, &root, set_of(m->heir)) &&
                                         sets_override(&use->wanted, &use->wanted, &root)));
  }
  bytemap_free(&root);
  return done;
}

// The directory will be combined with both maps, so they must at least combine with each other.
static bool go_together(const bytemap *wanted, const bytemap *owners) {
  if (bytemap_surely_combine(wanted, owners)) return true;
  bytemap both = {0};
  bool done = sets_override(&both, wanted, owners);
  bytemap_free(&both);
  return done;
}

static outcome resolve(plan *p, plan_use *use, const bytemap *readers, const bytemap *writers) {
  size_t first_merge = p->merges.count;
  if (!bytemap_unite(&use->users, readers, writers) || !bytemap_copy(&use->owners, writers))
    return TOO_INTRICATE;
  byte_range marked = range_to_mark(p, use, writers);
  if (marked.begin < marked.end)
    return add_marked(p, use, readers, marked) ? RESOLVED : TOO_INTRICATE;
  outcome result = RESOLVED;
  if (is_mirrored(use->allocation))
    result = add_merges(p, writers, (merge){use->allocation, .unit = use->write_widths});
  LIST_EACH (r, use->reductions) {
    if (result == RESOLVED) result = add_reduction(p, use, r, &use->users);
    if (result == RESOLVED && !bytemap_unite(&use->owners, &use->owners, &r->bytes))
      result = TOO_INTRICATE;
  }
  if (result == RESOLVED &&
      !(bytemap_copy(&use->wanted, &use->users) && assign_roots(p, first_merge, use) &&
        go_together(&use->wanted, &use->owners)))
    result = TOO_INTRICATE;
  return result;
}

outcome resolve_overlaps(plan *p, plan_use *use, const bytemap *readers, const bytemap *writers) {
  size_t merges = p->merges.count;
  outcome result = resolve(p, use, readers, writers);
  if (result != RESOLVED) p->merges.count = merges;
  return result;
}

static noted_range *notes_for(const noted_range ranges[PTX_NOTED_RANGES], const allocation *a) {
  for (const noted_range *each = ranges; each < ranges + PTX_NOTED_RANGES; each++)
    if (!each->allocation || each->allocation == a) return (noted_range *)each;
  return NULL;
}

const noted_range *plan_notes_of(const plan *p, const merge *m) {
  return notes_for(m->kind == BY_MARKS ? p->marked : p->counted, m->allocation);
}

static void place_notes(plan *p, noted_range *range, uint64_t bytes_for_a_byte) {
  range->place = p->note_bytes;
  p->note_bytes += round_up((range->bytes.end - range->bytes.begin) / bytes_for_a_byte + 1, 256);
}

// A range begins with a whole word of marks.
void lay_out_notes(plan *p) {
  LIST_EACH (m, p->merges) {
    if (m->kind != BY_MARKS && m->kind != BY_COUNTING) continue;
    noted_range *range = notes_for(m->kind == BY_MARKS ? p->marked : p->counted, m->allocation);
    if (!range) {
      p->refusal = WHY(INTRICATE_ATOMICS);
      return;
    }
    byte_range own = rect_hull(m->bytes), all = range->allocation ? range->bytes : own;
    *range = (noted_range){m->allocation,
                           {round_down(lesser(all.begin, own.begin), (uint64_t)32 * WIDEST_STORE),
                            greater(all.end, own.end)},
                           .unit = m->unit};
  }
  for (int i = 0; i < PTX_NOTED_RANGES; i++) {
    if (p->marked[i].allocation) place_notes(p, &p->marked[i], (uint64_t)8 * p->marked[i].unit);
    if (p->counted[i].allocation) place_notes(p, &p->counted[i], 1);
  }
  // Only their one queue on each device orders the work on notes.
  p->has_edges &= !p->note_bytes;
  LIST_EACH (each, p->parts) each->is_edge &= p->has_edges;
}
