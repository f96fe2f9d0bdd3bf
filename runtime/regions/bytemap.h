// A map from byte offsets to 64-bit values, compact when the bytes form runs, rows or boxes.
// Zero means absent, and a zeroed struct is the empty map. A footprint is a map whose values are
// 1; the directory is one whose values are sets of devices.
//
// Every operation here is exact. One that returns false ran out of memory, or met strides that
// clash so badly that the result would pass BYTEMAP_MAX_SPANS; it has then changed nothing.
// A result replaces (and frees) what `out` held, and `out` may be one of the operands.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

enum { BYTEMAP_MAX_SPANS = 1 << 16, BYTEMAP_MAX_LABELS = 64 };

// The bytes [begin, end).
typedef struct {
  uint64_t begin, end;
} byte_range;

// For sorting ranges, or structures that begin with one, by their beginnings.
static inline int compare_ranges(const void *left, const void *right) {
  uint64_t a = ((const byte_range *)left)->begin, b = ((const byte_range *)right)->begin;
  return (a > b) - (a < b);
}

// `rows` runs of `width` bytes, `pitch` apart: what one 2-D copy moves. With one row, pitch is
// width.
typedef struct {
  uint64_t offset, width, pitch, rows;
} byte_rect;

static inline uint64_t rect_bytes(byte_rect r) {
  return r.width * r.rows;
}

static inline byte_range rect_hull(byte_rect r) {
  return (byte_range){r.offset, r.offset + (r.rows - 1) * r.pitch + r.width};
}

static inline byte_rect rect_of(byte_range r) {
  return (byte_rect){r.begin, r.end - r.begin, r.end - r.begin, 1};
}
static inline byte_range rect_row(byte_rect r, uint64_t row) {
  return (byte_range){r.offset + row * r.pitch, r.offset + row * r.pitch + r.width};
}

typedef struct {
  struct band *bands;
  size_t count;
} bytemap;

// A byte's new value from its values in two maps. It must give 0 for two zeros.
typedef uint64_t bytemap_rule(uint64_t a, uint64_t b, uint64_t operand);

static inline void bytemap_free(bytemap *map) {
  if (map->bands) free(map->bands);
  *map = (bytemap){0};
}

bool bytemap_copy(bytemap *out, const bytemap *map);
// Moves every byte by one distance, which takes none below zero. It fails only for want of memory.
bool bytemap_shift(bytemap *out, const bytemap *map, int64_t distance);

bool bytemap_from_rect(bytemap *out, byte_rect rect, uint64_t value);
bool bytemap_from_ranges(bytemap *out, const byte_range *rising, size_t count); // with value 1

// Gives a range one value. It fails only for want of memory.
bool bytemap_set(bytemap *map, byte_range range, uint64_t value);

// Neighbours that end up alike are joined, so a map that is updated in a cycle does not grow.
bool bytemap_combine(bytemap *out, const bytemap *a, const bytemap *b, bytemap_rule *rule,
                     uint64_t operand);
bool bytemap_unite(bytemap *out, const bytemap *a, const bytemap *b);     // a | b
bool bytemap_intersect(bytemap *out, const bytemap *a, const bytemap *b); // a where b is present
bool bytemap_subtract(bytemap *out, const bytemap *a, const bytemap *b);  // a where b is absent

// Gives each byte bit i if maps[i] has it, for every bit i of `which`.
bool bytemap_label(bytemap *out, const bytemap *const *maps, uint64_t which);

// True only if combining the two cannot pass the limit.
bool bytemap_surely_combine(const bytemap *a, const bytemap *b);

uint64_t bytemap_bytes(const bytemap *map);  // how many are present
byte_range bytemap_hull(const bytemap *map); // {0, 0} when empty

// The value at `offset`, and in `around`, unless NULL, some range around it with that value.
uint64_t bytemap_at(const bytemap *map, uint64_t offset, byte_range *around);

// True only for maps with the same values; equal maps that were built differently may differ.
bool bytemap_same(const bytemap *a, const bytemap *b);

// Visits each present byte once, in few rectangles:
//   for (bytemap_cursor at = {.map = map}; bytemap_next(&at);) use(at.rect, at.value);
typedef struct {
  const bytemap *map;
  byte_rect rect;
  uint64_t value;
  size_t band, plane_band, step, copy;
} bytemap_cursor;

bool bytemap_next(bytemap_cursor *at);
// These take no more steps for a box with more rows or planes.
bool bytemap_next_cover(bytemap_cursor *at);  // a rectangle may hold other bytes too
bool bytemap_next_amount(bytemap_cursor *at); // only its number of bytes means anything
