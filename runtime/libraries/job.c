#include "runtime/libraries/job.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/launch/run.h"
#include "runtime/launch/whole.h"
#include "runtime/memory/audit.h"
#include "runtime/memory/links.h"

#include <math.h>

// The host's time for a library call, in launches.
enum { LAUNCHES_IN_A_CALL = 2 };

static const char would_not_pay[] = "splitting it would not pay";

typedef struct {
  job *job;
  stage stage;
  stopwatch *stopwatch;
} stage_run;

static cudaError_t run_part(void *context, const part *p, queue *q) {
  const stage_run *r = context;
  job *j = r->job;
  const step *s = r->stage.step;
  if (j->call->status) return cudaSuccess;
  job_part own = {.step = s, .share = step_share(s, r->stage.axis, p->device), .queue = q};
  memcpy(own.words, j->call->words, sizeof own.words);
  for (const operand *o = s->operands; o < s->operands + s->operand_count; o++)
    TRY(operand_address(o, own.share, p->device, &own.words[o->argument]));
  stopwatch_start(r->stopwatch, q);
  TRY(library_enter(q, &own.stream));
  TRY(j->run(j, &own));
  stopwatch_stop(r->stopwatch, q);
  if (j->call->status && j->parts_run)
    notice("a part of %s failed with status %d", j->call->function->name, j->call->status);
  j->parts_run++;
  return cudaSuccess;
}

static work work_for(stage_run *r) {
  r->job->parts_run = 0;
  return (work){.name = r->job->call->function->name,
                .visible = r->job->visible,
                .context = r,
                .run = run_part,
                .row = r->job->call->function->row};
}

// What a part overwrites is current on its device, though nothing was brought.
static void audit_results(const plan *p) {
  bytemap overwritten = {0};
  LIST_EACH (use, p->uses) {
    if (!bytemap_subtract(&overwritten, &use->owners, &use->wanted)) continue;
    for (bytemap_cursor at = {.map = &overwritten}; bytemap_next(&at);)
      audit_arrival(use->allocation, lowest_of(at.value), at.rect);
  }
  bytemap_free(&overwritten);
}

static cudaError_t run_stage(job *j, stream *s, stage which, plan *p, bool timed) {
  pace *own = j->habit ? j->habit->pace : NULL;
  stage_run r = {j, which, NULL};
  // The first call of a way includes the loading of the library's kernels.
  if (timed && own && settings.split == SPLIT_AUTO && own->launches > own->way_since)
    r.stopwatch = pace_stopwatch(own, p);
  work w = work_for(&r);
  pace_pass_blame(own, p);
  TRY(run_plan(s, p, &w));
  if (devices.strict) audit_results(p);
  return cudaSuccess;
}

static cudaError_t count(const job *j, const char *why_not) {
  report_row *row = library_row(j->call->function);
  if (row) report_count(row, why_not, NULL, 0);
  return allocated(row);
}

// False if the call may touch anything.
static bool add_allocations(const library_call *call, uint32_t arguments, step *s, bool *visible) {
  for (int i = 0; i < call->function->parameter_count; i++) {
    parameter_kind kind = call->function->parameters[i].kind;
    if (!(arguments >> i & 1) || kind == VALUE || !call->words[i]) continue;
    if (kind == ADDRESSES || s->operand_count == MAX_OPERANDS) return false;
    if (allocation_at((uint64_t)call->words[i]))
      s->operands[s->operand_count++] =
          (operand){.argument = i,
                    .address = (uint64_t)call->words[i],
                    .access = ANYWHERE | READS | (kind == OUTPUT ? WRITES : 0)};
    else
      *visible = true;
  }
  return true;
}

cudaError_t job_gather(job *j, stream *s, uint32_t arguments, const char *why_not) {
  step all = {0};
  stage_run r = {j, {&all, NO_AXIS}, NULL};
  plan *p;
  TRY(count(j, why_not));
  if (add_allocations(j->call, arguments, &all, &j->visible)) {
    steps_tidy();
    TRY(step_plan(&all, NO_AXIS, &p));
    return run_stage(j, s, r.stage, p, false);
  }
  all = (step){0};
  whole_opaque(why_not); // for the blame
  work w = work_for(&r);
  return run_opaque(s, &(part){.device = 0}, &w);
}

static bool has_host_operands(const plan *p) {
  LIST_EACH (use, p->uses) {
    if (use->allocation->kind == ON_HOST) return true;
  }
  return false;
}

