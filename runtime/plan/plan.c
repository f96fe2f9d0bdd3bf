#include "runtime/plan/plan.h"

#include "runtime/plan/copy.h"
#include "runtime/plan/overlap.h"
#include "runtime/regions/box.h"

#include <math.h>

plan_use *plan_use_of(plan *p, allocation *a) {
  LIST_EACH (use, p->uses) {
    if (use->allocation == a) return use;
  }
  p->uses_host_memory |= a->kind == ON_HOST;
  plan_use added = {.allocation = a,
                    .by_device = calloc((size_t)p->machine->count, sizeof(device_use))};
  if (added.by_device && LIST_ADD(p->uses, added)) return &p->uses.items[p->uses.count - 1];
  free(added.by_device);
  return NULL;
}

bool plan_add_part(plan *p, part added) {
  p->devices |= set_of(added.device);
  p->has_edges |= added.is_edge;
  return LIST_ADD(p->parts, added);
}

static byte_range joined(byte_range a, byte_range b) {
  if (a.begin == a.end || b.begin == b.end) return a.begin == a.end ? b : a;
  return (byte_range){lesser(a.begin, b.begin), greater(a.end, b.end)};
}

// Where strides clash, a hull stands in for both.
static bool widen(bytemap *set, const bytemap *more) {
  return !more->count || bytemap_unite(set, set, more) ||
         bytemap_from_rect(set, rect_of(joined(bytemap_hull(set), bytemap_hull(more))), 1);
}

static bool add_labelled(bytemap *sets, const bytemap *bytes, int device) {
  bytemap labelled = {0};
  bool done = !bytes->count || (sets_label(&labelled, bytes, set_of(device)) &&
                                bytemap_unite(sets, sets, &labelled));
  bytemap_free(&labelled);
  return done;
}

static footprint_reduction *reduction_like(plan_use *use, const footprint_reduction *r) {
  LIST_EACH (known, use->reductions) {
    if (known->op == r->op && known->type == r->type) return known;
  }
  return LIST_ADD(use->reductions, (footprint_reduction){.op = r->op, .type = r->type})
             ? &use->reductions.items[use->reductions.count - 1]
             : NULL;
}

static bool add_to_use(plan *p, plan_use *use, int device, const footprint_use *added) {
  if (!widen(&use->by_device[device].reads, &added->reads) ||
      !widen(&use->by_device[device].writes, &added->writes) ||
      !widen(&use->by_device[device].scouted, &added->scouted))
    return false;
  use->by_device[device].outside =
      overshoots_joined(use->by_device[device].outside, added->outside);
  use->write_widths |= added->write_widths;
  use->scouted = joined(use->scouted, bytemap_hull(&added->scouted));
  for (size_t i = 0; i < added->reduction_count; i++) {
    footprint_reduction *r = reduction_like(use, &added->reductions[i]);
    if (!r) return false;
    if (!add_labelled(&r->bytes, &added->reductions[i].bytes, device))
      p->refusal = WHY(INTRICATE_ATOMICS);
  }
  return true;
}

bool plan_add_use(plan *p, int device, const footprint_use *added) {
  plan_use *use = plan_use_of(p, added->target.identity);
  return use && add_to_use(p, use, device, added);
}

static void take_if_first(bytemap *set, bytemap *more) {
  if (set->count) return;
  *set = *more;
  *more = (bytemap){0};
}

bool plan_take_use(plan *p, int device, footprint_use *added) {
  plan_use *use = plan_use_of(p, added->target.identity);
  if (!use) return false;
  take_if_first(&use->by_device[device].reads, &added->reads);
  take_if_first(&use->by_device[device].writes, &added->writes);
  return add_to_use(p, use, device, added);
}

bool plan_add_touch(plan *p, size_t part_index, const footprint_use *use) {
  touch t = {part_index, use->target.identity, bytemap_hull(&use->reads),
             bytemap_hull(&use->writes)};
  for (size_t i = 0; i < use->reduction_count; i++)
    t.writes = joined(t.writes, bytemap_hull(&use->reductions[i].bytes));
  return LIST_ADD(p->touches, t);
}

// How closely a plan follows footprints, from the best for moving to the last resort.
typedef enum { WITHOUT_GAPS, EXACT, HULLS } closeness;

static bool label_hulls(bytemap *sets, const bytemap *const *own, uint64_t which) {
  bytemap hull = {0};
  bool done = true;
  EACH_DEVICE (device, which) {
    done = done && bytemap_from_rect(&hull, rect_of(bytemap_hull(own[device])), 1) &&
           add_labelled(sets, &hull, device);
  }
  bytemap_free(&hull);
  return done;
}

