#include "runtime/plan/array_call.h"

#include "runtime/regions/box.h"

enum { BEST_ALIGNMENT = 256, LEAST_GRANULES_IN_A_PART = 8 };

#define EACH_OPERAND(o, s)                                                                         \
  for (const operand *(o) = (s)->operands; (o) < (s)->operands + (s)->operand_count; (o)++)
#define EACH_DIMENSION(d, o)                                                                       \
  for (const dimension *(d) = (o)->along; (d) < (o)->along + AXES && (d)->count; (d)++)

int array_call_width(const machine *on, const array_call *s, int axis) {
  if (axis == NO_AXIS) return 1;
  return (int)lesser((uint64_t)machine_local_count(on), (uint64_t)(s->extent[axis] / s->granule));
}

static bool keeps_alignment(const array_call *s, int axis, int64_t granule) {
  if (s->has_fixed_shares) return granule * (int64_t)sizeof(float) % BEST_ALIGNMENT == 0;
  EACH_OPERAND(o, s) {
    EACH_DIMENSION(d, o) {
      if (d->axis == axis && d->stride * granule % BEST_ALIGNMENT) return false;
    }
  }
  return true;
}

static share uneven_share(const machine *on, const array_call *s, int index) {
  share own = {(int)s->uneven_axis, index, 0, s->granules[index] * s->granule};
  for (int device = 0; device < index; device++) own.first += s->granules[device] * s->granule;
  if (index + 1 == array_call_width(on, s, own.axis)) own.count = s->extent[own.axis] - own.first;
  return own;
}

// Libraries are faster on aligned data, which is worth a little imbalance.
share array_call_share(const machine *on, const array_call *s, int axis, int index) {
  if (axis == NO_AXIS) return (share){.axis = NO_AXIS};
  if (s->granules[0] && axis == s->uneven_axis) return uneven_share(on, s, index);
  int64_t extent = s->extent[axis], width = array_call_width(on, s, axis), granule = s->granule;
  while (!keeps_alignment(s, axis, granule) &&
         2 * granule * LEAST_GRANULES_IN_A_PART * width <= extent)
    granule *= 2;
  int64_t granules = extent / granule, first = granules * index / width * granule;
  int64_t end = index + 1 < width ? granules * (index + 1) / width * granule : extent;
  return (share){axis, index, first, end - first};
}

double array_call_striped_bytes(const array_call *s, int axis) {
  double striped = 0;
  EACH_OPERAND(o, s) {
    double bytes = (double)o->element_bytes;
    int64_t of_cut = 0, longest = 0;
    EACH_DIMENSION(d, o) {
      bytes *= (double)d->count;
      if (d->axis == axis) of_cut = llabs(d->stride);
      if (d->count > 1 && llabs(d->stride) > longest) longest = llabs(d->stride);
    }
    if (of_cut && of_cut < longest) striped += bytes;
  }
  return striped;
}

bool operand_lies_within(const operand *o, const allocation *a) {
  uint64_t end = o->address - a->base + (uint64_t)o->element_bytes, length;
  EACH_DIMENSION(d, o) {
    if (__builtin_mul_overflow(d->count - 1, llabs(d->stride), &length) ||
        __builtin_add_overflow(end, length, &end))
      return false;
  }
  return end <= a->size;
}

static box box_of(const operand *o, const allocation *a, share part) {
  box b = {.start = (int64_t)(o->address - a->base), .width = (uint64_t)o->element_bytes};
  EACH_DIMENSION(d, o) {
    int64_t first = 0, count = d->count;
    if (d->axis == EACH_PART && part.axis != NO_AXIS) first = part.index, count = 1;
    if (d->axis == part.axis && d->axis != NO_AXIS) first = part.first, count = part.count;
    b.start += (d->stride < 0 ? d->count - first - count : first) * llabs(d->stride);
    b.along[b.dimensions].stride = (uint64_t)llabs(d->stride);
    b.along[b.dimensions].count = (uint64_t)count;
    b.dimensions += count > 1 && d->stride;
  }
  return b;
}

int64_t operand_offset(const operand *o, const allocation *a, share part) {
  return box_of(o, a, part).start;
}

static bool is_summed(const operand *o, int axis) {
  EACH_DIMENSION(d, o) {
    if (d->axis == axis || d->axis == EACH_PART) return false;
  }
  return axis != NO_AXIS && o->access & WRITES;
}

