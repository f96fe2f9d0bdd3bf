#include "runtime/regions/slabs.h"

#include "runtime/base/numbers.h"
#include "runtime/base/sort.h"

// As in an array that holds several fields one after another.
enum { MOST_FOR_A_DEVICE = 32 };

static uint64_t length_of(const slab *s) {
  return s->range.end - s->range.begin;
}

static bool list_pieces(const bytemap *sets, slab_list *out) {
  for (bytemap_cursor at = {.map = sets}; bytemap_next(&at);) {
    byte_rect r = at.rect.rows > MOST_FOR_A_DEVICE ? rect_of(rect_hull(at.rect)) : at.rect;
    for (uint64_t row = 0; !has_several(at.value) && row < r.rows; row++)
      if (!LIST_ADD(*out, (slab){rect_row(r, row), lowest_of(at.value)})) return false;
  }
  if (out->count) sort(out->items, out->count, sizeof(slab), compare_ranges);
  return true;
}

// False if two devices' pieces overlap.
static bool join_pieces(slab_list *list, uint64_t widest_gap) {
  size_t kept = 0;
  LIST_EACH (next, *list) {
    slab *last = kept ? &list->items[kept - 1] : NULL;
    if (last && last->device != next->device && last->range.end > next->range.begin) return false;
    if (last && last->device == next->device && next->range.begin <= last->range.end + widest_gap)
      last->range.end = greater(last->range.end, next->range.end);
    else
      list->items[kept++] = *next;
  }
  list->count = kept;
  return true;
}

// What lies between two devices' slabs is usually a halo, of which each wrote half.
static void share_gaps(slab_list *list) {
  for (size_t i = 1; i < list->count; i++) {
    slab *low = &list->items[i - 1], *high = low + 1;
    uint64_t gap = high->range.begin - low->range.end;
    if (gap <= lesser(length_of(low), length_of(high)))
      low->range.end = high->range.begin -= gap / 2;
  }
}

void slabs_of(const bytemap *sets, int device_count, slab_list *out) {
  byte_range hull = bytemap_hull(sets);
  out->count = 0;
  if (list_pieces(sets, out) &&
      join_pieces(out, (hull.end - hull.begin) / 2 / (uint64_t)device_count) &&
      out->count <= (size_t)device_count * MOST_FOR_A_DEVICE)
    share_gaps(out);
  else
    out->count = 0;
}
