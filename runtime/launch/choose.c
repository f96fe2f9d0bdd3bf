#include "runtime/launch/choose.h"

#include "runtime/base/settings.h"
#include "runtime/launch/doubt.h"
#include "runtime/launch/split.h"
#include "runtime/launch/weigh.h"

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

// A multiprocessor that has one block gains nothing from the others' having none.
static double least_share_of_work(const launch_request *r) {
  double blocks = (double)r->grid[0] * r->grid[1] * r->grid[2];
  return 1 / ceil(blocks / devices.multiprocessors);
}

static cudaError_t look_at_whole(void *context, option *out, const char **why_not) {
  survey *s;
  TRY(whole_survey(context, true, &s));
  if (!(*why_not = survey_why_not(s))) *out = option_of(&s->plan);
  return cudaSuccess;
}

// It runs whole as well, and its data is gathered for that and spread again.
static double seconds_to_check(const pending_launch *l, const split *found, doubts d) {
  const plan *p = &found->survey->plan;
  return (d.sums ? 2 : 1) * l->pace->work.believed * cost_of_work(p) * size_of(p->devices) +
         2 * plan_data_bytes(p) / devices.speeds.link_bytes_per_second;
}

static cudaError_t look_at_split(void *context, int width, option *out, const char **why_not) {
  const pending_launch *l = context;
  split found;
  TRY(split_find(l, width, &found));
  if ((*why_not = found.why_not)) return cudaSuccess;
  launch_choice doubted;
  TRY(doubt_split(l, &found, &doubted));
  if ((*why_not = doubted.why_not)) return cudaSuccess;
  *out = option_of(&found.survey->plan);
  if (doubted.manner == CHECKED && l->pace->way == ON_ONE)
    out->preparation += seconds_to_check(l, &found, doubted.doubts);
  out->preparation += split_seconds_to_compile(l->request->kernel, found.survey);
  pace_use_layout(l->pace, &found.layout);
  return cudaSuccess;
}

static cudaError_t choose_split(const pending_launch *l, int width, launch_choice *out) {
  split found;
  TRY(split_find(l, width, &found));
  return split_choose(l, &found, out);
}

// Until its first check is read it runs whole, and its split begins only then.
static bool awaits_first_check(const pending_launch *l) {
  evidence *e = l->pace->way == ON_SEVERAL ? history_evidence(l->request) : NULL;
  if (!e || !e->is_pending || allocations_in_use() > devices.capacity[0]) return false;
  if (evidence_judge(e, e->checked, 0) != AWAITS_A_CHECK) return false;
  l->pace->way_since = l->pace->launches;
  evidence_update(e, false);
  return e->is_pending;
}

static cudaError_t choose_by_pace(const pending_launch *l, launch_choice *out) {
  pace *p = l->pace;
  if (awaits_first_check(l)) return whole_choose(l, AWAITING_A_CHECK, out);
  TRY(weigh(&(alternatives){p, (void *)l, look_at_whole, look_at_split,
                            least_share_of_work(l->request), !l->shape->launches}));
  TRY(p->way == ON_ONE ? whole_choose(l, p->why_not, out) : choose_split(l, p->width, out));
  if (!out->why_not) weigh_note_width(p->width);
  return cudaSuccess;
}

// Only `auto` looks at what launches cost.
static void account_for(pace *p, launch_choice *choice) {
  const plan *chosen = choice->survey ? &choice->survey->plan : NULL;
  if (settings.split != SPLIT_AUTO) return;
  if (chosen)
    toll_take(p ? &p->latest : NULL, chosen);
  else
    toll_take_of_all();
  if (p && choice->manner == AS_PLANNED) choice->timers = pace_timers(p, chosen, true);
}

// MGPU_SPLIT=always gives a hold a moment to end.
static bool is_confined(const kernel *k) {
  if (k->traits.may_wait && holds_could_be_overtaken()) return true;
  if (settings.split == SPLIT_ALWAYS && !k->traits.why_whole && holds_confine()) holds_end_soon();
  return holds_confine();
}

cudaError_t choose_launch(const launch_request *request, pending_launch *l, launch_choice *out) {
  *l = (pending_launch){.request = request};
  if (request->kernel->traits.why_opaque) {
    *out = (launch_choice){.why_not = request->kernel->traits.why_opaque};
    account_for(NULL, out);
    return cudaSuccess;
  }
  *l = (pending_launch){request, history_shape(request), history_pace(request)};
  TRY(allocated(l->shape && l->pace));
  const char *why_not = why_not_at_all(request);
  if (is_confined(request->kernel))
    TRY(whole_confine(l, why_not = why_not ? why_not : BEHIND_A_HOLD, out));
  else if (why_not)
    TRY(whole_choose(l, why_not, out));
  else if (settings.split == SPLIT_AUTO)
    TRY(choose_by_pace(l, out));
  else
    TRY(choose_split(l, devices.count, out));
  account_for(why_not ? NULL : l->pace, out);
  l->shape->launches++;
  l->pace->launches++;
  return cudaSuccess;
}
