// Boxes are clipped, simplified and coalesced while they are a few numbers each, and only then
// expanded: an unrolled loop's four interleaved boxes would otherwise be millions of runs.
#include "runtime/regions/box.h"
#include "runtime/base/sort.h"
#include "runtime/regions/band.h"

#include <stdlib.h>
#include <string.h>

// A box that needs more rectangles than this is widened until it does not.
enum { MAX_RECTANGLES = 1 << 13, INLINE_BOXES = 8 };

// Boxes within this distance of zero need no further checks for overflow.
static const int64_t SAFE_OFFSET = (int64_t)1 << 60;

typedef __int128 wide;

static wide reach_along(const box *shape, int dimension) {
  return (wide)shape->along[dimension].stride * (shape->along[dimension].count - 1);
}

static wide end_of(const box *shape) {
  wide end = (wide)shape->start + shape->width;
  for (int i = 0; i < shape->dimensions; i++) end += reach_along(shape, i);
  return end;
}

static uint64_t clamp(wide offset, uint64_t limit) {
  return offset > limit ? limit : (uint64_t)(offset < 0 ? 0 : offset);
}

static byte_range clamped(wide begin, wide end, uint64_t limit) {
  return (byte_range){clamp(begin, limit), clamp(end, limit)};
}

static byte_range hull_within(const box *shape, uint64_t limit) {
  return clamped(shape->start, end_of(shape), limit);
}

static void remove_dimension(box *shape, int dimension) {
  shape->dimensions--;
  for (int i = dimension; i < shape->dimensions; i++) shape->along[i] = shape->along[i + 1];
}

// Whether it has bytes, and all are in [0, limit).
static bool lies_within(const box *shape, uint64_t limit) {
  uint64_t end, reach;
  if (shape->start < 0 || !shape->width ||
      __builtin_add_overflow((uint64_t)shape->start, shape->width, &end))
    return false;
  for (int i = 0; i < shape->dimensions; i++)
    if (!shape->along[i].count ||
        __builtin_mul_overflow(shape->along[i].stride, shape->along[i].count - 1, &reach) ||
        __builtin_add_overflow(end, reach, &end))
      return false;
  return end <= limit;
}

// Drops the steps that lie wholly outside [0, limit). False if nothing is left.
static bool clip(box *shape, uint64_t limit) {
  wide room = (wide)limit - shape->start;
  if (!shape->width || !limit || room <= 0) return false;
  for (int i = 0; i < shape->dimensions; i++) {
    uint64_t stride = shape->along[i].stride, *count = &shape->along[i].count, reach;
    if (!*count) return false;
    if (stride && (__builtin_mul_overflow(stride, *count - 1, &reach) || reach >= room)) {
      wide fitting = (room - 1) / stride + 1;
      if (fitting < *count) *count = (uint64_t)fitting;
    }
  }
  wide end = end_of(shape);
  if (end <= 0) return false;
  for (int i = 0; i < shape->dimensions && shape->start < 0; i++) {
    wide first_end = end - reach_along(shape, i);
    if (first_end > 0) continue;
    wide skipped = -first_end / shape->along[i].stride + 1;
    wide start = shape->start + skipped * shape->along[i].stride;
    if (start >= limit) return false;
    if (start > INT64_MAX) continue;
    shape->start = (int64_t)start;
    shape->along[i].count -= (uint64_t)skipped;
  }
  return true;
}

static void sort_dimensions(box *shape) {
  for (int i = 1; i < shape->dimensions; i++) {
    for (int j = i; j > 0 && shape->along[j - 1].stride > shape->along[j].stride; j--) {
      __typeof__(shape->along[0]) moved = shape->along[j];
      shape->along[j] = shape->along[j - 1];
      shape->along[j - 1] = moved;
    }
  }
}

