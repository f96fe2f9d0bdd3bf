// Making, measuring and walking one bytemap.
#include "runtime/regions/band.h"

#include <stdlib.h>
#include <string.h>

static size_t storage_size(const bytemap *map) {
  return map->count * sizeof(band) + band_span_total(map) * sizeof(span);
}

bool bytemap_copy(bytemap *out, const bytemap *map) {
  bytemap copy = {NULL, map->count};
  size_t size = storage_size(map);
  if (size) {
    copy.bands = malloc(size);
    if (!copy.bands) return false;
    memcpy(copy.bands, map->bands, size);
  }
  bytemap_free(out);
  *out = copy;
  return true;
}

// Periods start at multiples of their length, so a pattern that moves must be turned.
static void add_shifted(builder *map, byte_range range, const pattern *own, int64_t distance) {
  span_list list;
  span_list_start(&list);
  uint64_t from = own->period ? own->period - (uint64_t)(distance % (int64_t)own->period) : 0;
  for (uint64_t at = 0; at < own->period;) {
    run next = pattern_at(own, from + at);
    at = lesser(next.range.end - from, own->period);
    span_list_add(&list, at, next.value);
  }
  pattern turned = own->period ? pattern_of_list(&list) : *own;
  map->failed |= list.failed;
  builder_add(map, (byte_range){range.begin + (uint64_t)distance, range.end + (uint64_t)distance},
              &turned);
  span_list_free(&list);
}

static bool keeps_phases(const bytemap *map, int64_t distance) {
  for (size_t i = 0; i < map->count; i++)
    if (map->bands[i].period && distance % (int64_t)map->bands[i].period) return false;
  return true;
}

bool bytemap_shift(bytemap *out, const bytemap *map, int64_t distance) {
  if (keeps_phases(map, distance)) {
    if (!bytemap_copy(out, map)) return false;
    for (size_t i = 0; i < out->count; i++) {
      out->bands[i].range.begin += (uint64_t)distance;
      out->bands[i].range.end += (uint64_t)distance;
    }
    return true;
  }
  builder shifted;
  builder_start(&shifted, SIZE_MAX);
  for (size_t i = 0; i < map->count; i++) {
    pattern own = pattern_in_map(map, i);
    add_shifted(&shifted, map->bands[i].range, &own, distance);
  }
  return builder_finish(&shifted, out);
}

// `value` for `width` bytes from `phase` on, once a period. It points into `room`.
static pattern pattern_of_stripe(span room[3], uint64_t phase, uint64_t width, uint64_t period,
                                 uint64_t value) {
  if (width >= period) return (pattern){.value = value};
  size_t count = 0;
  uint64_t to_edge = period - phase;
  if (width > to_edge) room[count++] = (span){width - to_edge, value};
  if (phase) room[count++] = (span){phase, 0};
  room[count++] = (span){phase + lesser(width, to_edge), value};
  if (width < to_edge) room[count++] = (span){period, 0};
  return (pattern){period, 0, room, count};
}

static bool from_one_band(bytemap *out, byte_range range, const pattern *own) {
  band *only = malloc(sizeof *only + own->count * sizeof(span));
  if (!only) return false;
  *only = (band){range, own->period, own->value, 0, (uint32_t)own->count};
  for (size_t i = 0; i < own->count; i++) ((span *)(only + 1))[i] = own->spans[i];
  bytemap_free(out);
  *out = (bytemap){only, 1};
  return true;
}

bool bytemap_from_rect(bytemap *out, byte_rect rect, uint64_t value) {
  if (!rect.rows || !rect.width || !value) {
    bytemap_free(out);
    return true;
  }
  span room[3];
  pattern rows = {.value = value};
  if (rect.rows > 1 && rect.pitch)
    rows = pattern_of_stripe(room, rect.offset % rect.pitch, rect.width, rect.pitch, value);
  byte_range range = {rect.offset, rect.offset + (rect.rows - 1) * rect.pitch + rect.width};
  if (range.begin < range.end && (!rows.period || rect.rows > 2))
    return from_one_band(out, range, &rows);
  builder map;
  builder_start(&map, SIZE_MAX);
  builder_add(&map, range, &rows);
  return builder_finish(&map, out);
}