static uint64_t box_bytes(const box *b) {
  uint64_t bytes = b->width;
  for (int i = 0; i < b->dimensions; i++) bytes *= b->along[i].count;
  return bytes;
}

// The bytes of an operand that a part uses. `exact` is false if they had to be widened.
static bool bytes_of(const operand *o, share part, bytemap *bytes, bool *exact) {
  const allocation *a = o->allocation;
  box b = o->access & ANYWHERE ? (box){.width = a->size} : box_of(o, a, part);
  if (!boxes_add(bytes, &b, 1, a->size)) return false;
  *exact = bytemap_bytes(bytes) == box_bytes(&b);
  return true;
}

static bool add_operand(plan *p, const operand *o, share part) {
  allocation *a = o->allocation;
  footprint_use use = {.target = {.identity = a, .base = a->base, .size = a->size}};
  footprint_reduction sum = {.op = REDUCE_ADD,
                             .type = o->real_bytes == 4 ? REDUCE_F32 : REDUCE_F64};
  bool exact = true;
  if (o->access & SCRATCH) return true;
  if (!(o->of_parts && part.axis != NO_AXIS ? bytemap_copy(&sum.bytes, &o->of_parts[part.index])
                                            : bytes_of(o, part, &sum.bytes, &exact)))
    return false;
  if (is_summed(o, part.axis)) {
    if (!o->real_bytes || !exact || !is_mirrored(a)) p->refusal = WHY(NO_SUM);
    use.reductions = &sum;
    use.reduction_count = 1;
  } else {
    if (o->access & READS) use.reads = sum.bytes;
    if (o->access & WRITES) use.writes = sum.bytes;
    use.write_widths = 1;
  }
  bool done = plan_add_use(p, part.index, &use);
  bytemap_free(&sum.bytes);
  return done;
}

// A failure here only means that the old values are brought after all.
static void spare_old_values(plan *p, const operand *o, share part) {
  // Nothing else may read the target of a sum.
  plan_use *use = plan_use_of(p, o->allocation);
  bytemap bytes = {0};
  bool exact;
  if (use && bytes_of(o, part, &bytes, &exact) && exact &&
      (is_summed(o, part.axis) ||
       bytemap_subtract(&bytes, &bytes, &use->by_device[part.index].reads)))
    bytemap_subtract(&use->wanted, &use->wanted, &bytes);
  bytemap_free(&bytes);
}

// It is backed on every device, and never mirrored.
static bool add_room(plan *p, const operand *o) {
  footprint_use all = {.target.identity = o->allocation};
  plan_use *use = plan_use_of(p, o->allocation);
  bool exact, done = use && bytes_of(o, (share){.axis = NO_AXIS}, &all.writes, &exact);
  for (size_t i = 0; i < p->parts.count && o->access & SCRATCH; i++)
    done = done && plan_add_touch(p, i, &all);
  done = done && sets_label(&all.writes, &all.writes, p->devices) &&
         bytemap_unite(&use->users, &use->users, &all.writes);
  bytemap_free(&all.writes);
  return done;
}

bool plan_array_call(plan *p, const array_call *s, int axis) {
  int width = array_call_width(p->machine, s, axis);
  for (int device = 0; device < width; device++) {
    share own = array_call_share(p->machine, s, axis, device);
    double fraction = axis == NO_AXIS ? 1 : (double)own.count / (double)s->extent[axis];
    if (!plan_add_part(p, (part){.device = device, .instructions = fraction * s->instructions}))
      return false;
    EACH_OPERAND(o, s) {
      if (!add_operand(p, o, own)) return false;
    }
  }
  LIST_EACH (use, p->uses) {
    // Unlike a kernel's blocks, the parts of a call must not race at all.
    if (plan_use_crosses(p, use)) p->refusal = WHY(OVERLAPPING_OPERANDS);
  }
  if (!p->refusal && !plan_finish(p)) return false;
  EACH_OPERAND(o, s) {
    if (!p->refusal && o->access & (SCRATCH | BACKED) && !add_room(p, o)) return false;
    if (p->refusal || !(o->access & OVERWRITES)) continue;
    for (int device = 0; device < width; device++)
      spare_old_values(p, o, array_call_share(p->machine, s, axis, device));
  }
  return true;
}
