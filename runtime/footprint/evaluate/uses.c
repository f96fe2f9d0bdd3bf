// From the records of a pass to the bytes of each target.
#include "runtime/base/sort.h"
#include "runtime/footprint/evaluate/evaluation.h"

_Static_assert((int)LATTICE_MAX_DIMENSIONS <= BOX_MAX_DIMENSIONS, "a box holds any lattice");

void records_to_bytes(evaluation *run, const record *first, size_t count, bytemap *bytes) {
  box *boxes = arena_take(run->scratch, count * sizeof *boxes);
  for (size_t i = 0; i < count; i++) {
    const lattice *offsets = &first[i].offsets;
    boxes[i].start = offsets->start;
    boxes[i].width = first[i].width;
    boxes[i].dimensions = offsets->dimensions;
    for (int j = 0; j < offsets->dimensions; j++) {
      boxes[i].along[j].stride = (uint64_t)offsets->along[j].stride;
      boxes[i].along[j].count = (uint64_t)offsets->along[j].count;
    }
  }
  if (!boxes_add(bytes, boxes, count, run->uses.items[first->use].target.size))
    evaluation_out_of_memory(run);
}

static int rank_of(record_kind kind) {
  return kind.access << 16 | kind.op << 8 | kind.type;
}

static int compare_records(const void *a, const void *b) {
  const record *left = a, *right = b;
  if (left->use != right->use) return left->use < right->use ? -1 : 1;
  int order = rank_of(left->kind) - rank_of(right->kind);
  return order ? order : left->is_firm - right->is_firm;
}

static void sort_records(evaluation *run) {
  sort(run->records.items, run->records.count, sizeof(record), compare_records);
}

// How many records from `first` on have its use and kind.
static size_t count_alike(const record *first, const record *last) {
  const record *end = first;
  while (end < last && end->use == first->use && rank_of(end->kind) == rank_of(first->kind)) end++;
  return (size_t)(end - first);
}

void find_firm_writes(evaluation *run) {
  sort_records(run);
  for (size_t i = 0, count; i < run->records.count; i += count) {
    const record *first = &run->records.items[i];
    count = first->is_firm ? count_alike(first, run->records.items + run->records.count) : 1;
    if (first->is_firm && first->kind.access != ACCESS_READ && first->kind.access != ACCESS_SCOUTED)
      records_to_bytes(run, first, count, &run->uses.items[first->use].firm_writes);
  }
}

static bytemap *add_reduction(evaluation *run, footprint_use *use, record_kind kind) {
  footprint_reduction *more = reallocarray(use->reductions, use->reduction_count + 1, sizeof *more);
  if (!more) evaluation_out_of_memory(run);
  use->reductions = more;
  more[use->reduction_count] = (footprint_reduction){.op = kind.op, .type = kind.type};
  return &more[use->reduction_count++].bytes;
}

static void add_records(evaluation *run, footprint_use *use, const record *first, size_t count) {
  if (first->kind.access == ACCESS_READ || first->kind.access == ACCESS_UPDATE)
    records_to_bytes(run, first, count, &use->reads);
  if (first->kind.access == ACCESS_WRITE || first->kind.access == ACCESS_UPDATE) {
    records_to_bytes(run, first, count, &use->writes);
    for (size_t i = 0; i < count; i++) use->write_widths |= first[i].width;
  }
  if (first->kind.access == ACCESS_SCOUTED) records_to_bytes(run, first, count, &use->scouted);
  if (first->kind.access == ACCESS_REDUCE)
    records_to_bytes(run, first, count, add_reduction(run, use, first->kind));
}

// The records are sorted, and are all those of one use.
static void fill_use(evaluation *run, footprint_use *use, const record *first, size_t count) {
  for (size_t i = 0, alike; i < count; i += alike) {
    alike = count_alike(first + i, first + count);
    add_records(run, use, first + i, alike);
  }
}

