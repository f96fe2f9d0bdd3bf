#include "runtime/launch/weigh.h"

#include "runtime/base/clock.h"
#include "runtime/launch/advice.h"
#include "runtime/memory/links.h"

#include <math.h>

// Kernels that share data must decide alike. None goes narrower than one before it, and when
// splitting one has slowed the program, none with less work than this is split.
static int widest_so_far;
static double least_work_to_split;

// With less work than this, an estimate is not trusted until the program's own speed is known.
static const double surely_worth_splitting = 1e-3;
static const double least_gain = 1.25;
enum { LAUNCHES_TO_WAIT_FOR_A_LAP = 12 };

void weigh_note_width(int width) {
  if (width > widest_so_far) widest_so_far = width;
}

option option_of(const plan *p) {
  int unstarted = has_several(p->devices) ? size_of(p->devices & ~queues_devices()) : 0;
  return (option){.width = size_of(p->devices),
                  .fits = plan_fits(p),
                  .work = cost_of_work(p),
                  .calls = (double)p->parts.count,
                  .mirroring = cost_of_mirroring(p),
                  .merging = cost_of_merging(p),
                  .replicated_bytes = has_several(p->devices) ? plan_replicated_bytes(p) : 0,
                  .preparation = unstarted * devices.speeds.seconds_to_start};
}

// Whether it is plain, without a look at any split, that it is to stay on one device.
static bool stays_whole(const alternatives *a, const option *whole) {
  pace *p = a->pace;
  double work = p->work.believed * whole->work, at_best;
  if (laps_show_a_loss(&p->laps)) least_work_to_split = fmax(least_work_to_split, 2 * work);
  p->width = cost_best_width(work, a->least_share, &at_best);
  bool in_place = whole->mirroring.bytes == 0;

  if (work < least_work_to_split && (in_place || p->laps.seen[false])) return true;
  if (p->way == ON_SEVERAL) return false;
  return cost_of_option(whole, p->work.believed, whole->mirroring) < least_gain * at_best ||
         (in_place && work < surely_worth_splitting && !laps_have_baseline(&p->laps) &&
          p->launches < LAUNCHES_TO_WAIT_FOR_A_LAP);
}

static cudaError_t settle(pace *p, const char *why_not) {
  p->why_not = why_not;
  pace_settle(p, why_not ? ON_ONE : ON_SEVERAL);
  return cudaSuccess;
}

// That starts a device, so it waits until a split would pay if the links were as fast as can be.
static bool are_links_worth_measuring(const pace *p, const option options[2]) {
  option hoped[2] = {options[ON_ONE], options[ON_SEVERAL]};
  hoped[ON_SEVERAL].mirroring = hoped[ON_SEVERAL].exchange = (move_cost){0};
  return !devices.speeds.measured && p->way == ON_ONE && pace_would_change(p, hoped);
}

static cudaError_t compare(const alternatives *a) {
  pace *p = a->pace;
  option options[2], *whole = &options[ON_ONE], *split = &options[ON_SEVERAL];
  const char *why_not;
  TRY(a->whole(a->context, whole, &why_not));
  if (why_not) return settle(p, why_not);
  if (whole->fits && stays_whole(a, whole)) return settle(p, WOULD_NOT_PAY);

  if (!whole->fits) p->width = devices.count;
  if (p->width < widest_so_far) p->width = widest_so_far;
  TRY(a->split(a->context, p->width, split, &why_not));
  if (why_not || !whole->fits) return settle(p, why_not);
  split->work = fmax(split->work, whole->work * a->least_share);
  p->why_not = WOULD_NOT_PAY;

  if (are_links_worth_measuring(p, options) && links_measure()) return compare(a);
  pace_weigh(p, options);
  return cudaSuccess;
}

cudaError_t weigh(const alternatives *a) {
  bool may_not_fit =
      allocations_in_use() > devices.capacity[0] / 2 && (a->is_new || a->pace->way == ON_ONE);
  if (!pace_begin(a->pace) && !may_not_fit) return cudaSuccess;
  double start = clock_seconds();
  TRY(compare(a));
  pace_rest(a->pace, clock_seconds() - start);
  return cudaSuccess;
}
