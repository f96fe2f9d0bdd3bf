// Making and measuring one bytemap.
#include "runtime/regions/band.h"

#include <stdlib.h>
#include <string.h>

bool bytemap_copy(bytemap *out, const bytemap *map) {
  bytemap copy = {NULL, map->count};
  size_t size = band_storage_size(map);
  if (size) {
    copy.bands = malloc(size);
    if (!copy.bands) return false;
    memcpy(copy.bands, map->bands, size);
  }
  bytemap_free(out);
  *out = copy;
  return true;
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
  builder_add_moved(&shifted, map, (byte_range){0, UINT64_MAX}, distance);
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
    bytemap plane = plane_of(&own);
    if (is_stack(&own))
      bytes += range_length(range) / own.period * bytemap_bytes(&plane);
    else if (own.period)
      bytes += pattern_bytes_before(&own, range.end) - pattern_bytes_before(&own, range.begin);
    else
      bytes += range_length(range);
  }
  return bytes;
}

static byte_range hull_of_band(const bytemap *map, size_t index) {
  byte_range range = map->bands[index].range;
  pattern own = pattern_in_map(map, index);
  if (!is_stack(&own)) return range;
  bytemap plane = plane_of(&own);
  byte_range inner = bytemap_hull(&plane);
  return (byte_range){range.begin + inner.begin, range.end - own.period + inner.end};
}

byte_range bytemap_hull(const bytemap *map) {
  if (!map->count) return (byte_range){0, 0};
  return (byte_range){hull_of_band(map, 0).begin, hull_of_band(map, map->count - 1).end};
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
  size_t size = band_storage_size(a);
  return size == band_storage_size(b) && (!size || memcmp(a->bands, b->bands, size) == 0);
}

bool bytemap_from_ranges(bytemap *out, const byte_range *rising, size_t count) {
  builder map;
  builder_start(&map, SIZE_MAX);
  for (size_t i = 0; i < count; i++) builder_add_run(&map, rising[i], 1);
  return builder_finish(&map, out);
}
