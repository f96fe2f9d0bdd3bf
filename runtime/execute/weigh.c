#include "runtime/execute/weigh.h"

#include "runtime/base/clock.h"
#include "runtime/execute/links.h"
#include "runtime/execute/rehearsal.h"
#include "runtime/execute/start.h"
#include "runtime/policy/choice.h"

#include <math.h>

// A kernel that waits for memory's latency can take this many times its estimate.
enum { SLOWEST_LIKELY = 32 };

// The host gets no further ahead of a first timing that could bring about a change.
enum { LAUNCHES_AHEAD = 3 };

static policy *const all = &program_policy;
static int depth;
static double last_end; // of an operation that computes; what follows is the program's own time

void weigh_begin(void) {
  depth++;
}

static void pass_own_time(void) {
  double now = clock_seconds();
  host_waits waits = queues_take_waits();
  if (last_end > 0) width_pass(all, fmax(0, now - last_end - waits.seconds), waits.any);
  last_end = now;
}

void weigh_end(const operation *o) {
  if (--depth || !o->is_weighed || !o->row) return;
  if (width_conclude(all) && !holds_were_confining()) timing_pass_round(o->stream);
  queues_take_waits();
  last_end = clock_seconds();
}

// How long the host may wait to learn of work that could bring about a change.
static double patience(void) {
  return width_cost_of_starting(all, width_best_way(all)) + 2e-3;
}

// Its timing is asked for ever less often, since asking costs a call.
static void collect(operation *o) {
  profile *p = &o->timed->profile;
  uint64_t ahead = p->launches - p->timed.launch;
  if (!p->timed.is_pending || (has_several(ahead) && p->launches % 16 && ahead != LAUNCHES_AHEAD))
    return;
  bool matters = ahead == LAUNCHES_AHEAD && all->way == ON_ONE && !o->why_whole && !p->refusal &&
                 !profile_has_timed(p, p->timed.estimate) && holds_have_ended() &&
                 width_is_promising(all, SLOWEST_LIKELY * p->timed.estimate);
  timing_collect(o->timed, matters ? patience() : 0);
}

static bool is_due(const operation *o) {
  const habit *h = o->habit;
  if (all->way == ON_ONE && !all->rehearsal.way) return !has_several(h->launches);
  return h->era != all->era || h->is_unsettled || !has_several(h->launches) ||
         h->lessons != o->timed->profile.lessons;
}

// An operation that has settled on splitting, or is too short ever to, is seldom planned for this.
static cudaError_t find_demand(operation *o, const reason **why_whole) {
  habit *h = o->habit;
  profile *p = &o->timed->profile;
  demand *d = &o->demand;
  proposal whole = {0};
  h->launches++;
  if (is_due(o) ||
      (all->way == ON_ONE && profile_seconds(p, false, h->estimate) > SECONDS_TO_SPLIT)) {
    TRY(o->kind->whole(o, TO_DESCRIBE, &whole));
    if (whole.plan || !h->estimate) h->estimate = cost_of_work(whole.plan);
    h->bytes = whole.plan ? fmin(whole.plan->busiest_bytes, (double)devices.in_use) : 0;
  }
  d->work = profile_seconds(p, false, h->estimate);
  d->bytes = h->bytes;
  d->exact = &h->token;
  d->kind = &p->token;
  p->work += d->work;
  if (p->work > 2 * p->tried_at && all->way == ON_ONE) p->refusal = NULL;
  if (!*why_whole && all->way == ON_ONE) *why_whole = whole.why_not;
  if (*why_whole || p->refusal) d->least_share = 1;
  if (d->least_share < 1 && whole.plan && all->way == ON_ONE)
    d->new_bytes = plan_new_bytes(whole.plan);
  return cudaSuccess;
}

static cudaError_t price_both(operation *o, int width, proposal *whole, proposal *split) {
  TRY(o->kind->whole(o, TO_WEIGH, whole));
  split->why_not = whole->why_not;
  if (!split->why_not) TRY(o->kind->split(o, width, TO_WEIGH, split));
  profile *p = &o->timed->profile;
  if (!whole->why_not) o->habit->estimate = whole->price.work;
  if ((p->refusal = split->why_not)) p->tried_at = p->work;
  return cudaSuccess;
}

