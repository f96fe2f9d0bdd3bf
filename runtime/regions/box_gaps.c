// Filling the gaps of a set: within each pattern, between plain bands, and between bands that
// have the same pattern.
#include "runtime/regions/band.h"
#include "runtime/regions/box.h"

enum {
  LONGEST_GAP = 64 << 10, // moving more takes longer than starting another copy
  SHORT_RUN = 32,
  GAP_BESIDE_SHORT_RUN = 64,
  ROUNDS = 3, // one for each dimension of an array: rows join into planes, and planes into a slab
};

static bool small_beside(uint64_t gap, uint64_t left, uint64_t right) {
  return gap <= lesser(left, right) / 8;
}

static bool worth_filling(uint64_t gap, uint64_t left, uint64_t right) {
  if (gap <= GAP_BESIDE_SHORT_RUN && lesser(left, right) <= SHORT_RUN) return true;
  return gap <= LONGEST_GAP && small_beside(gap, left, right);
}

// The length of the run that a span is part of. It may wrap round the period.
static uint64_t length_of(const pattern *source, size_t index) {
  const span *spans = source->spans;
  size_t last = source->count - 1;
  if (pattern_wraps(source) && (index == 0 || index == last))
    return spans[0].end + source->period - spans[last - 1].end;
  return spans[index].end - (index ? spans[index - 1].end : 0);
}

static bool ends_up_present(const pattern *source, size_t index) {
  size_t last = source->count - 1, wraps = pattern_wraps(source);
  size_t before = index ? index - 1 : last - wraps, after = index < last ? index + 1 : wraps;
  return source->spans[index].value ||
         worth_filling(length_of(source, index), length_of(source, before),
                       length_of(source, after));
}

// The result points into `list`.
static pattern filled_pattern(const pattern *source, span_list *list) {
  for (size_t i = 0; i < source->count; i++)
    span_list_add(list, source->spans[i].end, ends_up_present(source, i));
  return pattern_of_list(list);
}

// `pending` is the last plain range, held back in case the next one joins it.
static void add_filled(builder *map, byte_range *pending, byte_range range, const pattern *source) {
  if (!source->period && pending->end &&
      worth_filling(range.begin - pending->end, range_length(*pending), range_length(range))) {
    pending->end = range.end;
    return;
  }
  if (pending->end) builder_add_run(map, *pending, 1);
  *pending = source->period ? (byte_range){0, 0} : range;
  if (source->period) builder_add(map, range, source);
}

static bool fill_between_runs(bytemap *out, const bytemap *set) {
  builder map;
  builder_start(&map, SIZE_MAX);
  byte_range pending = {0, 0};
  for (size_t i = 0; i < set->count; i++) {
    span_list list;
    span_list_start(&list);
    pattern own = pattern_in_map(set, i);
    if (own.period) own = filled_pattern(&own, &list);
    map.failed |= list.failed;
    add_filled(&map, &pending, set->bands[i].range, &own);
    span_list_free(&list);
  }
  builder_add_run(&map, pending, 1);
  return builder_finish(&map, out);
}

// Carries a pattern across a short interruption, such as the rows that a stencil leaves out at
// the edge of each plane.
static bool fill_between_patterns(bytemap *set) {
  builder map;
  builder_start(&map, SIZE_MAX);
  byte_range before = {0, 0};
  pattern earlier = {0};
  for (size_t i = 0; i < set->count; i++) {
    pattern own = pattern_in_map(set, i);
    if (!own.period) continue;
    byte_range range = set->bands[i].range, gap = {before.end, range.begin};
    if (pattern_same(&own, &earlier) &&
        small_beside(range_length(gap), range_length(before), range_length(range)) &&
        pattern_bytes_before(&own, gap.end) - pattern_bytes_before(&own, gap.begin) <= LONGEST_GAP)
      builder_add(&map, gap, &own);
    before = range;
    earlier = own;
  }
  bytemap bridges = {0};
  if (!builder_finish(&map, &bridges)) return false;
  // A union that fails leaves the set as it was, which is also an answer.
  if (bridges.count) (void)bytemap_unite(set, set, &bridges);
  bytemap_free(&bridges);
  return true;
}

static bool may_have_gaps(const bytemap *set) {
  return set->count > 1 || (set->count && set->bands[0].period);
}

bool fill_gaps(bytemap *out, const bytemap *set) {
  bytemap filled = {0};
  for (int round = 0; round < ROUNDS; round++) {
    if (!stacks_undo(&filled, round ? &filled : set) || !fill_between_runs(&filled, &filled) ||
        (filled.count > 1 && !fill_between_patterns(&filled))) {
      bytemap_free(&filled);
      return false;
    }
    if (!may_have_gaps(&filled) || bytemap_same(&filled, set)) break;
  }
  bytemap_free(out);
  *out = filled;
  return true;
}

// Whether the first round of filling leaves one run, as it does for most sets.
static bool fills_to_hull(const bytemap *set) {
  for (size_t i = 0; i < set->count; i++) {
    pattern own = pattern_in_map(set, i);
    if (is_stack(&own)) return false;
    for (size_t j = 0; j < own.count; j++)
      if (!ends_up_present(&own, j)) return false;
    if (!i) continue;
    byte_range before = {set->bands[0].range.begin, set->bands[i - 1].range.end};
    byte_range range = set->bands[i].range;
    if (!worth_filling(range.begin - before.end, range_length(before), range_length(range)))
      return false;
  }
  return true;
}

bool label_without_gaps(bytemap *out, const bytemap *const *maps, uint64_t which) {
  band hulls[BYTEMAP_MAX_LABELS];
  bytemap filled[BYTEMAP_MAX_LABELS];
  const bytemap *chosen[BYTEMAP_MAX_LABELS];
  uint64_t present = 0, allocated = 0;
  bool done = true;
  for (; which; which &= which - 1) {
    int i = __builtin_ctzll(which);
    if (!maps[i]->count) continue;
    present |= which & -which;
    chosen[i] = &filled[i];
    if (fills_to_hull(maps[i])) {
      hulls[i] = (band){.range = bytemap_hull(maps[i]), .value = 1};
      filled[i] = (bytemap){&hulls[i], 1};
    } else {
      allocated |= which & -which;
      filled[i] = (bytemap){0};
      done = done && fill_gaps(&filled[i], maps[i]);
    }
  }
  if (!present) bytemap_free(out);
  done = done && (!present || bytemap_label(out, chosen, present));
  for (; allocated; allocated &= allocated - 1) bytemap_free(&filled[__builtin_ctzll(allocated)]);
  return done;
}