// Gives each byte of an empty map the devices that read it, or that write it.
static bool gather_sets(const plan *p, const plan_use *use, bool of_writes, closeness how,
                        bytemap *sets) {
  const bytemap *own[MAX_DEVICES];
  uint64_t which = 0;
  EACH_DEVICE (device, p->devices) {
    own[device] = of_writes ? &use->by_device[device].writes : &use->by_device[device].reads;
    if (own[device]->count) which |= set_of(device);
  }
  if (!which || how == HULLS) return label_hulls(sets, own, which);
  return how == EXACT ? bytemap_label(sets, own, which) : label_without_gaps(sets, own, which);
}

// Closing gaps must not make writes meet, nor touch bytes that atomics or bounds concern.
static outcome try_closely(plan *p, plan_use *use, closeness reads, closeness writes) {
  bytemap readers = {0}, writers = {0};
  outcome result = TOO_INTRICATE;
  if (gather_sets(p, use, false, reads, &readers) && gather_sets(p, use, true, writes, &writers) &&
      (writes != WITHOUT_GAPS || !any_overlap(&writers)))
    result = resolve_overlaps(p, use, &readers, &writers);
  bytemap_free(&readers);
  bytemap_free(&writers);
  return result;
}

static bool settle_use(plan *p, plan_use *use) {
  static const closeness attempts[][2] = {{WITHOUT_GAPS, WITHOUT_GAPS},
                                          {WITHOUT_GAPS, EXACT},
                                          {EXACT, EXACT},
                                          {HULLS, EXACT},
                                          {HULLS, HULLS}};
  size_t first = use->reductions.count ? 2 : use->asked.count ? 1 : 0;
  for (size_t i = first; i < sizeof attempts / sizeof *attempts; i++)
    if (try_closely(p, use, attempts[i][0], attempts[i][1]) != TOO_INTRICATE) return true;
  return false;
}

// From here on, an atomic counts as a read and a write of its device.
static bool fold_reductions(const plan *p, plan_use *use) {
  bytemap own = {0};
  bool done = true;
  LIST_EACH (r, use->reductions) {
    if (r->op == REDUCE_ADD && r->type >= REDUCE_F32)
      done = done && sets_label(&own, &r->bytes, 1) && widen(&use->sums, &own);
    EACH_DEVICE (device, p->devices) {
      device_use *d = &use->by_device[device];
      done = done && sets_select(&own, &r->bytes, set_of(device)) && sets_label(&own, &own, 1) &&
             widen(&d->reads, &own) && widen(&d->writes, &own);
    }
    bytemap_free(&r->bytes);
  }
  LIST_FREE(use->reductions);
  bytemap_free(&own);
  return done;
}

static bool touch_by_device(plan *p) {
  for (size_t i = 0; i < p->parts.count; i++)
    LIST_EACH (use, p->uses) {
      const device_use *d = &use->by_device[p->parts.items[i].device];
      if (!LIST_ADD(p->touches,
                    (touch){i, use->allocation, bytemap_hull(&d->reads), bytemap_hull(&d->writes)}))
        return false;
    }
  return true;
}

static bool meet(const bytemap *a, const bytemap *b) {
  byte_range of_a = bytemap_hull(a), of_b = bytemap_hull(b);
  if (of_a.begin >= of_b.end || of_b.begin >= of_a.end) return false;
  bytemap both = {0};
  bool does = !bytemap_intersect(&both, a, b) || both.count;
  bytemap_free(&both);
  return does;
}

static bool writes_what_it_rests_on(const plan *p, const plan_use *use) {
  EACH_DEVICE (device, use->asked.count ? p->devices : 0) {
    if (meet(&use->asked, &use->by_device[device].writes)) return true;
  }
  return false;
}

// Whether one device's plain reads, or its plain writes, meet another's writes.
static bool crosses_writes(const plan *p, const plan_use *use, bool by_writing) {
  EACH_DEVICE (writer, p->devices) {
    const bytemap *written = &use->by_device[writer].writes;
    EACH_DEVICE (other, written->count ? p->devices & ~set_of(writer) : 0) {
      const device_use *d = &use->by_device[other];
      if (meet(written, by_writing ? &d->writes : &d->reads)) return true;
    }
  }
  return false;
}

bool plan_use_crosses(const plan *p, const plan_use *use) {
  return crosses_writes(p, use, false) || crosses_writes(p, use, true);
}

static bool uses_conflict(const plan *a, const plan_use *of_a, const plan *b,
                          const plan_use *of_b) {
  EACH_DEVICE (one, a->devices) {
    EACH_DEVICE (other, b->devices) {
      const device_use *x = &of_a->by_device[one], *y = &of_b->by_device[other];
      if (meet(&x->writes, &y->reads) || meet(&x->writes, &y->writes) ||
          meet(&x->reads, &y->writes))
        return true;
    }
  }
  return false;
}

bool plans_conflict(const plan *a, const plan *b, const allocation *apart_from) {
  LIST_EACH (of_a, a->uses) {
    LIST_EACH (of_b, b->uses) {
      if (of_a->allocation == of_b->allocation && of_a->allocation != apart_from &&
          uses_conflict(a, of_a, b, of_b))
        return true;
    }
  }
  return false;
}

