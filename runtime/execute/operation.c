// The one chooser: gathers what the policy asks for, and runs what it answers.
#include "runtime/execute/operation.h"

#include "runtime/base/clock.h"
#include "runtime/execute/devices.h"
#include "runtime/policy/choice.h"

#include <math.h>

static cudaError_t compare(operation *o) {
  profile *p = &o->timed->profile;
  proposal whole = {0}, split = {0};
  TRY(o->kind->whole(o, TO_WEIGH, &whole));
  if (whole.why_not) profile_settle(p, whole.why_not);
  timing_collect_step(o->timed);
  if (whole.why_not || !choice_needs_split(p, &whole.price, o->least_share)) return cudaSuccess;
  TRY(o->kind->split(o, p->width, TO_WEIGH, &split));
  split.price.work = fmax(split.price.work, whole.price.work * o->least_share);
  option options[2] = {[ON_ONE] = whole.price, [ON_SEVERAL] = split.price};
  if (split.why_not || !whole.price.fits)
    profile_settle(p, split.why_not);
  else if (choice_needs_links(p, options) && devices_measure_links())
    return compare(o);
  else
    profile_weigh(p, options);
  return cudaSuccess;
}

static cudaError_t weigh(operation *o, const reason **why_not) {
  profile *p = &o->timed->profile;
  o->is_weighed = true;
  if ((*why_not = o->why_not_yet)) return cudaSuccess;
  bool may_not_fit = devices.in_use > devices.capacity[0] / 2 && (o->is_new || p->way == ON_ONE);
  bool is_due = profile_begin(p);
  if (is_due) timing_collect(o->timed);
  if (is_due || may_not_fit) {
    double start = clock_seconds();
    TRY(compare(o));
    profile_rest(p, clock_seconds() - start);
  }
  *why_not = p->way == ON_ONE ? p->why_not : NULL;
  return cudaSuccess;
}

static const reason *why_not_at_all(const operation *o) {
  if (o->timed && devices.count == 1) return WHY(ONE_DEVICE);
  return o->timed && settings.split == SPLIT_NEVER ? WHY(SPLIT_NEVER) : o->why_whole;
}

// MGPU_SPLIT=always gives a hold a moment to end.
static bool is_confined(const operation *o, bool could_split) {
  if (o->holds == HOLD && holds_could_be_overtaken()) return true;
  if (settings.split == SPLIT_ALWAYS && o->timed && could_split && holds_confine())
    holds_end_soon();
  return holds_confine();
}

static cudaError_t choose_whole(operation *o, purpose why, const reason *why_not, proposal *out) {
  *out = (proposal){0};
  TRY(o->kind->whole(o, why, out));
  out->why_not = why_not;
  return cudaSuccess;
}

static cudaError_t choose(operation *o, proposal *out) {
  const reason *why_not = why_not_at_all(o);
  if (is_confined(o, !why_not))
    return choose_whole(o, TO_CONFINE, why_not ? why_not : WHY(HOLD), out);
  if (!why_not && o->timed && settings.split == SPLIT_AUTO) TRY(weigh(o, &why_not));
  if (why_not) return choose_whole(o, TO_RUN, why_not, out);
  TRY(o->kind->split(o, o->is_weighed ? o->timed->profile.width : devices.count, TO_RUN, out));
  if (out->why_not) return choose_whole(o, TO_RUN, out->why_not, out);
  if (o->is_weighed && out->price.width > program_policy.widest)
    program_policy.widest = out->price.width;
  return cudaSuccess;
}

cudaError_t operation_run(operation *o) {
  bool is_counted = o->row && !o->is_sequel, is_timed = is_counted && report_is_wanted();
  double start = is_timed ? clock_seconds() : 0;
  proposal chosen = {0};
  TRY(choose(o, &chosen));
  cudaError_t status = o->kind->run(o, &chosen);
  if (status == DECLINED) {
    TRY(choose_whole(o, TO_RUN, WHY(NO_ROOM), &chosen));
    status = o->kind->run(o, &chosen);
  }
  if (o->timed) o->timed->profile.launches++;
  if (is_timed) report_add_host_time(clock_seconds() - start);
  if (is_counted) report_count(o->row, chosen.why_not, o->file, o->line);
  return status;
}

void operation_account(operation *o, const plan *p, bool is_timed, bool leads) {
  timed_profile *t = o->is_weighed ? o->timed : NULL;
  o->timers = (timers){0};
  if (settings.split != SPLIT_AUTO) return;
  if (p) profile_charge(&program_policy, t ? &t->profile : NULL, p);
  for (allocation *a = p ? NULL : allocation_from(0); a; a = allocation_after(a)) {
    if (a->blame) *a->blame += (double)a->size / devices.speeds.link_bytes_per_second;
    a->blame = NULL;
  }
  if (!t || !is_timed) return;
  if (leads) o->timers.steps = t;
  if (p && leads && profile_times_work(&t->profile, p)) o->timers.work = &t->work;
  if (p && profile_times_moves(&t->profile, p)) o->timers.mirroring = &t->mirroring;
}