// Adds a dimension's steps to the width or to a finer dimension, if that leaves the same bytes.
static bool absorb(box *shape, int dimension) {
  uint64_t stride = shape->along[dimension].stride, steps = shape->along[dimension].count - 1;
  if (!steps || stride <= shape->width) {
    shape->width += stride * steps;
    return true;
  }
  for (int i = 0; i < dimension; i++) {
    uint64_t ratio = stride / shape->along[i].stride;
    if (ratio * shape->along[i].stride != stride || ratio > shape->along[i].count) continue;
    shape->along[i].count += ratio * steps;
    return true;
  }
  return false;
}

// The same bytes in fewer dimensions, finest first.
static void simplify(box *shape) {
  sort_dimensions(shape);
  for (int i = 0; i < shape->dimensions;) {
    if (absorb(shape, i))
      remove_dimension(shape, i);
    else
      i++;
  }
}

static int order_of(wide a, wide b) {
  return (a > b) - (a < b);
}

static int compare_dimensions(const box *a, const box *b) {
  int order = a->dimensions - b->dimensions;
  for (int i = 0; !order && i < a->dimensions; i++) {
    order = order_of(a->along[i].stride, b->along[i].stride);
    if (!order) order = order_of(a->along[i].count, b->along[i].count);
  }
  return order;
}

static int compare_boxes(const void *left, const void *right) {
  const box *a = left, *b = right;
  int order = compare_dimensions(a, b);
  return order ? order : order_of(a->start, b->start);
}

// Each way to join takes in some of the sorted boxes after `shape`, and returns how many.
static size_t join_touching(box *shape, const box *next, size_t count) {
  size_t taken = 0;
  for (; taken < count && !compare_dimensions(shape, &next[taken]); taken++) {
    uint64_t distance = (uint64_t)(next[taken].start - shape->start);
    if (distance > shape->width) break;
    shape->width = greater(shape->width, distance + next[taken].width);
  }
  return taken;
}

// Equal boxes at equal distances are one more dimension, which pays if it simplifies away.
static size_t join_progression(box *shape, const box *next, size_t count) {
  if (!count || !shape->dimensions || shape->dimensions == BOX_MAX_DIMENSIONS) return 0;
  int64_t distance = next->start - shape->start, expected = next->start;
  size_t taken = 0;
  for (; taken < count && next[taken].start == expected; taken++, expected += distance)
    if (next[taken].width != shape->width || compare_dimensions(shape, &next[taken])) break;
  if (!taken) return 0;
  box joined = *shape;
  joined.along[joined.dimensions].stride = (uint64_t)distance;
  joined.along[joined.dimensions++].count = taken + 1;
  simplify(&joined);
  if (joined.dimensions > shape->dimensions) return 0;
  *shape = joined;
  return taken;
}

// Leaves the boxes sorted, with the plain ones first and apart. Returns how many remain.
static size_t coalesce(box *boxes, size_t count) {
  for (size_t before = SIZE_MAX; count > 1 && count < before;) {
    sort(boxes, count, sizeof *boxes, compare_boxes);
    before = count;
    count = 0;
    for (size_t i = 0; i < before; i++) {
      box shape = boxes[i];
      size_t taken = join_touching(&shape, &boxes[i + 1], before - i - 1);
      if (taken)
        simplify(&shape);
      else
        taken = join_progression(&shape, &boxes[i + 1], before - i - 1);
      boxes[count++] = shape;
      i += taken;
    }
  }
  return count;
}

// The dimension that becomes the rows of each rectangle.
static int longest_dimension(const box *shape) {
  int longest = 0;
  for (int i = 1; i < shape->dimensions; i++)
    if (shape->along[i].count > shape->along[longest].count) longest = i;
  return longest;
}

static double rectangles_in(const box *shape) {
  int longest = longest_dimension(shape);
  double rectangles = 1;
  for (int i = 0; i < shape->dimensions; i++)
    if (i != longest) rectangles *= (double)shape->along[i].count;
  return rectangles;
}

