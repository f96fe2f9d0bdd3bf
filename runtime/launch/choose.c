#include "runtime/launch/choose.h"

#include "runtime/base/clock.h"
#include "runtime/base/settings.h"
#include "runtime/launch/advice.h"
#include "runtime/launch/run.h"
#include "runtime/launch/split.h"
#include "runtime/memory/links.h"

#include <math.h>

// The reasons that need no look at the arguments.
static const char *why_not_at_all(const launch_request *r) {
  const kernel *k = r->kernel;
  if (devices.count == 1) return "there is only one device";
  if (settings.split == SPLIT_NEVER) return "MGPU_SPLIT is never";
  if (k->traits.why_whole) return k->traits.why_whole;
  if (k->why_first) return k->why_first;
  if (r->cooperative) return "it is launched cooperatively";
  if (r->attribute_count) return "it is launched with attributes";
  return r->grid[0] == 1 && r->grid[1] == 1 && r->grid[2] == 1 ? "it has only one block" : NULL;
}

static option option_for(const pending_launch *l, const survey *s) {
  const plan *p = &s->plan;
  return (option){p, cost_of_work(p), cost_of_mirroring(p),
                  has_several(p->devices) ? split_preparation(l->request->kernel, s) : 0};
}

// Kernels that share data must decide alike. None goes narrower than one before it, and when
// splitting one has slowed the program, none with less work than this is split.
static int widest_so_far;
static double least_work_to_split;

// With less work than this, an estimate is not trusted until the program's own speed is known.
static const double surely_worth_splitting = 1e-3;
static const double least_gain = 1.25;
enum { LAUNCHES_TO_WAIT_FOR_A_LAP = 12 };

// A multiprocessor that has one block gains nothing from the others' having none.
static double least_share_of_work(const launch_request *r) {
  double blocks = (double)r->grid[0] * r->grid[1] * r->grid[2];
  return 1 / ceil(blocks / devices.multiprocessors);
}

// Whether it is plain, without a look at any layout, that the launch is to stay on one device.
static bool stays_whole(const pending_launch *l, const option *whole) {
  pace *p = l->pace;
  double work = p->slowness * whole->work, at_best;
  if (laps_show_a_loss(&p->laps)) least_work_to_split = fmax(least_work_to_split, 2 * work);
  p->width = cost_best_width(work, least_share_of_work(l->request), &at_best);
  double here = cost_of_launch(whole->plan, work, whole->mirroring);
  bool in_place = whole->mirroring.bytes == 0;

  if (work < least_work_to_split && (in_place || p->laps.seen[false])) return true;
  if (p->way == ON_SEVERAL) return false;
  return here < least_gain * at_best ||
         (in_place && work < surely_worth_splitting && !laps_have_baseline(&p->laps) &&
          p->launches < LAUNCHES_TO_WAIT_FOR_A_LAP);
}

static cudaError_t weigh(const pending_launch *l);

static cudaError_t compare_ways(const pending_launch *l, const survey *whole, bool must_split) {
  option options[2] = {[ON_ONE] = option_for(l, whole)};
  if (!must_split && stays_whole(l, &options[ON_ONE])) {
    pace_settle(l->pace, ON_ONE);
    return cudaSuccess;
  }
  if (must_split) l->pace->width = devices.count;
  l->pace->width = l->pace->width > widest_so_far ? l->pace->width : widest_so_far;
  split found;
  TRY(split_find(l, l->pace->width, &found));
  if (!found.survey || must_split) {
    l->pace->why_not = found.why_not;
    pace_settle(l->pace, found.survey ? ON_SEVERAL : ON_ONE);
    return cudaSuccess;
  }
  options[ON_SEVERAL] = option_for(l, found.survey);
  options[ON_SEVERAL].work =
      fmax(options[ON_SEVERAL].work, options[ON_ONE].work * least_share_of_work(l->request));
  pace_use_layout(l->pace, &found.layout);
  // The links are measured only once they seem worth using, since that starts a device.
  pace trial = *l->pace;
  pace_weigh(&trial, options);
  if (trial.way == ON_SEVERAL && links_measure()) return weigh(l);
  *l->pace = trial;
  return cudaSuccess;
}

static cudaError_t weigh(const pending_launch *l) {
  survey *whole;
  TRY(whole_survey(l, true, &whole));
  l->pace->why_not = survey_why_not(whole);
  if (l->pace->why_not) {
    pace_settle(l->pace, ON_ONE);
    return cudaSuccess;
  }
  l->pace->why_not = WOULD_NOT_PAY;
  return compare_ways(l, whole, !plan_fits(&whole->plan));
}

static cudaError_t choose_by_pace(const pending_launch *l, launch_choice *out) {
  pace *p = l->pace;
  bool may_not_fit =
      allocations_in_use() > devices.capacity[0] / 2 && (!l->shape->launches || p->way == ON_ONE);
  pace_read_stopwatch(p);
  if (pace_is_due(p) || may_not_fit) {
    double start = clock_seconds();
    TRY(weigh(l));
    pace_rest(p, clock_seconds() - start,
              devices.speeds.seconds_per_call + p->slowness * p->timed_estimate);
  }
  split found;
  if (p->way == ON_ONE) {
    TRY(whole_choose(l, p->why_not, out));
  } else {
    TRY(split_find(l, p->width, &found));
    TRY(split_choose(l, &found, out));
    if (!out->why_not && p->width > widest_so_far) widest_so_far = p->width;
  }
  out->laps = &p->laps;
  if (out->survey) out->stopwatch = pace_stopwatch(p, &out->survey->plan);
  return cudaSuccess;
}

cudaError_t choose_launch(const launch_request *request, launch_choice *out) {
  if (request->kernel->traits.why_opaque) {
    *out = whole_opaque(request->kernel->traits.why_opaque);
    return cudaSuccess;
  }
  pending_launch l = {request, history_shape(request), history_pace(request)};
  TRY(allocated(l.shape && l.pace));
  const char *why_not = why_not_at_all(request);
  split found;
  if (why_not) {
    TRY(whole_choose(&l, why_not, out));
  } else if (settings.split == SPLIT_AUTO) {
    TRY(choose_by_pace(&l, out));
  } else {
    TRY(split_find(&l, devices.count, &found));
    TRY(split_choose(&l, &found, out));
  }
  l.shape->launches++;
  l.pace->launches++;
  return cudaSuccess;
}
