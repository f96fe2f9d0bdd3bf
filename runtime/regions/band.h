// What a bytemap is made of: sorted, disjoint bands, each a range with one value or with a pattern
// that repeats. Private to the bytemap and box files.
//
// Every map comes from a builder, which keeps it small: a band begins and ends with a present
// byte, a repeating band takes in the neighbours that go on as it does, and many evenly spaced
// plain bands become a repeating one.
//
// A box in three dimensions repeats twice over, in rows and in planes. Its band is a *stack*, whose
// period is itself a map, the *plane*. A plane holds no stacks, and a stack holds whole planes.
#pragma once
#include "runtime/regions/bytemap.h"

// A stretch of a period. It begins where the one before it ends.
typedef struct {
  uint64_t end, value;
} span;

// A value for every offset. A period starts at each multiple of its length, wherever the band
// does, and is as short as it can be, so equal patterns have equal spans.
typedef struct {
  uint64_t period;   // zero for a plain pattern, which has `value` everywhere
  uint64_t value;    // of a stack: how many bands its plane has
  const span *spans; // or the room that its plane takes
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
  band newest; // the latest that repeats, whose spans end the list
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

static inline bool is_stack(const pattern *source) {
  return source->period && source->value;
}

static inline bytemap plane_of(const pattern *stack) {
  return (bytemap){(band *)stack->spans, stack->value};
}

// The whole periods in a range.
static inline byte_range whole_periods(byte_range range, uint64_t period) {
  uint64_t skipped = lesser((period - range.begin % period) % period, range_length(range));
  uint64_t begin = range.begin + skipped;
  return (byte_range){begin, begin + (range.end - begin) / period * period};
}

// Whether one run reaches from the last span of a period into the first of the next.
static inline bool pattern_wraps(const pattern *repeating) {
  return repeating->spans[0].value == repeating->spans[repeating->count - 1].value;
}

uint64_t common_divisor(uint64_t a, uint64_t b);

// The index of the first band that ends after `offset`, or the count.
size_t band_after(const bytemap *map, uint64_t offset);
size_t band_span_total(const bytemap *map);
size_t band_storage_size(const bytemap *map);
// Whether all its bands that repeat have `period`, and none is a stack. If that is zero, the first
// of them sets it.
bool band_shares_period(const bytemap *map, uint64_t *period);

run pattern_at(const pattern *source, uint64_t offset);
bool pattern_is_absent(const pattern *source, byte_range range);
double pattern_runs(const pattern *repeating); // in a period, roughly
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
  map->count = 0;
  map->newest = (band){0};
  map->capacity = INLINE_ITEMS;
  map->limit = lesser(limit, UINT32_MAX);
  map->failed = false;
  span_list_start(&map->spans);
}

// Ranges are added in rising order. Finishing frees the builder, and replaces `out` on success.
void builder_add_run(builder *map, byte_range range, uint64_t value);
void builder_add(builder *map, byte_range range, const pattern *source);
// Adds it as a list of spans, with its period as that lies from `origin` on.
void builder_add_listed(builder *map, byte_range range, const pattern *repeating, uint64_t origin);
// Adds what `source` has within a range, moved by a distance.
void builder_add_moved(builder *map, const bytemap *source, byte_range within, int64_t distance);
bool builder_finish(builder *map, bytemap *out);

// band_stack.c
// Adds `plane` again and again, as a stack unless a simpler band will do.
void builder_add_planes(builder *map, byte_range range, uint64_t period, const bytemap *plane);
// As builder_add, but a stack is added plane by plane.
void builder_add_unstacked(builder *map, byte_range range, const pattern *source);
// Turns long series of like planes into stacks. Without memory for that, it changes nothing.
void stacks_form(bytemap *map);
// The same map with no stack. It fails only for want of memory.
bool stacks_undo(bytemap *out, const bytemap *map);