static double volume_of(const box *shape) {
  double volume = (double)shape->width;
  for (int i = 0; i < shape->dimensions; i++) volume *= (double)shape->along[i].count;
  return volume;
}

// A box that holds this one, with a dimension merged into the next finer one or into the width.
static box without_dimension(box shape, int dimension) {
  uint64_t reach = (uint64_t)reach_along(&shape, dimension);
  if (dimension == 0) {
    shape.width += reach;
  } else {
    int finer = dimension - 1;
    uint64_t stride = common_divisor(shape.along[finer].stride, shape.along[dimension].stride);
    shape.along[finer].count = (reach + (uint64_t)reach_along(&shape, finer)) / stride + 1;
    shape.along[finer].stride = stride;
  }
  remove_dimension(&shape, dimension);
  simplify(&shape);
  return shape;
}

static void widen_until_cheap(box *shape) {
  while (shape->dimensions > 1 && rectangles_in(shape) > MAX_RECTANGLES) {
    box best = without_dimension(*shape, 0);
    for (int i = 1; i < shape->dimensions; i++) {
      box other = without_dimension(*shape, i);
      if (volume_of(&other) < volume_of(&best)) best = other;
    }
    *shape = best;
  }
}

// The lowest dimension whose steps interleave with those below it, or the number of dimensions.
static int first_interleaved(const box *shape) {
  uint64_t extent = shape->width;
  for (int i = 0; i < shape->dimensions; i++) {
    if (shape->along[i].stride < extent) return i;
    extent += (uint64_t)reach_along(shape, i);
  }
  return shape->dimensions;
}

// Adds what the lowest `dimensions` reach from `start` within one period.
static void add_spans(span_list *list, const box *shape, int dimensions, int64_t start,
                      uint64_t period) {
  if (!dimensions) {
    byte_range range = clamped(start, (wide)start + shape->width, period);
    span_list_add(list, range.begin, 0);
    span_list_add(list, range.end, 1);
    return;
  }
  for (uint64_t i = 0; i < shape->along[dimensions - 1].count; i++)
    add_spans(list, shape, dimensions - 1,
              start + (int64_t)(i * shape->along[dimensions - 1].stride), period);
}

// The dimensions below `rows` make a pattern, `rows` repeats it, and each step above is a band.
static void add_bands(builder *map, box shape, int rows, uint64_t limit) {
  int top = shape.dimensions - 1;
  if (top > rows) {
    shape.dimensions--;
    for (uint64_t i = 0; i < shape.along[top].count; i++) {
      add_bands(map, shape, rows, limit);
      shape.start += (int64_t)shape.along[top].stride;
    }
    return;
  }
  int64_t period = (int64_t)shape.along[rows].stride, phase = shape.start % period;
  if (phase < 0) phase += period;
  span_list list;
  span_list_start(&list);
  add_spans(&list, &shape, rows, phase - period, (uint64_t)period);
  add_spans(&list, &shape, rows, phase, (uint64_t)period);
  span_list_add(&list, (uint64_t)period, 0);
  pattern repeating = pattern_of_list(&list);
  map->failed |= list.failed;
  builder_add(map, hull_within(&shape, limit), &repeating);
  span_list_free(&list);
}

// A box whose dimensions interleave is cut in halves until they do not.
static bool expand(bytemap *out, const box *shape, uint64_t limit) {
  if (shape->dimensions == 1 && lies_within(shape, limit)) {
    byte_rect rows = {(uint64_t)shape->start, shape->width, shape->along[0].stride,
                      shape->along[0].count};
    return bytemap_from_rect(out, rows, 1);
  }
  int cut = first_interleaved(shape);
  if (cut == shape->dimensions) {
    builder map;
    builder_start(&map, SIZE_MAX);
    if (shape->dimensions)
      add_bands(&map, *shape, longest_dimension(shape), limit);
    else
      builder_add_run(&map, hull_within(shape, limit), 1);
    return builder_finish(&map, out);
  }
  if (cut == longest_dimension(shape)) cut--;
  box low = *shape, high = *shape;
  low.along[cut].count /= 2;
  high.along[cut].count -= low.along[cut].count;
  high.start += (int64_t)(low.along[cut].count * shape->along[cut].stride);
  simplify(&low);
  simplify(&high);
  bytemap upper = {0};
  bool expanded =
      expand(out, &low, limit) && expand(&upper, &high, limit) && bytemap_unite(out, out, &upper);
  bytemap_free(&upper);
  return expanded;
}

