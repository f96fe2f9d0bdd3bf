// What a bytemap is made of: sorted, disjoint bands, each a range with one value or with a pattern
// that repeats. Private to the bytemap and box files.
//
// Every map comes from a builder, which keeps it small: a band begins and ends with a present
// byte, a repeating band takes in the neighbours that go on as it does, and many evenly spaced
// plain bands become a repeating one.
#pragma once
#include "runtime/regions/bytemap.h"

// A stretch of a period. It begins where the one before it ends.
typedef struct {
  uint64_t end, value;
} span;

// A value for every offset. A period starts at each multiple of its length, wherever the band
// does, and is as short as it can be, so equal patterns have equal spans.
typedef struct {
  uint64_t period; // zero for a plain pattern, which has `value` everywhere
  uint64_t value;
  const span *spans;
  size_t count;
} pattern;

// A map's spans follow its bands in the same allocation.
typedef struct band {
  byte_range range;
  uint64_t period, value;
  uint32_t first_span, span_count;
} band;

// A longest range of one value.
typedef struct {
  byte_range range;
  uint64_t value;
} run;

enum { INLINE_ITEMS = 32 };

// Small lists stay in `room`, so that the usual operation allocates only its result.
typedef struct {
  span *items;
  size_t count, capacity;
  bool failed;
  span room[INLINE_ITEMS];
} span_list;

typedef struct {
  band *bands;
  size_t count, capacity;
  size_t limit; // on bands and spans together
  bool failed;  // from then on, nothing is added
  span_list spans;
  size_t newest_pattern; // where its spans begin
  band room[INLINE_ITEMS];
} builder;

static inline uint64_t lesser(uint64_t a, uint64_t b) {
  return a < b ? a : b;
}

static inline uint64_t greater(uint64_t a, uint64_t b) {
  return a > b ? a : b;
}

static inline uint64_t range_length(byte_range range) {
  return range.end - range.begin;
}

static inline pattern pattern_of_band(const band *item, const span *spans) {
  return (pattern){item->period, item->value, spans + item->first_span, item->span_count};
}

static inline pattern pattern_in_map(const bytemap *map, size_t index) {
  return pattern_of_band(&map->bands[index], (const span *)(map->bands + map->count));
}

// Whether one run reaches from the last span of a period into the first of the next.
static inline bool pattern_wraps(const pattern *repeating) {
  return repeating->spans[0].value == repeating->spans[repeating->count - 1].value;
}

uint64_t common_divisor(uint64_t a, uint64_t b);

// The index of the first band that ends after `offset`, or the count.
size_t band_after(const bytemap *map, uint64_t offset);
size_t band_span_total(const bytemap *map);
// Whether all its bands that repeat have `period`. If that is zero, the first of them sets it.
bool band_shares_period(const bytemap *map, uint64_t *period);

run pattern_at(const pattern *source, uint64_t offset);
bool pattern_same(const pattern *a, const pattern *b);
// How many bytes before `offset` are present.
uint64_t pattern_bytes_before(const pattern *repeating, uint64_t offset);
// The pattern whose period is the list. It points into the list, and may shorten it.
pattern pattern_of_list(span_list *list);

static inline void span_list_start(span_list *list) {
  list->items = list->room;
  list->count = 0;
  list->capacity = INLINE_ITEMS;
  list->failed = false;
}

static inline void span_list_free(span_list *list) {
  if (list->items != list->room) free(list->items);
}

// Gives `value` to the bytes from the list's end up to `end`, if there are any.
void span_list_add(span_list *list, uint64_t end, uint64_t value);

static inline void builder_start(builder *map, size_t limit) {
  map->bands = map->room;
  map->count = map->newest_pattern = 0;
  map->capacity = INLINE_ITEMS;
  map->limit = lesser(limit, UINT32_MAX);
  map->failed = false;
  span_list_start(&map->spans);
}

// Ranges are added in rising order. Finishing frees the builder, and replaces `out` on success.
void builder_add_run(builder *map, byte_range range, uint64_t value);
void builder_add(builder *map, byte_range range, const pattern *source);
bool builder_finish(builder *map, bytemap *out);