double plan_device_bytes(const plan *p, int device) {
  double bytes = 0;
  LIST_EACH (use, p->uses) {
    const device_use *d = &use->by_device[device];
    if (d->reads.count) bytes += (double)bytemap_bytes(&d->reads);
    if (d->writes.count) bytes += (double)bytemap_bytes(&d->writes);
  }
  return bytes;
}

static void find_busiest(plan *p) {
  double instructions[MAX_DEVICES] = {0};
  LIST_EACH (each, p->parts) instructions[each->device] += each->instructions;
  EACH_DEVICE (device, p->devices) {
    double bytes = plan_device_bytes(p, device);
    // A footprint that is a whole allocation may stand for a single access.
    p->busiest_bytes = fmax(p->busiest_bytes, fmin(bytes, 16 * instructions[device]));
    p->busiest_instructions = fmax(p->busiest_instructions, instructions[device]);
  }
}

// Each byte is kept by one of the devices that hold it now, whose replica alone need be current.
static bool settle_repeated(plan *p, plan_use *use) {
  allocation *a = use->allocation;
  device_use *own = use->by_device;
  bytemap written = {0};
  bool done =
      bytemap_copy(&written, &own->writes) && sets_label(&use->wanted, &own->reads, p->devices);
  LIST_EACH (r, use->reductions) done = done && bytemap_unite(&written, &written, &r->bytes);
  done = done && !meet(&written, &own->reads) && (!written.count || a->kind == IN_WINDOW) &&
         sets_label(&written, &written, p->devices) &&
         bytemap_unite(&use->users, &use->wanted, &written) &&
         plan_homes(&use->owners, p->machine, a, &written, size_of(p->devices)) &&
         !(sets_union(&use->owners) & ~p->devices) &&
         bytemap_unite(&use->wanted, &use->wanted, &use->owners);
  use->writes_unheld = true;
  bytemap_free(&written);
  return done;
}

static void settle(plan *p, plan_use *use) {
  bool reads_across = crosses_writes(p, use, false);
  // Such a race is won on a single GPU only while a small grid's blocks happen to run in step.
  if (p->forbids_crossing && reads_across) p->refusal = WHY(REREAD);
  if (!settle_use(p, use)) p->refusal = WHY(INTRICATE_ACCESSES);
  p->crosses_by_reading |= reads_across;
  p->crosses = p->crosses || reads_across ||
               (!(use->writes_unheld && p->is_in_order) && crosses_writes(p, use, true));
}

bool plan_finish(plan *p) {
  LIST_EACH (use, p->uses) {
    if (!has_several(p->devices) && !fold_reductions(p, use)) return false;
    if (!p->parts.items->is_repeated)
      settle(p, use);
    else if (!settle_repeated(p, use))
      p->refusal = WHY(INTRICATE_ACCESSES);
    if (!fold_reductions(p, use)) return false;
    p->self_defeating |= writes_what_it_rests_on(p, use);
  }
  if (p->self_defeating) p->refusal = WHY(WRITES_ITS_INDICES);
  lay_out_notes(p);
  find_busiest(p);
  return p->touches.count || touch_by_device(p);
}

bool plan_move(plan *p, int device) {
  int from = lowest_of(p->devices);
  if (from == device) return true;
  p->devices = set_of(device);
  p->backed_at = 0;
  LIST_EACH (each, p->parts) {
    each->device = device;
  }
  bool done = true;
  LIST_EACH (use, p->uses) {
    use->by_device[device] = use->by_device[from];
    use->by_device[from] = (device_use){0};
    use->in_place_at = 0;
    route_free(&use->route);
    done = done && sets_label(&use->wanted, &use->wanted, p->devices) &&
           sets_label(&use->users, &use->users, p->devices) &&
           sets_label(&use->owners, &use->owners, p->devices);
  }
  return done;
}

void plan_free(plan *p) {
  LIST_EACH (use, p->uses) {
    for (int device = 0; use->by_device && device < p->machine->count; device++) {
      bytemap_free(&use->by_device[device].reads);
      bytemap_free(&use->by_device[device].writes);
      bytemap_free(&use->by_device[device].scouted);
    }
    free(use->by_device);
    LIST_EACH (r, use->reductions) {
      bytemap_free(&r->bytes);
    }
    LIST_FREE(use->reductions);
    bytemap_free(&use->wanted);
    bytemap_free(&use->users);
    bytemap_free(&use->owners);
    bytemap_free(&use->filled);
    bytemap_free(&use->sums);
    bytemap_free(&use->asked);
    route_free(&use->route);
  }
  LIST_FREE(p->uses);
  LIST_FREE(p->parts);
  LIST_FREE(p->copies);
  LIST_FREE(p->touches);
  LIST_FREE(p->merges);
  *p = (plan){.machine = p->machine};
}

bool plan_is_worth_observing(double bytes) {
  return bytes >= 16 * KIB;
}