static bool add_strided(bytemap *set, box shape, uint64_t limit) {
  byte_range hull = hull_within(&shape, limit), around;
  if (set->count && bytemap_at(set, hull.begin, &around) == 1 && around.end >= hull.end)
    return true;
  widen_until_cheap(&shape);
  if (!set->count) return expand(set, &shape, limit) || bytemap_set(set, hull, 1);
  bytemap bytes = {0};
  bool exact = expand(&bytes, &shape, limit) && bytemap_unite(set, set, &bytes);
  bytemap_free(&bytes);
  return exact || bytemap_set(set, hull, 1);
}

// The boxes are sorted and apart.
static bool add_plain(bytemap *set, const box *boxes, size_t count, uint64_t limit) {
  if (set->count || !count) {
    for (size_t i = 0; i < count; i++)
      if (!bytemap_set(set, hull_within(&boxes[i], limit), 1)) return false;
    return true;
  }
  builder map;
  builder_start(&map, SIZE_MAX);
  for (size_t i = 0; i < count; i++) builder_add_run(&map, hull_within(&boxes[i], limit), 1);
  return builder_finish(&map, set);
}

// A stencil's box of whole rows holds all but the first and last rows of its other boxes. If so,
// this leaves the first in `shape` and the last in `spare`, as plain boxes.
static bool trim_to_ends(box *shape, const box *plain, box *spare) {
  if (shape->dimensions != 1) return false;
  int64_t stride = (int64_t)shape->along[0].stride, reach = (int64_t)reach_along(shape, 0);
  if (shape->start + stride < plain->start || end_of(shape) - stride > end_of(plain)) return false;
  shape->dimensions = 0;
  *spare = *shape;
  spare->start += reach;
  return true;
}

static bool add_with_room(bytemap *set, const box *boxes, size_t count, uint64_t limit, box *kept) {
  size_t kept_count = 0;
  for (size_t i = 0; i < count; i++) {
    box *shape = &kept[kept_count];
    *shape = boxes[i];
    bool is_inside = lies_within(shape, lesser(limit, SAFE_OFFSET - 1));
    if (!is_inside && !clip(shape, limit)) continue;
    if (is_inside || (shape->start > -SAFE_OFFSET && end_of(shape) < SAFE_OFFSET)) {
      simplify(shape);
      kept_count++;
    } else if (!bytemap_set(set, hull_within(shape, limit), 1)) {
      return false;
    }
  }
  kept_count = coalesce(kept, kept_count);
  if (kept_count == 2 && count > 2 && !kept[0].dimensions &&
      trim_to_ends(&kept[1], &kept[0], &kept[2]))
    kept_count = coalesce(kept, 3);
  size_t plain = 0;
  while (plain < kept_count && !kept[plain].dimensions) plain++;
  if (!add_plain(set, kept, plain, limit)) return false;
  for (size_t i = plain; i < kept_count; i++)
    if (!add_strided(set, kept[i], limit)) return false;
  return true;
}

bool boxes_add(bytemap *set, const box *boxes, size_t count, uint64_t limit) {
  box room[INLINE_BOXES];
  box *kept = count <= INLINE_BOXES ? room : calloc(count, sizeof *kept);
  bool added = kept && add_with_room(set, boxes, count, limit, kept);
  if (kept != room) free(kept);
  return added;
}
