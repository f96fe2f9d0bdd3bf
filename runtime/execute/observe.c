// Replaces a plan whose footprints are loose by a scouted one, when that is likely to pay.
#include "runtime/execute/launch_op.h"
#include "runtime/execute/record.h"
#include "runtime/execute/scout.h"
#include "runtime/execute/start.h"
#include "runtime/policy/scouting.h"

#include <math.h>

static policy *const all = &program_policy;

// The model's devices hold no data, and a record is for them.
bool observe_is_possible(const launch_op *l, const launch_plan *s) {
  return s->is_loose && !s->was_scouted && devices.count > 1 && settings.split != SPLIT_NEVER &&
         !l->request->kernel->traits.may_wait && !l->request->cooperative &&
         !l->request->attribute_count && !backend->time_of && !record_is_open();
}

static double shared_bytes(const plan *p) {
  return plan_replicated_bytes(p) + cost_of_merging(p).bytes;
}

static bool is_better(const launch_plan *scouted, const launch_plan *loose) {
  if (!scouted->plan.is_scouted || launch_plan_why_not(scouted)) return false;
  if (launch_plan_why_not(loose)) return true;
  const plan *old = &loose->plan, *found = &scouted->plan;
  double saved =
      plan_data_bytes(old) + shared_bytes(old) - plan_data_bytes(found) - shared_bytes(found);
  return saved > (has_several(old->devices) ? shared_bytes(old) : plan_data_bytes(old)) / 4;
}

// The scout compiles in the background, unless the program loses more meanwhile than by waiting.
// Until it has been loaded, the clock would misjudge a split.
static bool is_ready(kernel *k, uint32_t threads, scouting_urgency urgency) {
  if (!holds_have_ended() || !kernel_renew_scout(k)) return false;
  const char *text = kernel_text_to_load(k, SCOUTING);
  if (urgency == DUE_ONCE_COMPILED && text && !start_wants_code(text)) {
    start_devices(width_of(all, all->way));
    if (!scouting_only_informs(all)) timing_skip_round();
    return false;
  }
  if (kernel_try_form(k, SCOUTING, threads)) return false;
  if (scouting_only_informs(all)) return true;
  if (text) timing_skip_round();
  return kernel_runs_on(k, SCOUTING, threads,
                        set_below((int)greater(1, (uint64_t)devices.admitted)));
}

cudaError_t observe(launch_op *l, const layout *cut, move_cost at_stake, purpose why,
                    launch_plan *s) {
  const launch_request *r = l->request;
  profile *p = profile_of(l);
  const kernel_code *code = r->kernel->code[SCOUTING];
  bool on_first = scouting_only_informs(all);
  double work =
      fmax(l->operation.demand.work / (cut && !on_first ? cut->width : 1), cost_of_work(&s->plan));
  scouting_urgency urgency = scouting_urgency_of(
      all, &p->scouting,
      (scouting_case){at_stake, work, why == TO_RUN, code && code->functions[0]});
  if (urgency == NOT_DUE) return cudaSuccess;
  if (!cut) analysis_want_sites(r->kernel->analysis, NULL);
  if (!is_ready(r->kernel, launch_block_threads(r), urgency)) return cudaSuccess;
  part parts[MAX_PARTS] = {part_whole(r)};
  if (!cut && !s->why_opaque) parts->device = lowest_of(s->plan.devices);
  launch_plan scouted;
  double most_shared = settings.split == SPLIT_AUTO ? at_stake.bytes / 2 : INFINITY;
  TRY(scout_plan(r, parts, cut ? layout_parts(cut, r->grid, parts) : 1, on_first, most_shared,
                 &scouted));
  bool replaces = is_better(&scouted, s);
  scouting_conclude(all, &p->scouting, work, replaces);
  launch_plan_free(replaces ? s : &scouted);
  if (replaces) *s = scouted;
  s->was_scouted = true;
  return cudaSuccess;
}
