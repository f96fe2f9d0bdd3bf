// Combining two bytemaps: one sweep over the ranges in which neither changes its pattern.
#include "runtime/regions/band.h"

// A period that holds this many of another is taken for a plane of rows.
enum { ROWS_OF_A_PLANE = 16 };

// Clashing periods can visit many runs and still leave few, so the visits are limited too.
enum { MAX_CLASH_RUNS = 16 * BYTEMAP_MAX_SPANS };

typedef struct {
  bytemap_rule *rule;
  uint64_t operand;
  uint64_t clash_runs;
  bool is_plane; // so its result may hold no stack
  builder result;
} combination;

// One step of a walk along two patterns: the run from `begin`, cut off at `end`.
static run combined_at(const combination *job, const pattern *a, const pattern *b, uint64_t begin,
                       uint64_t end) {
  run from_a = pattern_at(a, begin), from_b = pattern_at(b, begin);
  return (run){{begin, lesser(end, lesser(from_a.range.end, from_b.range.end))},
               job->rule(from_a.value, from_b.value, job->operand)};
}

static void add_run_by_run(combination *job, byte_range range, const pattern *a, const pattern *b) {
  while (range.begin < range.end && !job->result.failed) {
    run next = combined_at(job, a, b, range.begin, range.end);
    builder_add_run(&job->result, next.range, next.value);
    range.begin = next.range.end;
  }
}

// Both patterns repeat after `period` bytes.
static void add_with_period(combination *job, byte_range range, const pattern *a, const pattern *b,
                            uint64_t period) {
  if (range_length(range) / 2 < period) {
    add_run_by_run(job, range, a, b);
    return;
  }
  span_list list;
  span_list_start(&list);
  for (uint64_t at = 0; at < period;) {
    run next = combined_at(job, a, b, at, period);
    span_list_add(&list, next.range.end, next.value);
    at = next.range.end;
  }
  pattern both = pattern_of_list(&list);
  job->result.failed |= list.failed;
  builder_add(&job->result, range, &both);
  span_list_free(&list);
}

static double runs_in(const pattern *repeating, double bytes) {
  return bytes / (double)repeating->period * pattern_runs(repeating);
}

// Takes the pattern with fewer runs apart, and keeps the other's period within each of its runs.
static void add_by_coarser_runs(combination *job, byte_range range, const pattern *a,
                                const pattern *b) {
  bool a_is_coarser = runs_in(a, 1) < runs_in(b, 1);
  while (range.begin < range.end && !job->result.failed) {
    run next = pattern_at(a_is_coarser ? a : b, range.begin);
    byte_range piece = {range.begin, lesser(next.range.end, range.end)};
    pattern plain = {.value = next.value};
    if (a_is_coarser)
      add_with_period(job, piece, &plain, b, b->period);
    else
      add_with_period(job, piece, a, &plain, a->period);
    range.begin = piece.end;
  }
}

static void add_clashing(combination *job, byte_range range, const pattern *a, const pattern *b) {
  double length = (double)range_length(range);
  const pattern *coarser = runs_in(a, 1) < runs_in(b, 1) ? a : b, *finer = coarser == a ? b : a;
  double all_runs = runs_in(a, length) + runs_in(b, length);
  double cost = (runs_in(coarser, length) + 1) * pattern_runs(finer);
  if (cost > all_runs) cost = all_runs;

  uint64_t common;
  bool use_common = !__builtin_mul_overflow(a->period / common_divisor(a->period, b->period),
                                            b->period, &common) &&
                    common <= range_length(range) / 2 && all_runs * (double)common / length <= cost;
  if (use_common) cost = all_runs * (double)common / length;

  job->result.failed |= cost > (double)(MAX_CLASH_RUNS - job->clash_runs);
  if (job->result.failed) return;
  job->clash_runs += (uint64_t)cost;
  if (use_common)
    add_with_period(job, range, a, b, common);
  else
    add_by_coarser_runs(job, range, a, b);
}

// One operand's place in the sweep.
typedef struct {
  const band *next, *end;
} sweep;

static const band ABSENT;

static sweep sweep_from(const bytemap *map, uint64_t offset) {
  if (!map->count) return (sweep){NULL, NULL};
  return (sweep){map->bands + band_after(map, offset), map->bands + map->count};
}

// The band at `begin`. It lowers `end` to where that band ends.
static inline const band *sweep_to(sweep *side, uint64_t begin, uint64_t *end) {
  if (side->next != side->end && side->next->range.end <= begin) side->next++;
  if (side->next == side->end) return &ABSENT;
  bool inside = side->next->range.begin <= begin;
  *end = lesser(*end, inside ? side->next->range.end : side->next->range.begin);
  return inside ? side->next : &ABSENT;
}

static pattern pattern_in_sweep(const sweep *side, const band *item) {
  return item == &ABSENT ? (pattern){0} : pattern_of_band(item, (const span *)side->end);
}

static void add_maps(combination *job, const bytemap *a, const bytemap *b, byte_range within);

static void add_unstacked(combination *job, byte_range range, const pattern *a, const pattern *b) {
  bytemap flat[2] = {{0}, {0}};
  for (int side = 0; side < 2; side++) {
    builder map;
    builder_start(&map, SIZE_MAX);
    builder_add_unstacked(&map, range, side ? b : a);
    job->result.failed |= !builder_finish(&map, &flat[side]);
  }
  add_maps(job, &flat[0], &flat[1], range);
  bytemap_free(&flat[0]);
  bytemap_free(&flat[1]);
}

