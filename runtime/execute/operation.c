// The path of every operation: find what it may do, ask the policy, and run the answer.
#include "runtime/execute/operation.h"

#include "runtime/base/clock.h"
#include "runtime/execute/weigh.h"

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
  if (!out->why_not || why_not != WHY(NO_GAIN)) out->why_not = why_not;
  return cudaSuccess;
}

static cudaError_t choose(operation *o, proposal *out) {
  const reason *why_not = why_not_at_all(o);
  int width = devices.count;
  if (is_confined(o, !why_not))
    return choose_whole(o, TO_CONFINE, why_not ? why_not : WHY(HOLD), out);
  if (settings.split == SPLIT_AUTO && devices.count > 1)
    TRY(weigh(o, &why_not, &width));
  else if (o->habit)
    o->habit->launches++;
  if (!why_not) why_not = why_not_at_all(o); // devices may have been dropped
  if (why_not) return choose_whole(o, TO_RUN, why_not, out);
  TRY(o->kind->split(o, width, TO_RUN, out));
  if (o->is_weighed && o->timed) o->timed->profile.refusal = out->why_not;
  return out->why_not ? choose_whole(o, TO_RUN, out->why_not, out) : cudaSuccess;
}

static cudaError_t choose_and_run(operation *o, proposal *chosen) {
  TRY(choose(o, chosen));
  cudaError_t status = o->kind->run(o, chosen);
  if (status != DECLINED) return status;
  TRY(choose_whole(o, TO_RUN, WHY(NO_ROOM), chosen));
  return o->kind->run(o, chosen);
}

cudaError_t operation_run(operation *o) {
  bool is_counted = o->row && !o->is_sequel, is_timed = is_counted && report_is_wanted();
  double start = is_timed ? clock_seconds() : 0;
  proposal chosen = {0};
  weigh_begin();
  cudaError_t status = choose_and_run(o, &chosen);
  weigh_end(o);
  if (o->timed) o->timed->profile.launches++;
  if (is_timed) report_add_host_time(clock_seconds() - start);
  if (is_counted && (chosen.plan || chosen.why_not))
    report_count(o->row, chosen.why_not, o->file, o->line);
  return status;
}