static size_t count_of_use(const record *first, const record *last) {
  const record *end = first;
  while (end < last && end->use == first->use) end++;
  return (size_t)(end - first);
}

static footprint_use *add_use(evaluation *run, footprint *out, uint32_t use) {
  if (!out->uses) out->uses = malloc(run->uses.count * sizeof *out->uses);
  if (!out->uses) evaluation_out_of_memory(run);
  footprint_use *added = &out->uses[out->use_count++];
  target_use *known = &run->uses.items[use];
  *added = (footprint_use){.target = known->target, .outside = known->outside};
  known->outside = (overshoot){0};
  LIST_EACH (asked, run->questions) added->bounds_asked |= asked->relied_on && asked->use == use;
  return added;
}

void gather_uses(evaluation *run, footprint *out) {
  sort_records(run);
  for (size_t i = 0, count; i < run->records.count; i += count) {
    const record *first = &run->records.items[i];
    count = count_of_use(first, run->records.items + run->records.count);
    fill_use(run, add_use(run, out, first->use), first, count);
  }
  for (uint32_t use = 0; use < run->uses.count; use++)
    if (run->uses.items[use].outside.before || run->uses.items[use].outside.after)
      add_use(run, out, use);
}

static bool have_one_slope(const record *first, size_t count) {
  for (size_t i = 1; i < count; i++)
    if (first[i].slope != first->slope) return false;
  return true;
}

static void shift_use(evaluation *run, footprint_use *use, const footprint_use *model,
                      const record *first, size_t count, int64_t layers) {
  if (model->reduction_count || !have_one_slope(first, count)) {
    record *moved =
        memcpy(arena_take(run->scratch, count * sizeof *moved), first, count * sizeof *moved);
    for (size_t i = 0; i < count; i++) moved[i].offsets.start += moved[i].slope * layers;
    fill_use(run, use, moved, count);
    return;
  }
  use->write_widths = model->write_widths;
  int64_t distance = first->slope * layers;
  if ((model->reads.count && !bytemap_shift(&use->reads, &model->reads, distance)) ||
      (model->writes.count && !bytemap_shift(&use->writes, &model->writes, distance)))
    evaluation_out_of_memory(run);
}

void gather_shifted_uses(evaluation *run, const footprint *model, const record *records,
                         size_t count, int64_t layers, footprint *out) {
  for (size_t i = 0, own; i < count; i += own) {
    own = count_of_use(records + i, records + count);
    const footprint_use *like = &model->uses[out->use_count];
    footprint_use *use = add_use(run, out, records[i].use);
    use->outside = like->outside; // a model's clipped accesses do not move
    shift_use(run, use, like, records + i, own, layers);
  }
  for (; out->use_count < model->use_count; out->use_count++) {
    if (!out->uses) out->uses = malloc(run->uses.count * sizeof *out->uses);
    if (!out->uses) evaluation_out_of_memory(run);
    out->uses[out->use_count] = model->uses[out->use_count]; // missed altogether, so without bytes
  }
}

bool bytes_overlap(const bytemap *a, const bytemap *b) {
  bytemap both = {0};
  bool overlaps = a->count && b->count && (!bytemap_intersect(&both, a, b) || both.count);
  bytemap_free(&both);
  return overlaps;
}

static bool is_changed(const footprint_use *use, const bytemap *bytes) {
  for (size_t i = 0; i < use->reduction_count; i++)
    if (bytes_overlap(&use->reductions[i].bytes, bytes)) return true;
  return bytes_overlap(&use->writes, bytes);
}

bool withdraw_stale_answers(evaluation *run, const footprint *print) {
  bool any = false;
  LIST_EACH (asked, run->questions) {
    const void *identity = run->uses.items[asked->use].target.identity;
    for (size_t i = 0; asked->relied_on && i < print->use_count; i++) {
      if (print->uses[i].target.identity != identity || !is_changed(&print->uses[i], &asked->bytes))
        continue;
      asked->answered = false;
      any = true;
    }
  }
  return any;
}