uint64_t bytemap_bytes(const bytemap *map) {
  uint64_t bytes = 0;
  for (size_t i = 0; i < map->count; i++) {
    byte_range range = map->bands[i].range;
    pattern own = pattern_in_map(map, i);
    bytes += own.period
                 ? pattern_bytes_before(&own, range.end) - pattern_bytes_before(&own, range.begin)
                 : range_length(range);
  }
  return bytes;
}

byte_range bytemap_hull(const bytemap *map) {
  if (!map->count) return (byte_range){0, 0};
  return (byte_range){map->bands[0].range.begin, map->bands[map->count - 1].range.end};
}

uint64_t bytemap_at(const bytemap *map, uint64_t offset, byte_range *around) {
  size_t index = band_after(map, offset);
  run found = {{index ? map->bands[index - 1].range.end : 0,
                index < map->count ? map->bands[index].range.begin : UINT64_MAX},
               0};
  if (index < map->count && offset >= found.range.end) {
    byte_range bounds = map->bands[index].range;
    pattern own = pattern_in_map(map, index);
    found = pattern_at(&own, offset);
    found.range.begin = greater(found.range.begin, bounds.begin);
    found.range.end = lesser(found.range.end, bounds.end);
  }
  if (around) *around = found.range;
  return found.value;
}

bool bytemap_same(const bytemap *a, const bytemap *b) {
  if (a->count != b->count) return false;
  size_t size = storage_size(a);
  return size == storage_size(b) && (!size || memcmp(a->bands, b->bands, size) == 0);
}

// A span gives up to three rectangles: the row that the band's beginning cuts, the whole rows, and
// the row that its end cuts.
enum { CUT_HEAD, WHOLE_ROWS, CUT_TAIL, PIECES };

static byte_rect one_row(uint64_t offset, uint64_t width) {
  return (byte_rect){offset, width, width, width ? 1 : 0};
}

// The result has no rows if there is no such piece. A run that wraps belongs to the last span.
static byte_rect piece_of_span(byte_range range, const pattern *own, size_t index, size_t piece) {
  bool wraps = pattern_wraps(own);
  if (!own->spans[index].value || (wraps && index == 0)) return (byte_rect){0};
  uint64_t period = own->period, phase = index ? own->spans[index - 1].end : 0;
  uint64_t width = own->spans[index].end - phase;
  if (wraps && index == own->count - 1) width += own->spans[0].end;

  // A repeating band is at least two periods long, so it holds a whole row.
  uint64_t first = range.begin + (phase + period - range.begin % period) % period;
  uint64_t gap = period - width, rows = (range.end - first + gap) / period;
  switch (piece) {
  case CUT_HEAD: return one_row(range.begin, greater(first - range.begin, gap) - gap);
  case WHOLE_ROWS: return (byte_rect){first, width, rows == 1 ? width : period, rows};
  default: {
    uint64_t tail = lesser(first + rows * period, range.end);
    return one_row(tail, range.end - tail);
  }
  }
}

bool bytemap_next(bytemap_cursor *at) {
  for (; at->band < at->map->count; at->band++, at->step = 0) {
    byte_range range = at->map->bands[at->band].range;
    pattern own = pattern_in_map(at->map, at->band);
    if (!own.period) {
      at->rect = one_row(range.begin, range_length(range));
      at->value = own.value;
      at->band++;
      return true;
    }
    while (at->step < own.count * PIECES) {
      size_t index = at->step / PIECES, piece = at->step % PIECES;
      at->step++;
      at->rect = piece_of_span(range, &own, index, piece);
      at->value = own.spans[index].value;
      if (at->rect.rows) return true;
    }
  }
  return false;
}