// A slice shows how long it is, and so corrects what was entered for it.
static cudaError_t try_slice(operation *o, const proposal *split, double estimate) {
  demand *d = &o->demand;
  TRY(o->kind->try_slice(o, split, patience()));
  double seconds = profile_seconds(&o->timed->profile, false, estimate);
  width_revise(all, d, seconds);
  d->work = seconds;
  return cudaSuccess;
}

static double gain_at_once(const profile *p, const option *whole, const option *split) {
  double work = profile_seconds(p, false, whole->work);
  duration on_one = cost_of_option(&devices, whole, work, whole->mirroring);
  duration on_several =
      cost_of_option(&devices, split, cost_of_longest_part(split, work, whole->work),
                     moves_added(split->mirroring, split->exchange));
  return duration_alone(on_one) - duration_alone(on_several);
}

// An operation that may pay for a change by itself is priced whenever its kernel's work has
// doubled.
static cudaError_t offer(operation *o) {
  demand *d = &o->demand;
  if (!o->timed) {
    if (width_is_tempted(all, d, 0)) width_offer(all, d, 0, 0);
    return cudaSuccess;
  }
  profile *p = &o->timed->profile;
  bool may_slice =
      o->kind->try_slice && !p->timed.is_pending && !profile_has_timed(p, o->habit->estimate);
  if (p->work <= 2 * p->tried_at ||
      !width_is_tempted(all, d, may_slice ? SLOWEST_LIKELY * d->work : 0))
    return cudaSuccess;
  proposal whole = {0}, split = {0};
  p->tried_at = p->work;
  TRY(price_both(o, width_of(all, width_best_way(all)), &whole, &split));
  if (split.why_not) return cudaSuccess;
  if (may_slice) TRY(try_slice(o, &split, whole.price.work));
  width_offer(all, d, gain_at_once(p, &whole.price, &split.price), split.price.preparation);
  return cudaSuccess;
}

// A plan needs more than its data, for whole chunks and for merges.
static cudaError_t insist_if_too_large(operation *o) {
  proposal whole = {0};
  bool may_not_fit = o->timed && !o->why_whole && devices.in_use > devices.capacity[0] / 2 &&
                     (all->way == ON_ONE || !o->habit->splits);
  if (may_not_fit) TRY(o->kind->whole(o, TO_WEIGH, &whole));
  bool does_not_fit = may_not_fit && !whole.why_not && !whole.price.fits;
  if (does_not_fit) o->habit->launches = 1; // so that it is weighed again
  if (!does_not_fit && devices.in_use <= devices.capacity[0]) return cudaSuccess;
  devices_admit(devices.count);
  width_insist(all);
  return cudaSuccess;
}

static void change_if_ready(const operation *o) {
  if (all->next_way == all->way) return;
  int width = width_of(all, all->next_way);
  bool can_wait = width_can_wait(all, &o->demand) && holds_have_ended();
  // The driver starts a device slowly while the program keeps its GPU busy.
  if (width_is_overdue(all) && holds_have_ended()) devices_admit(width);
  if (!start_devices(width) && !can_wait) return;
  devices_admit(width);
  width = width_of(all, all->next_way);
  links_state links =
      width > 1 ? links_measure(width, can_wait ? patience() : 0) : LINKS_AS_THOUGHT;
  if (links == LINKS_ARE_SLOWER) width_doubt(all);
  if ((links != LINKS_PENDING || can_wait) && all->next_way != all->way) width_change(all);
}

static void forget_outdated_homes(void) {
  static uint64_t era;
  if (era == all->era) return;
  era = all->era;
  for (allocation *a = allocation_from(0); a; a = allocation_after(a)) bytemap_free(&a->homes);
}

// The program's rule, for what one kernel needs first. Its code compiles meanwhile, unless this is
// its only launch so far.
static bool is_prepared_for(profile *p, double gain, const option *split) {
  if (split->preparation == 0 || (p->forgone += gain) > split->preparation) return true;
  if (p->launches) start_devices(width_of(all, all->way));
  return false;
}

