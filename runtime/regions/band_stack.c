// Stacks: making them from planes, finding them among bands, and taking them apart.
#include "runtime/regions/band.h"

#include <string.h>

// A plane with no more runs than this is cheap enough as a list of spans.
enum { FEW_RUNS = 16 };

// This many bands become a stack, if they repeat a plane of at most MOST_IN_A_PLANE. So does a band
// with this many spans, which are likely to be rows.
enum { BANDS_TO_STACK = 24, MOST_IN_A_PLANE = 8, SPANS_TO_STACK = 80 };

static void add_as_spans(builder *map, byte_range range, const pattern *stack) {
  builder_add_listed(map, range, stack, 0);
}

// Whether its one band goes on from plane to plane without a seam.
static bool is_seamless(const bytemap *plane, uint64_t period) {
  pattern own = pattern_in_map(plane, 0);
  byte_range range = plane->bands->range;
  return plane->count == 1 && (!own.period || period % own.period == 0) &&
         pattern_is_absent(&own, (byte_range){0, range.begin}) &&
         pattern_is_absent(&own, (byte_range){range.end, period});
}

void builder_add_planes(builder *map, byte_range range, uint64_t period, const bytemap *plane) {
  if (!plane->count) return;
  if (is_seamless(plane, period)) {
    pattern own = pattern_in_map(plane, 0);
    builder_add(map, range, &own);
    return;
  }
  size_t size = band_storage_size(plane), count = (size + sizeof(span) - 1) / sizeof(span);
  span *room = calloc(count, sizeof(span));
  map->failed |= !room;
  if (!room) return;
  pattern stack = {period, plane->count, memcpy(room, plane->bands, size), count};
  (pattern_runs(&stack) <= FEW_RUNS ? add_as_spans : builder_add)(map, range, &stack);
  free(room);
}

void builder_add_unstacked(builder *map, byte_range range, const pattern *source) {
  if (!is_stack(source)) {
    builder_add(map, range, source);
    return;
  }
  bytemap plane = plane_of(source);
  while (range.begin < range.end && !map->failed) {
    uint64_t phase = range.begin % source->period, origin = range.begin - phase;
    byte_range within = {phase, lesser(source->period, range.end - origin)};
    builder_add_moved(map, &plane, within, (int64_t)origin);
    range.begin = origin + within.end;
  }
}

static bool lies_again(const bytemap *map, size_t earlier, size_t later, uint64_t distance) {
  byte_range from = map->bands[earlier].range, to = map->bands[later].range;
  if (to.begin - from.begin != distance || to.end - from.end != distance) return false;
  pattern first = pattern_in_map(map, earlier), second = pattern_in_map(map, later);
  return !is_stack(&first) && (!first.period || distance % first.period == 0) &&
         pattern_same(&first, &second);
}

typedef struct {
  size_t end;      // the first band after it
  uint64_t period; // zero if there is no series
} series;

static series series_from(const bytemap *map, size_t first) {
  if (!map->bands[first].value && map->bands[first].span_count >= SPANS_TO_STACK)
    return (series){first + 1, map->bands[first].period};
  if (!map->bands[first].period || first + BANDS_TO_STACK > map->count) return (series){0};
  for (size_t group = 1; group <= MOST_IN_A_PLANE; group++) {
    series found = {first + group,
                    map->bands[first + group].range.begin - map->bands[first].range.begin};
    while (found.end < map->count && lies_again(map, found.end - group, found.end, found.period))
      found.end++;
    if (found.end - first >= greater(BANDS_TO_STACK, 4 * group)) return found;
  }
  return (series){0};
}

static void add_series(builder *out, const bytemap *map, byte_range planes, uint64_t period) {
  builder first;
  bytemap plane = {0};
  builder_start(&first, SIZE_MAX);
  builder_add_moved(&first, map, (byte_range){planes.begin, planes.begin + period},
                    -(int64_t)planes.begin);
  out->failed |= !builder_finish(&first, &plane);
  builder_add_planes(out, planes, period, &plane);
  bytemap_free(&plane);
}

void stacks_form(bytemap *map) {
  if (map->count < BANDS_TO_STACK && band_span_total(map) < SPANS_TO_STACK) return;
  builder stacked;
  uint64_t done = 0;
  builder_start(&stacked, SIZE_MAX);
  for (size_t i = 0; i < map->count; i++) {
    series found = series_from(map, i);
    if (!found.period) continue;
    byte_range hull = {map->bands[i].range.begin, map->bands[found.end - 1].range.end};
    byte_range planes = whole_periods(hull, found.period);
    builder_add_moved(&stacked, map, (byte_range){done, planes.begin}, 0);
    add_series(&stacked, map, planes, found.period);
    done = planes.end;
    i = found.end - 1;
  }
  if (!done) return;
  builder_add_moved(&stacked, map, (byte_range){done, UINT64_MAX}, 0);
  (void)builder_finish(&stacked, map);
}

bool stacks_undo(bytemap *out, const bytemap *map) {
  builder flat;
  builder_start(&flat, SIZE_MAX);
  for (size_t i = 0; i < map->count; i++) {
    pattern own = pattern_in_map(map, i);
    byte_range range = map->bands[i].range;
    bool has_few_rows =
        is_stack(&own) && pattern_runs(&own) * (double)own.period < (double)range_length(range);
    (has_few_rows ? add_as_spans : builder_add_unstacked)(&flat, range, &own);
  }
  return builder_finish(&flat, out);
}
