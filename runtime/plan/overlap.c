#include "runtime/plan/overlap.h"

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
  if (m.bytes.rows > 1 || m.bytes.width < SHARED_MERGE_BYTES) return LIST_ADD(p->merges, m);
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
  if (use->allocation->kind == SHARED) return RESOLVED;
  if (use->allocation->kind == ON_HOST) return refuse(p, WHY(HOST_ATOMICS));
  if (does_clash) return refuse(p, WHY(ATOMIC_CLASH));
  bool narrow = r->type == REDUCE_U32 || r->type == REDUCE_S32 || r->type == REDUCE_F32;
  return add_merges(p, &r->bytes,
                    (merge){use->allocation, .unit = narrow ? 4 : 8, .reduces = true, .op = r->op,
                            .type = r->type});
}

// A merge's root owns its result, and only the heir of a reduction needs the earlier value.
static bool assign_roots(const plan *p, size_t first_merge, plan_use *use) {
  bytemap root = {0};
  bool done = true;
  for (size_t i = first_merge; done && i < p->merges.count; i++) {
    const merge *m = &p->merges.items[i];
    done = bytemap_from_rect(&root, m->bytes, set_of(m->root)) &&
           sets_override(&use->owners, &use->owners, &root) &&
           (!m->reduces || (sets_label(&root, &root, set_of(m->heir)) &&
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
