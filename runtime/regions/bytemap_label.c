// Laying many maps over one another in one sweep, where uniting them in turn would take a sweep
// and an allocation for each.
#include "runtime/regions/band.h"

// One map's place in the sweep.
typedef struct {
  const bytemap *map;
  uint64_t label;
  size_t next_band;
  pattern own;          // what it has from the sweep's place...
  uint64_t pattern_end; // ...up to here
  uint64_t run_end;     // up to here it gives each byte `given`
  uint64_t given;
} layer;

typedef struct {
  layer *layers, *end;               // in the order in which they begin
  layer *first_live, *first_waiting; // those before have ended; those after have not begun
  builder result;
} overlay;

static void enter_pattern(layer *each, uint64_t offset) {
  const bytemap *map = each->map;
  each->own = (pattern){0};
  each->pattern_end =
      each->next_band < map->count ? map->bands[each->next_band].range.begin : UINT64_MAX;
  if (each->pattern_end > offset) return;
  each->own = pattern_in_map(map, each->next_band);
  each->pattern_end = map->bands[each->next_band++].range.end;
}

static void enter_run(layer *each, uint64_t offset) {
  uint64_t end = each->pattern_end;
  run here = each->own.period ? pattern_at(&each->own, offset) : (run){{0, end}, each->own.value};
  each->run_end = lesser(here.range.end, end);
  each->given = here.value ? each->label : 0;
}

static uint64_t beginning_of(const layer *each) {
  return each->map->bands[0].range.begin;
}

// Where the next layer begins.
static uint64_t next_beginning(const overlay *job) {
  return job->first_waiting < job->end ? beginning_of(job->first_waiting) : UINT64_MAX;
}

// The labels from `offset` on, while no layer changes them.
static run labels_at(overlay *job, uint64_t offset) {
  while (next_beginning(job) <= offset) job->first_waiting++;
  run all = {{offset, next_beginning(job)}, 0};
  for (layer *each = job->first_live; each < job->first_waiting; each++) {
    if (each->run_end <= offset) {
      if (each->pattern_end <= offset) enter_pattern(each, offset);
      enter_run(each, offset);
      job->first_live += each == job->first_live && each->run_end == UINT64_MAX && !each->given;
    }
    all.value |= each->given;
    all.range.end = lesser(all.range.end, each->run_end);
  }
  return all;
}

// Where the next layer changes its pattern; `offset` if none repeats before that.
static uint64_t end_of_repeats(const overlay *job, uint64_t offset) {
  uint64_t end = next_beginning(job);
  bool repeats = false;
  for (const layer *each = job->first_live; each < job->first_waiting; each++) {
    end = lesser(end, each->pattern_end);
    repeats |= each->own.period != 0;
  }
  return repeats ? end : offset;
}

// The range holds two periods, so one that starts at a multiple of its length.
static void add_periods(overlay *job, byte_range range, uint64_t period) {
  uint64_t origin = range.begin + (period - range.begin % period) % period;
  span_list list;
  span_list_start(&list);
  for (uint64_t at = origin; at < origin + period;) {
    run next = labels_at(job, at);
    at = lesser(next.range.end, origin + period);
    span_list_add(&list, at - origin, next.value);
  }
  pattern all = pattern_of_list(&list);
  job->result.failed |= list.failed;
  builder_add(&job->result, range, &all);
  span_list_free(&list);
}

// Every band that repeats has this period. Zero if none does.
static bool sweep(bytemap *out, overlay *job, uint64_t period) {
  for (uint64_t at = 0; at < UINT64_MAX && !job->result.failed;) {
    run next = labels_at(job, at);
    uint64_t end = period ? end_of_repeats(job, at) : at;
    if (period && (end - at) / 2 >= period) {
      add_periods(job, (byte_range){at, end}, period);
      at = end;
    } else {
      builder_add_run(&job->result, next.range, next.value);
      at = next.range.end;
    }
  }
  if (!builder_finish(&job->result, out)) return false;
  stacks_form(out);
  return true;
}

static uint64_t with_label(uint64_t labels, uint64_t present, uint64_t label) {
  return present ? labels | label : labels;
}

static bool label_in_turn(bytemap *out, const overlay *job) {
  bytemap all = {0};
  for (const layer *each = job->layers; each < job->end; each++)
    if (!bytemap_combine(&all, &all, each->map, with_label, each->label)) {
      bytemap_free(&all);
      return false;
    }
  bytemap_free(out);
  *out = all;
  return true;
}

static void add_layer(overlay *job, const bytemap *map, uint64_t label) {
  layer *place = job->end++;
  for (; place > job->layers && beginning_of(place - 1) > map->bands[0].range.begin; place--)
    *place = place[-1];
  place->map = map;
  place->label = label;
  place->next_band = place->pattern_end = place->run_end = 0;
}

bool bytemap_label(bytemap *out, const bytemap *const *maps, uint64_t which) {
  layer layers[BYTEMAP_MAX_LABELS];
  overlay job;
  job.layers = job.end = job.first_live = job.first_waiting = layers;
  uint64_t period = 0;
  size_t bands = 0;
  bool clash = false;
  for (; which; which &= which - 1) {
    const bytemap *map = maps[__builtin_ctzll(which)];
    if (!map->count) continue;
    add_layer(&job, map, which & -which);
    bands += map->count;
    clash |= !band_shares_period(map, &period);
  }
  if (clash || !bands) return label_in_turn(out, &job);
  builder_start(&job.result, BYTEMAP_MAX_SPANS + 2 * bands);
  return sweep(out, &job, period);
}