cudaError_t weigh_at(operation *o, int width, const reason **why_not) {
  habit *h = o->habit;
  profile *p = &o->timed->profile;
  if (o->demand.needs_all && width < devices.count) {
    *why_not = WHY(NO_GAIN);
    return cudaSuccess;
  }
  if (h->era != all->era)
    *h = (habit){h->token, all->era, 1, .estimate = h->estimate, .bytes = h->bytes};
  proposal whole = {0}, split = {0};
  if (!is_due(o) && !h->splits) TRY(o->kind->whole(o, TO_DESCRIBE, &whole));
  if (is_due(o) || (whole.plan && moves_much(whole.plan))) {
    TRY(price_both(o, width, &whole, &split));
    double gain = split.why_not ? 0 : choice_gain(all, p, &whole.price, &split.price, h->has_split);
    bool waits = gain > 0 && !all->rehearsal.way && !is_prepared_for(p, gain, &split.price);
    bool wavers = gain < 0 && h->has_split && !h->is_unsettled; // its moves may not recur
    h->is_unsettled = waits || wavers;
    h->splits = split.why_not || wavers || (gain > 0 && !waits);
    h->has_split = h->splits && !split.why_not;
    h->lessons = p->lessons;
  }
  if (!h->splits) *why_not = WHY(NO_GAIN);
  return cudaSuccess;
}

// A program that has launched only tiny kernels for a while is followed only at some of them, since
// following one costs a fifth of its launch.
static bool is_passed_over(operation *o) {
  enum { TINY_IN_A_ROW = 64, FOLLOWED_EVERY = 16 };
  static uint64_t tiny_in_a_row;
  if (!o->timed || all->next_way != ON_ONE || all->way != ON_ONE || all->rehearsal.way)
    return false;
  habit *h = o->habit;
  bool is_tiny =
      h->launches && profile_seconds(&o->timed->profile, false, h->estimate) < SECONDS_TO_SPLIT;
  tiny_in_a_row = is_tiny ? tiny_in_a_row + 1 : 0;
  if (tiny_in_a_row < TINY_IN_A_ROW || o->timed->profile.launches % FOLLOWED_EVERY == 0)
    return false;
  last_end = 0;
  timing_skip_round();
  return true;
}

// A bet that is lost on an estimate leaves the operation to make its own case, by a slice.
static cudaError_t settle_bet(operation *o, const reason *why_not) {
  proposal whole = {0}, split = {.why_not = why_not};
  if (!width_is_promising(all, o->demand.work)) return cudaSuccess;
  if (!why_not) TRY(price_both(o, width_of(all, all->way), &whole, &split));
  width_settle_bet(
      all, split.why_not ? 0 : gain_at_once(&o->timed->profile, &whole.price, &split.price));
  if (split.why_not || all->way != ON_ONE) return cudaSuccess;
  TRY(offer(o));
  change_if_ready(o);
  return cudaSuccess;
}

cudaError_t weigh(operation *o, const reason **why_not, int *width) {
  if (depth > 1 && !o->timed) return cudaSuccess; // the runtime's own copy
  if (is_passed_over(o)) {
    if (!*why_not) *why_not = WHY(NO_GAIN);
    return cudaSuccess;
  }
  if (depth == 1) pass_own_time();
  o->is_weighed = true;
  if (o->timed) {
    collect(o);
    TRY(find_demand(o, why_not));
  }
  width_expect(all, &o->demand);
  if (!*why_not && all->way == ON_ONE) TRY(offer(o));
  width_judge(all);
  TRY(insist_if_too_large(o));
  change_if_ready(o);
  if (all->is_bet && all->way != ON_ONE && o->timed) TRY(settle_bet(o, *why_not));
  if (all->way != ON_ONE) links_measure(width_of(all, all->way), 0);
  forget_outdated_homes();
  if (all->rehearsal.way) TRY(rehearse(o, *why_not));
  if (!o->timed || *why_not) return cudaSuccess;
  *width = width_of(all, all->way);
  if (all->way != ON_ONE) return weigh_at(o, *width, why_not);
  *why_not = o->timed->profile.refusal ? o->timed->profile.refusal : WHY(NO_GAIN);
  return cudaSuccess;
}

void weigh_plan(operation *o, const plan *p, bool may_time) {
  if (!o->is_weighed || !o->timed) return;
  move_cost mirroring = p && all->way != ON_ONE ? cost_of_mirroring(p) : (move_cost){0};
  double estimate = p ? cost_of_work(p) : o->habit->estimate;
  all->mirroring_seconds += mirroring.seconds;
  o->watch = may_time && profile_note_run(&o->timed->profile, all, p, estimate, mirroring)
                 ? &o->timed->work
                 : NULL;
}