// Devices that share a bus, a GPU's or the host's, take turns on it.
static move_cost cost_of_exchange(double bytes, double width) {
  double moved = bytes * (width - 1) / width;
  double at_once = !settings.peer ? 1 : devices.share_variables ? 2 : width;
  return (move_cost){moved, moved / at_once / devices.speeds.link_bytes_per_second,
                     width * (width - 1) * devices.speeds.calls_per_copy};
}

typedef struct {
  const char *why_not;
  int method;
  option option;
  double score;
} candidate;

// Merges recur at every call. Mirroring may not, and nor may the copying of what several devices
// read, so each of those counts for a quarter.
static double score(const job *j, const option *o) {
  const plan *p = o->plan;
  double width = size_of(p->devices), replicated = plan_replicated_bytes(p) / 4;
  move_cost moves = {o->mirroring.bytes / 4, o->mirroring.seconds / 4, o->mirroring.calls / 4};
  moves = moves_added(moves, cost_of_merging(p));
  if (settings.split != SPLIT_AUTO)
    return (moves.bytes + replicated + 64 * moves.calls + 1) * pow(library_devices() / width, 3) +
           (plan_fits(p) ? 0 : 1e18);
  moves.seconds += replicated / width / devices.speeds.link_bytes_per_second;
  return cost_of_launch(p, j->habit->pace->slowness * o->work, moves) + (plan_fits(p) ? 0 : 1e6);
}

static cudaError_t appraise(const job *j, int index, candidate *out) {
  const method *m = &j->methods[index];
  *out = (candidate){.method = index, .score = INFINITY};
  option *o = &out->option;
  for (const stage *at = m->stages; at < m->stages + MAX_STAGES && at->step; at++) {
    plan *p;
    if (at->axis != NO_AXIS && step_width(at->step, at->axis) < 2) return cudaSuccess;
    TRY(step_plan(at->step, at->axis, &p));
    if ((out->why_not = p->refusal)) return cudaSuccess;
    if (!o->plan) *o = (option){.plan = p, .mirroring = cost_of_mirroring(p)};
    o->work += cost_of_work(p);
    o->mirroring.calls += (LAUNCHES_IN_A_CALL - 1) * (double)p->parts.count;
  }
  if (!o->plan) return cudaSuccess;
  if (m->exchanged_bytes > 0)
    o->mirroring =
        moves_added(o->mirroring, cost_of_exchange(m->exchanged_bytes, size_of(o->plan->devices)));
  out->score = score(j, o);
  return cudaSuccess;
}

// The method of the last call comes first, and stays if its data is in place or nothing is better.
static cudaError_t find_split(const job *j, candidate *best) {
  *best = (candidate){.why_not = "it is too small to divide", .score = INFINITY};
  if (j->why_indivisible) best->why_not = j->why_indivisible;
  for (int tried = 0; tried < j->method_count; tried++) {
    candidate next;
    TRY(appraise(j, (j->habit->method + tried) % j->method_count, &next));
    if (next.score * 1.02 < best->score) *best = next;
    if (next.why_not && best->why_not) best->why_not = next.why_not;
    if (!tried && !best->why_not && j->habit->pace->way == ON_SEVERAL &&
        best->option.mirroring.bytes == 0)
      break;
  }
  return cudaSuccess;
}

static cudaError_t place_whole(const job *j, plan **out) {
  TRY(step_plan(j->whole, NO_AXIS, out));
  if (devices.count == 1 || plan_is_in_place(*out)) return cudaSuccess;
  int best = has_host_operands(*out) ? 0 : plan_best_device(*out);
  if (plan_move(*out, best < library_devices() ? best : 0)) return cudaSuccess;
  steps_close();
  return cudaErrorMemoryAllocation;
}

