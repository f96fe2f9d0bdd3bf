// The builder: bands go in from left to right, and come out joined and folded.
#include "runtime/regions/band.h"

#include <stdlib.h>
#include <string.h>

// This many plain bands fold into one, if they repeat a group of at most FOLD_GROUP.
enum { FOLD_BANDS = 32, FOLD_GROUP = 8 };

size_t band_after(const bytemap *map, uint64_t offset) {
  size_t low = 0, high = map->count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (map->bands[middle].range.end > offset)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

// Spans are stored in the order of their bands.
size_t band_span_total(const bytemap *map) {
  for (size_t i = map->count; i-- > 0;)
    if (map->bands[i].period) return (size_t)map->bands[i].first_span + map->bands[i].span_count;
  return 0;
}

size_t band_storage_size(const bytemap *map) {
  return map->count * sizeof(band) + band_span_total(map) * sizeof(span);
}

bool band_shares_period(const bytemap *map, uint64_t *period) {
  for (size_t i = 0; i < map->count; i++) {
    if (!map->bands[i].period) continue;
    if (map->bands[i].value || (*period && *period != map->bands[i].period)) return false;
    *period = map->bands[i].period;
  }
  return true;
}

// A full array with twice the capacity, or NULL.
static void *doubled(void *items, const void *room, size_t *capacity, size_t item_size) {
  void *larger = reallocarray(items == room ? NULL : items, *capacity, 2 * item_size);
  if (!larger) return NULL;
  if (items == room) memcpy(larger, room, *capacity * item_size);
  *capacity *= 2;
  return larger;
}

static void push_span(span_list *list, span item) {
  if (list->count == list->capacity) {
    span *larger = doubled(list->items, list->room, &list->capacity, sizeof item);
    list->failed |= !larger;
    if (!larger) return;
    list->items = larger;
  }
  list->items[list->count++] = item;
}

void span_list_add(span_list *list, uint64_t end, uint64_t value) {
  size_t count = list->count;
  if (end <= (count ? list->items[count - 1].end : 0)) return;
  if (count && list->items[count - 1].value == value)
    list->items[count - 1].end = end;
  else
    push_span(list, (span){end, value});
}

// A new last band for the caller to fill in, or NULL.
static inline band *push_band(builder *map) {
  map->failed |= map->spans.failed || map->count + map->spans.count >= map->limit;
  if (!map->failed && map->count == map->capacity) {
    band *larger = doubled(map->bands, map->room, &map->capacity, sizeof *larger);
    map->failed = !larger;
    if (larger) map->bands = larger;
  }
  return map->failed ? NULL : &map->bands[map->count++];
}

// Lets the last band, which repeats, go on into a run. Returns where the rest of the run begins.
static uint64_t extend_forward(builder *map, byte_range range, uint64_t value) {
  band *last = &map->bands[map->count - 1];
  pattern own = pattern_of_band(last, map->spans.items);
  run next = pattern_at(&own, range.begin);
  if (next.value != value || !pattern_is_absent(&own, (byte_range){last->range.end, range.begin}))
    return range.begin;
  return last->range.end = lesser(next.range.end, range.end);
}

// Takes the plain bands that a pattern from `begin` on also describes. Returns its new beginning.
static uint64_t extend_backward(builder *map, uint64_t begin, const pattern *source) {
  while (map->count && !map->bands[map->count - 1].period) {
    band *last = &map->bands[map->count - 1];
    run before = pattern_at(source, last->range.end - 1);
    if (before.value != last->value ||
        !pattern_is_absent(source, (byte_range){last->range.end, begin}))
      break;
    if (before.range.begin > last->range.begin) return last->range.end = before.range.begin;
    begin = last->range.begin;
    map->count--;
  }
  return begin;
}

static void add_repeating(builder *map, byte_range range, const pattern *source) {
  if (!is_stack(source)) range.begin = extend_backward(map, range.begin, source);
  pattern newest = pattern_of_band(&map->newest, map->spans.items);
  if (pattern_same(&newest, source)) {
    band *last = &map->bands[map->count - 1];
    if (last->period && pattern_is_absent(source, (byte_range){last->range.end, range.begin})) {
      last->range.end = range.end;
      return;
    }
  } else {
    map->newest = (band){range, source->period, source->value, (uint32_t)map->spans.count,
                         (uint32_t)source->count};
    for (size_t i = 0; i < source->count; i++) push_span(&map->spans, source->spans[i]);
  }
  band *added = push_band(map);
  map->newest.range = range;
  if (added) *added = map->newest;
}

// The distance at which FOLD_BANDS bands repeat in groups of `group`, or zero.
static uint64_t spacing_of(const band *bands, size_t group) {
  uint64_t spacing = bands[group].range.begin - bands[0].range.begin;
  for (const band *later = bands + group; later < bands + FOLD_BANDS; later++) {
    const band *earlier = later - group;
    if (later->period || earlier->period || later->value != earlier->value ||
        later->range.begin - earlier->range.begin != spacing ||
        later->range.end - earlier->range.end != spacing)
      return 0;
  }
  return spacing;
}

// Replaces the last FOLD_BANDS bands, which hold several whole periods.
static void fold(builder *map, uint64_t period) {
  const band *bands = map->bands + map->count - FOLD_BANDS;
  byte_range range = {bands[0].range.begin, bands[FOLD_BANDS - 1].range.end};
  uint64_t origin = (range.begin / period + 1) * period;
  span_list list;
  span_list_start(&list);
  for (size_t i = 0; i < FOLD_BANDS; i++) {
    span_list_add(&list, lesser(greater(bands[i].range.begin, origin) - origin, period), 0);
    span_list_add(&list, lesser(greater(bands[i].range.end, origin) - origin, period),
                  bands[i].value);
  }
  pattern folded = pattern_of_list(&list);
  if (folded.period) {
    map->count -= FOLD_BANDS;
    add_repeating(map, range, &folded);
  }
  span_list_free(&list);
}

static void fold_if_evenly_spaced(builder *map) {
  for (size_t group = 1; group <= FOLD_GROUP; group++) {
    uint64_t spacing = spacing_of(map->bands + map->count - FOLD_BANDS, group);
    if (spacing) {
      fold(map, spacing);
      return;
    }
  }
}

void builder_add_run(builder *map, byte_range range, uint64_t value) {
  if (!value || range.begin >= range.end || map->failed) return;
  if (map->count) {
    band *last = &map->bands[map->count - 1];
    if (last->period && !last->value) {
      range.begin = extend_forward(map, range, value);
      if (range.begin == range.end) return;
    } else if (!last->period && last->range.end == range.begin && last->value == value) {
      last->range.end = range.end;
      return;
    }
  }
  band *added = push_band(map);
  if (added) *added = (band){.range = range, .value = value};
  if (added && map->count >= FOLD_BANDS) fold_if_evenly_spaced(map);
}

static byte_range without_absent_ends(byte_range range, const pattern *source) {
  run first = pattern_at(source, range.begin), last = pattern_at(source, range.end - 1);
  return (byte_range){first.value ? range.begin : first.range.end,
                      last.value ? range.end : last.range.begin};
}

static void add_stack(builder *map, byte_range range, const pattern *stack) {
  byte_range planes = whole_periods(range, stack->period);
  if (range_length(planes) / 2 < stack->period) planes = (byte_range){range.end, range.end};
  builder_add_unstacked(map, (byte_range){range.begin, planes.begin}, stack);
  if (planes.begin < planes.end && !map->failed) add_repeating(map, planes, stack);
  builder_add_unstacked(map, (byte_range){planes.end, range.end}, stack);
}

void builder_add(builder *map, byte_range range, const pattern *source) {
  if (range.begin >= range.end || map->failed) return;
  if (is_stack(source)) {
    add_stack(map, range, source);
    return;
  }
  if (source->period) {
    range = without_absent_ends(range, source);
    if (range.begin < range.end && range_length(range) / 2 >= source->period) {
      add_repeating(map, range, source);
      return;
    }
  }
  while (range.begin < range.end) {
    run next = pattern_at(source, range.begin);
    builder_add_run(map, (byte_range){range.begin, lesser(next.range.end, range.end)}, next.value);
    range.begin = next.range.end;
  }
}

void builder_add_listed(builder *map, byte_range range, const pattern *repeating, uint64_t origin) {
  span_list list;
  span_list_start(&list);
  for (uint64_t at = 0; at < repeating->period;) {
    run next = pattern_at(repeating, origin + at);
    at = lesser(next.range.end - origin, repeating->period);
    span_list_add(&list, at, next.value);
  }
  pattern listed = pattern_of_list(&list);
  map->failed |= list.failed;
  builder_add(map, range, &listed);
  span_list_free(&list);
}

// Periods start at multiples of their length, so a pattern that moves must be turned.
static void add_turned(builder *map, byte_range range, const pattern *own, uint64_t origin) {
  if (!is_stack(own)) {
    builder_add_listed(map, range, own, origin);
    return;
  }
  builder turning;
  bytemap plane = plane_of(own), turned = {0};
  builder_start(&turning, SIZE_MAX);
  builder_add_moved(&turning, &plane, (byte_range){origin, own->period}, -(int64_t)origin);
  builder_add_moved(&turning, &plane, (byte_range){0, origin}, (int64_t)(own->period - origin));
  map->failed |= !builder_finish(&turning, &turned);
  builder_add_planes(map, range, own->period, &turned);
  bytemap_free(&turned);
}

void builder_add_moved(builder *map, const bytemap *source, byte_range within, int64_t distance) {
  for (size_t i = band_after(source, within.begin);
       i < source->count && source->bands[i].range.begin < within.end; i++) {
    byte_range range = {greater(source->bands[i].range.begin, within.begin) + (uint64_t)distance,
                        lesser(source->bands[i].range.end, within.end) + (uint64_t)distance};
    pattern own = pattern_in_map(source, i);
    int64_t turn = own.period ? distance % (int64_t)own.period : 0;
    if (turn)
      add_turned(map, range, &own, (own.period - (uint64_t)turn) % own.period);
    else
      builder_add(map, range, &own);
  }
}

bool builder_finish(builder *map, bytemap *out) {
  size_t band_bytes = map->count * sizeof(band), span_bytes = map->spans.count * sizeof(span);
  band *bands = map->failed || !map->count ? NULL : malloc(band_bytes + span_bytes);
  bool built = bands || (!map->failed && !map->count);
  if (bands) {
    memcpy(bands, map->bands, band_bytes);
    if (span_bytes) memcpy(bands + map->count, map->spans.items, span_bytes);
  }
  if (built) {
    bytemap_free(out);
    *out = (bytemap){bands, map->count};
  }
  if (map->bands != map->room) free(map->bands);
  span_list_free(&map->spans);
  return built;
}