// One plane stands for all the whole ones.
static void add_by_planes(combination *job, byte_range range, const pattern *a, const pattern *b) {
  uint64_t period = greater(a->period, b->period);
  byte_range planes = whole_periods(range, period);
  add_unstacked(job, (byte_range){range.begin, planes.begin}, a, b);
  if (planes.begin < planes.end) {
    combination one = {job->rule, job->operand, job->clash_runs, .is_plane = true};
    bytemap plane = {0};
    builder_start(&one.result, job->result.limit);
    add_unstacked(&one, (byte_range){0, period}, a, b);
    job->result.failed |= !builder_finish(&one.result, &plane);
    job->clash_runs = one.clash_runs;
    builder_add_planes(&job->result, planes, period, &plane);
    bytemap_free(&plane);
  }
  add_unstacked(job, (byte_range){planes.end, range.end}, a, b);
}

static bool go_by_planes(const combination *job, byte_range range, const pattern *longer,
                         const pattern *shorter) {
  if (is_stack(shorter)) return shorter->period == longer->period;
  if (shorter->period && longer->period % shorter->period) return false;
  return is_stack(longer) || (!job->is_plane && shorter->period &&
                              longer->period / shorter->period >= ROWS_OF_A_PLANE &&
                              range_length(range) / 3 >= longer->period);
}

static void add_repeating(combination *job, byte_range range, pattern a, pattern b) {
  if (a.period > b.period ? go_by_planes(job, range, &a, &b) : go_by_planes(job, range, &b, &a))
    add_by_planes(job, range, &a, &b);
  else if (a.period && b.period && a.period != b.period)
    add_clashing(job, range, &a, &b);
  else
    add_with_period(job, range, &a, &b, greater(a.period, b.period));
}

static void add_maps(combination *job, const bytemap *a, const bytemap *b, byte_range within) {
  sweep in_a = sweep_from(a, within.begin), in_b = sweep_from(b, within.begin);
  for (uint64_t begin = within.begin, end; begin < within.end && !job->result.failed; begin = end) {
    end = within.end;
    const band *from_a = sweep_to(&in_a, begin, &end), *from_b = sweep_to(&in_b, begin, &end);
    if (from_a->period || from_b->period)
      add_repeating(job, (byte_range){begin, end}, pattern_in_sweep(&in_a, from_a),
                    pattern_in_sweep(&in_b, from_b));
    else
      builder_add_run(&job->result, (byte_range){begin, end},
                      job->rule(from_a->value, from_b->value, job->operand));
  }
}

static bool combine_within(bytemap *out, const bytemap *a, const bytemap *b, byte_range within,
                           bytemap_rule *rule, uint64_t operand, size_t limit) {
  combination job;
  job.rule = rule;
  job.operand = operand;
  job.clash_runs = 0;
  job.is_plane = false;
  builder_start(&job.result, limit);
  add_maps(&job, a, b, within);
  if (!builder_finish(&job.result, out)) return false;
  stacks_form(out);
  return true;
}

// Plain maps of any size combine: only growth beyond the operands counts against the limit.
static size_t limit_for(const bytemap *a, const bytemap *b) {
  return BYTEMAP_MAX_SPANS + 2 * (a->count + b->count);
}

// With one period, each stretch between two edges of bands gives less than two periods of runs.
bool bytemap_surely_combine(const bytemap *a, const bytemap *b) {
  uint64_t period = 0;
  size_t stretches = 2 * (a->count + b->count), spans = band_span_total(a) + band_span_total(b);
  return band_shares_period(a, &period) && band_shares_period(b, &period) &&
         2 * stretches * spans < BYTEMAP_MAX_SPANS;
}

static const byte_range EVERYWHERE = {0, UINT64_MAX};

bool bytemap_combine(bytemap *out, const bytemap *a, const bytemap *b, bytemap_rule *rule,
                     uint64_t operand) {
  return combine_within(out, a, b, EVERYWHERE, rule, operand, limit_for(a, b));
}

static uint64_t replaced_where_present(uint64_t a, uint64_t b, uint64_t replacement) {
  return b ? replacement : a;
}

static uint64_t kept_where_present(uint64_t a, uint64_t b, uint64_t otherwise) {
  return b ? a : otherwise;
}

static uint64_t either(uint64_t a, uint64_t b, uint64_t unused) {
  (void)unused;
  return a | b;
}

bool bytemap_set(bytemap *map, byte_range range, uint64_t value) {
  if (range.begin >= range.end) return true;
  band only = {.range = range, .value = 1};
  return combine_within(map, map, &(bytemap){&only, 1}, EVERYWHERE, replaced_where_present, value,
                        SIZE_MAX);
}

bool bytemap_unite(bytemap *out, const bytemap *a, const bytemap *b) {
  if (!a->count || !b->count) return bytemap_copy(out, a->count ? a : b);
  return bytemap_combine(out, a, b, either, 0);
}

bool bytemap_intersect(bytemap *out, const bytemap *a, const bytemap *b) {
  byte_range of_a = bytemap_hull(a), of_b = bytemap_hull(b);
  byte_range shared = {greater(of_a.begin, of_b.begin), lesser(of_a.end, of_b.end)};
  return combine_within(out, a, b, shared, kept_where_present, 0, limit_for(a, b));
}

bool bytemap_subtract(bytemap *out, const bytemap *a, const bytemap *b) {
  return combine_within(out, a, b, bytemap_hull(a), replaced_where_present, 0, limit_for(a, b));
}