static cudaError_t weigh(const job *j, pace *own) {
  plan *whole;
  candidate found;
  TRY(place_whole(j, &whole));
  option options[2] = {{whole, cost_of_work(whole), cost_of_mirroring(whole), 0}};
  double on_one = cost_of_launch(whole, own->slowness * options[0].work, options[0].mirroring);
  double to_issue = library_devices() * LAUNCHES_IN_A_CALL * devices.speeds.seconds_per_call;
  own->why_not =
      has_host_operands(whole) ? "its operands are in managed or mapped memory" : would_not_pay;
  if (own->why_not != would_not_pay || (plan_fits(whole) && on_one < to_issue)) {
    pace_settle(own, ON_ONE);
    return cudaSuccess;
  }
  TRY(find_split(j, &found));
  if (!found.option.plan || !plan_fits(whole)) {
    own->why_not = found.why_not;
    pace_settle(own, found.why_not ? ON_ONE : ON_SEVERAL);
    return cudaSuccess;
  }
  options[ON_SEVERAL] = found.option;
  options[ON_SEVERAL].preparation =
      j->preparation +
      size_of(found.option.plan->devices & ~queues_devices()) * devices.speeds.seconds_to_start;
  pace before = *own;
  pace_weigh(own, options);
  // The links are measured only once they seem worth using, since that starts a device.
  if (own->way == ON_ONE || !links_measure()) return cudaSuccess;
  *own = before;
  steps_tidy();
  return weigh(j, own);
}

// Once other work leaves the data spread, what was learnt while it ran whole no longer holds.
static cudaError_t follow_the_data(const job *j, pace *own) {
  plan *whole;
  candidate found;
  TRY(place_whole(j, &whole));
  move_cost gathering = plan_is_in_place(whole) ? (move_cost){0} : cost_of_mirroring(whole);
  if (gathering.bytes == 0 || has_host_operands(whole)) return cudaSuccess;
  TRY(find_split(j, &found));
  const option *o = &found.option;
  if (!o->plan || cost_of_mirroring(o->plan).bytes > gathering.bytes / 8) return cudaSuccess;
  double work = own->slowness * cost_of_work(whole);
  double split = cost_of_launch(o->plan, own->slowness * o->work,
                                moves_added(o->mirroring, cost_of_merging(o->plan)));
  // If it is slower even than running whole with its data in place, the other work should give way.
  if (split > cost_of_launch(whole, work, (move_cost){0})) return cudaSuccess;
  double gain = cost_of_launch(whole, work, gathering) - split;
  j->habit->missed = fmax(0, j->habit->missed + gain);
  if (j->habit->missed <= j->preparation) return cudaSuccess;
  j->habit->missed = own->blame_per_launch = 0;
  own->recurring[ON_SEVERAL] = o->mirroring;
  pace_settle(own, ON_SEVERAL);
  return cudaSuccess;
}

static cudaError_t choose(const job *j, candidate *out) {
  pace *own = j->habit->pace;
  *out = (candidate){0};
  if (library_devices() == 1) out->why_not = "there is only one device";
  if (settings.split == SPLIT_NEVER) out->why_not = "MGPU_SPLIT is never";
  if (!out->why_not && settings.split == SPLIT_AUTO) {
    pace_read_stopwatch(own);
    if (pace_is_due(own) || allocations_in_use() > devices.capacity[0] / 2) TRY(weigh(j, own));
    if (own->way == ON_ONE) TRY(follow_the_data(j, own));
    if (own->way == ON_ONE) out->why_not = own->why_not;
  }
  return out->why_not ? cudaSuccess : find_split(j, out);
}

static cudaError_t run_chosen(job *j, stream *s, const candidate *chosen) {
  plan *p;
  if (chosen->why_not) {
    TRY(place_whole(j, &p));
    TRY(p->refusal ? cudaErrorMemoryAllocation : cudaSuccess);
    return run_stage(j, s, (stage){j->whole, NO_AXIS}, p, true);
  }
  const stage *stages = j->methods[j->habit->method = chosen->method].stages;
  for (int i = 0; i < MAX_STAGES && stages[i].step; i++) {
    steps_tidy();
    TRY(step_plan(stages[i].step, stages[i].axis, &p));
    TRY(run_stage(j, s, stages[i], p, i == 0));
  }
  return cudaSuccess;
}

cudaError_t job_run(job *j, stream *s) {
  candidate chosen;
  if (!j->habit->pace) TRY(allocated((j->habit->pace = pace_new())));
  steps_tidy();
  TRY(choose(j, &chosen));
  TRY(count(j, chosen.why_not));
  cudaError_t status = run_chosen(j, s, &chosen);
  j->habit->pace->launches++;
  return status;
}

void habit_forget(habit *h) {
  if (!h->pace) return;
  stopwatch_free(&h->pace->stopwatch);
  *h->pace = (pace){.slowness = 1};
  *h = (habit){.pace = h->pace};
}
