#include "runtime/footprint/domain/lattice.h"

// A clip peels this many ragged slices from each end; more become a plain progression.
enum { MAX_PEELED = 2 };

static lattice_dimension take_dimension(lattice *a, int index) {
  lattice_dimension taken = a->along[index];
  for (a->dimensions--; index < a->dimensions; index++) a->along[index] = a->along[index + 1];
  return taken;
}

// Exact if the coarse stride is a multiple of the fine one, and leaves no gap.
static lattice_dimension fuse(lattice_dimension a, lattice_dimension b) {
  int64_t stride = gcd(a.stride, b.stride);
  int64_t extent = a.stride * (a.count - 1) + b.stride * (b.count - 1);
  return (lattice_dimension){stride, stride ? extent / stride + 1 : 1};
}

static bool continues(lattice_dimension fine, lattice_dimension coarse) {
  return coarse.stride >= fine.stride && coarse.stride <= fine.stride * fine.count &&
         coarse.stride % fine.stride == 0;
}

static void add_dimension(lattice *a, lattice_dimension added) {
  if (added.count <= 1) return;
  for (int i = 0; i < a->dimensions; i++)
    if (continues(a->along[i], added) || continues(added, a->along[i])) {
      add_dimension(a, fuse(take_dimension(a, i), added));
      return;
    }
  if (a->dimensions == LATTICE_MAX_DIMENSIONS) {
    lattice_dimension finest = take_dimension(a, 0);
    add_dimension(a, fuse(finest, take_dimension(a, 0)));
  }
  int place = a->dimensions++;
  for (; place && a->along[place - 1].stride > added.stride; place--)
    a->along[place] = a->along[place - 1];
  a->along[place] = added;
}

void lattices_add(lattice_set *set, const lattice *added) {
  if (set->count == LATTICES_MAX)
    set->overflowed = true;
  else
    set->items[set->count++] = *added;
}

static bool is_small(int64_t a) {
  return (uint64_t)a + (UINT64_C(1) << LATTICE_BITS) <= UINT64_C(2) << LATTICE_BITS;
}

static bool scale_end(wide end, int64_t times, int64_t *out) {
  *out = 0;
  return !times || (end == (int64_t)end && !__builtin_mul_overflow((int64_t)end, times, out) &&
                    is_small(*out));
}

// The ends of range * times, if they lie within 2^LATTICE_BITS of zero.
static bool scale(interval range, int64_t times, int64_t *low, int64_t *high) {
  return scale_end(range.low, times, times < 0 ? high : low) &&
         scale_end(range.high, times, times < 0 ? low : high);
}

// Moves a lattice's start by `low`, if its last member may move by `high`.
static bool move_ends(lattice *a, int64_t low, int64_t high) {
  if (!is_small(a->start + low) || !is_small(lattice_last(a) + high)) return false;
  a->start += low;
  return true;
}

void lattices_extend(lattice_set *set, interval range, int64_t times) {
  if (is_empty(range)) lattices_clear(set);
  int64_t low, high;
  if (!set->count || (set->overflowed |= !scale(range, times, &low, &high))) return;
  lattice_dimension along = {(int64_t)wide_abs(times),
                             times ? (int64_t)(range.high - range.low + 1) : 1};
  for (lattice *each = set->items; each < set->items + set->count; each++) {
    if ((set->overflowed = !move_ends(each, low, high))) return;
    add_dimension(each, along);
  }
}

void lattices_of_range(lattice_set *set, interval range, int64_t times) {
  set->count = 1;
  set->overflowed = false;
  set->items[0].start = set->items[0].dimensions = 0;
  lattices_extend(set, range, times);
}

static void add_progression(lattice_set *set, const lattice *a, interval range) {
  int64_t stride = 0;
  for (int i = 0; i < a->dimensions; i++) stride = gcd(a->along[i].stride, stride);
  range = interval_meet(range, (interval){a->start, lattice_last(a)});
  interval steps = interval_divide(interval_shift(range, -a->start), stride ? stride : 1);
  if (is_empty(steps)) return;
  lattice made = {.start = a->start + (int64_t)steps.low * stride};
  add_dimension(&made, (lattice_dimension){stride, (int64_t)(steps.high - steps.low + 1)});
  lattices_add(set, &made);
}

// Slices along the coarsest dimension lie inside the range, outside it, or across one of its ends.
static void clip(lattice_set *set, const lattice *a, interval range) {
  interval hull = {a->start, lattice_last(a)};
  if (is_within(hull, range)) {
    lattices_add(set, a);
    return;
  }
  if (is_empty(interval_meet(hull, range))) return;
  lattice slice = *a;
  lattice_dimension coarsest = take_dimension(&slice, slice.dimensions - 1);
  int64_t depth = lattice_last(&slice) - slice.start;
  interval from_start = interval_shift(interval_meet(range, hull), -a->start);
  interval touching = {from_start.low - depth, from_start.high};
  touching = interval_divide(touching, coarsest.stride);
  touching = interval_meet(touching, (interval){0, coarsest.count - 1});
  interval inside = {divide_up(from_start.low, coarsest.stride),
                     divide_down(from_start.high - depth, coarsest.stride)};
  wide ragged = touching.high - touching.low - wide_max(inside.high - inside.low, -1);
  if (ragged > (wide)2 * MAX_PEELED || set->count > LATTICES_MAX - 2 * MAX_PEELED - 2) {
    add_progression(set, a, range);
    return;
  }
  for (wide index = touching.low; index <= touching.high; index++) {
    lattice piece = slice;
    piece.start += (int64_t)index * coarsest.stride;
    if (index == inside.low && !is_empty(inside)) {
      add_dimension(&piece,
                    (lattice_dimension){coarsest.stride, (int64_t)(inside.high - index + 1)});
      index = inside.high;
    }
    clip(set, &piece, range);
  }
}

void lattices_add_clipped(lattice_set *set, const lattice_set *from, interval range) {
  if (is_empty(range)) return;
  if (!from->overflowed) {
    for (int i = 0; i < from->count; i++) clip(set, &from->items[i], range);
  } else if (is_below_power(range, LATTICE_BITS)) {
    lattice all = {.start = (int64_t)range.low};
    add_dimension(&all, (lattice_dimension){1, (int64_t)(range.high - range.low + 1)});
    lattices_add(set, &all);
  } else {
    set->overflowed = true;
  }
}

static bool add_scaled(lattice *a, const lattice *b, int64_t times) {
  int64_t low, high;
  if (!scale((interval){b->start, lattice_last(b)}, times, &low, &high) || !move_ends(a, low, high))
    return false;
  for (int i = 0; times && i < b->dimensions; i++)
    add_dimension(
        a, (lattice_dimension){b->along[i].stride * (int64_t)wide_abs(times), b->along[i].count});
  return true;
}

void lattices_sum(lattice_set *set, const lattice_set *other, int64_t times) {
  int own = set->count;
  set->overflowed |= other->overflowed || own * other->count > LATTICES_MAX;
  if (set->overflowed) return;
  set->count = own * other->count;
  for (int i = set->count - 1; i >= 0; i--) {
    set->items[i] = set->items[i % own];
    if (!add_scaled(&set->items[i], &other->items[i / own], times)) set->overflowed = true;
  }
}
