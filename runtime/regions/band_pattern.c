// Reading patterns, and bringing them to their one shortest form.
#include "runtime/regions/band.h"

#include <string.h>

uint64_t common_divisor(uint64_t a, uint64_t b) {
  while (b) {
    uint64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

static size_t span_holding(const pattern *repeating, uint64_t phase) {
  size_t low = 0, high = repeating->count - 1;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (repeating->spans[middle].end > phase)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

// A run ends with its plane.
static run stack_at(const pattern *stack, uint64_t offset) {
  bytemap plane = plane_of(stack);
  uint64_t phase = offset % stack->period, origin = offset - phase;
  byte_range around;
  uint64_t value = bytemap_at(&plane, phase, &around);
  return (run){{origin + around.begin,
                origin + lesser(lesser(around.end, stack->period), UINT64_MAX - origin)},
               value};
}

run pattern_at(const pattern *source, uint64_t offset) {
  if (!source->period) return (run){{0, UINT64_MAX}, source->value};
  if (is_stack(source)) return stack_at(source, offset);
  const span *spans = source->spans;
  uint64_t phase = offset % source->period;
  size_t index = span_holding(source, phase), last = source->count - 1;
  uint64_t behind = phase - (index ? spans[index - 1].end : 0);
  uint64_t ahead = spans[index].end - phase;
  if (pattern_wraps(source)) {
    if (index == 0) behind += source->period - spans[last - 1].end;
    if (index == last) ahead += spans[0].end;
  }
  return (run){{offset - lesser(behind, offset), offset + lesser(ahead, UINT64_MAX - offset)},
               spans[index].value};
}

bool pattern_is_absent(const pattern *source, byte_range range) {
  if (range.begin == range.end) return true;
  run first = pattern_at(source, range.begin);
  return !first.value && first.range.end >= range.end;
}

double pattern_runs(const pattern *repeating) {
  if (!is_stack(repeating)) return (double)repeating->count;
  bytemap plane = plane_of(repeating);
  double runs = 0;
  for (const band *each = plane.bands; each < plane.bands + plane.count; each++)
    runs += each->period
                ? (double)range_length(each->range) / (double)each->period * each->span_count
                : 2;
  return runs;
}

bool pattern_same(const pattern *a, const pattern *b) {
  return a->period == b->period && a->value == b->value && a->count == b->count &&
         (!a->count || memcmp(a->spans, b->spans, a->count * sizeof(span)) == 0);
}

uint64_t pattern_bytes_before(const pattern *repeating, uint64_t offset) {
  uint64_t periods = offset / repeating->period, phase = offset % repeating->period;
  uint64_t bytes = 0, begin = 0;
  for (size_t i = 0; i < repeating->count; i++) {
    uint64_t end = repeating->spans[i].end;
    if (repeating->spans[i].value)
      bytes += periods * (end - begin) + lesser(end, phase) - lesser(begin, phase);
    begin = end;
  }
  return bytes;
}

// Whether the first `runs` spans are `times` copies of the same.
static bool repeats(const pattern *whole, size_t runs, size_t times) {
  size_t step = runs / times;
  uint64_t distance = whole->period / times;
  for (size_t i = step; i < runs; i++) {
    span earlier = whole->spans[i - step], later = whole->spans[i];
    if (later.value != earlier.value || later.end != earlier.end + distance) return false;
  }
  return true;
}

pattern pattern_of_list(span_list *list) {
  if (list->failed || !list->count) return (pattern){0};
  if (list->count == 1) return (pattern){.value = list->items[0].value};
  pattern shortest = {list->items[list->count - 1].end, 0, list->items, list->count};
  size_t wrapped = pattern_wraps(&shortest), runs = list->count - wrapped;
  uint64_t factors = common_divisor(runs, shortest.period);
  for (size_t prime = 2; factors > 1; prime++) {
    for (; factors % prime == 0; factors /= prime) {
      if (!repeats(&shortest, runs, prime)) continue;
      runs /= prime;
      shortest.period /= prime;
    }
  }
  shortest.count = list->count = runs + wrapped;
  list->items[list->count - 1].end = shortest.period;
  return shortest;
}
