#include "runtime/libraries/job.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/launch/advice.h"
#include "runtime/launch/weigh.h"
#include "runtime/memory/audit.h"

#include <math.h>

// The host's time for a library call, in launches.
enum { LAUNCHES_IN_A_CALL = 2 };

typedef struct {
  job *job;
  stage stage;
  bool alone; // one device runs all the shares, one at a time
  int share;
} stage_run;

static cudaError_t run_part(void *context, const part *p, queue *q) {
  const stage_run *r = context;
  job *j = r->job;
  const step *s = r->stage.step;
  if (j->call->status) return cudaSuccess;
  job_part own = {.step = s,
                  .share = step_share(s, r->stage.axis, r->alone ? r->share : p->device),
                  .queue = q};
  memcpy(own.words, j->call->words, sizeof own.words);
  for (const operand *o = s->operands; o < s->operands + s->operand_count; o++)
    TRY(operand_address(o, own.share, p->device, &own.words[o->argument]));
  TRY(library_enter(q, &own.stream));
  TRY(j->run(j, &own));
  if (j->call->status && j->parts_run)
    notice("a part of %s failed with status %d", j->call->function->name, j->call->status);
  j->parts_run++;
  return cudaSuccess;
}

static work work_for(stage_run *r) {
  r->job->parts_run = r->share;
  return (work){.name = r->job->call->function->name,
                .visible = r->job->visible,
                .context = r,
                .run = run_part,
                .row = r->job->call->function->row,
                .may_decline = r->stage.axis != NO_AXIS && !r->alone};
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

static cudaError_t run_stage(stage_run r, stream *s, plan *p, bool leads) {
  job *j = r.job;
  work w = work_for(&r);
  if (settings.split == SPLIT_AUTO && !r.share) toll_take(j->paced ? &j->paced->latest : NULL, p);
  // The first call of a way includes the loading of the library's kernels.
  if (r.share)
    w.timers.work = j->timing;
  else if (j->paced && j->paced->launches > j->paced->way_since)
    w.timers = pace_timers(j->paced, p, leads);
  j->timing = w.timers.work;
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
  stage_run r = {.job = j, .stage = {&all, NO_AXIS}};
  plan *p;
  TRY(count(j, why_not));
  if (add_allocations(j->call, arguments, &all, &j->visible)) {
    steps_tidy();
    TRY(step_plan(&all, NO_AXIS, &p));
    return run_stage(r, s, p, false);
  }
  all = (step){0};
  toll_take_of_all();
  work w = work_for(&r);
  return run_opaque(s, &(part){.device = 0}, &w);
}

static bool has_host_operands(const plan *p) {
  LIST_EACH (use, p->uses) {
    if (use->allocation->kind == ON_HOST) return true;
  }
  return false;
}

typedef struct {
  const char *why_not;
  int method;
  option option;
  double score;
} candidate;

static option option_of_call(const plan *p) {
  option o = option_of(p);
  o.calls *= LAUNCHES_IN_A_CALL;
  return o;
}

// Merges recur at every call. Mirroring may not, so it counts for a quarter.
static double score(const job *j, option o) {
  o.mirroring = moves_scaled(o.mirroring, 0.25);
  return option_score(&o, j->habit->pace->work.believed);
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
    if (at == m->stages) {
      *o = option_of_call(p);
    } else {
      o->work += cost_of_work(p);
      o->calls += LAUNCHES_IN_A_CALL * (double)p->parts.count;
    }
  }
  if (!o->width) return cudaSuccess;
  if (m->exchanged_bytes > 0) o->exchange = cost_of_exchange(m->exchanged_bytes, o->width);
  out->score = score(j, *o);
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

static cudaError_t place_whole(const step *whole, plan **out) {
  TRY(step_plan(whole, NO_AXIS, out));
  bool is_confined = holds_confine();
  if (devices.count == 1 || (!is_confined && plan_is_in_place(*out))) return cudaSuccess;
  int best = is_confined || has_host_operands(*out) ? 0 : plan_best_device(*out);
  if (plan_move(*out, best < library_devices() ? best : 0)) return cudaSuccess;
  steps_close();
  return cudaErrorMemoryAllocation;
}

static cudaError_t look_at_whole(void *context, option *out, const char **why_not) {
  const job *j = context;
  plan *p;
  steps_tidy();
  TRY(place_whole(j->whole, &p));
  *why_not = has_host_operands(p) ? "its operands are in managed or mapped memory" : NULL;
  *out = option_of_call(p);
  if (j->is_grouped) out->calls *= library_devices();
  return cudaSuccess;
}

// A call is split over all the devices or none.
static cudaError_t look_at_split(void *context, int width, option *out, const char **why_not) {
  const job *j = context;
  candidate found;
  (void)width;
  TRY(find_split(j, &found));
  *why_not = found.why_not;
  *out = found.option;
  out->preparation += j->preparation;
  return cudaSuccess;
}

// The bytes that it would move wherever its data lay, if the data that all parts read were new.
static double shape_score(const option *o) {
  return (o->merging.bytes + o->replicated_bytes + o->exchange.bytes + 1) *
         pow((double)devices.count / o->width, 3);
}

// Leaves it one method, or none if it is too small ever to gain by one.
static cudaError_t fix_grouping(job *j) {
  const double shortest_part = 10e-6;
  plan *whole;
  int best = -1;
  double least = INFINITY;
  TRY(step_plan(j->whole, NO_AXIS, &whole));
  if (has_host_operands(whole)) return cudaSuccess;
  if (cost_of_work(whole) < library_devices() * shortest_part &&
      plan_data_bytes(whole) <= (double)devices.first_memory / 2) {
    j->why_indivisible = j->why_indivisible ? j->why_indivisible : WOULD_NOT_PAY;
    j->method_count = 0;
  }
  for (int index = 0; index < j->method_count; index++) {
    candidate next;
    TRY(appraise(j, index, &next));
    if (next.score < INFINITY && shape_score(&next.option) * 1.02 < least) {
      best = index;
      least = shape_score(&next.option);
    }
  }
  if (best < 0) return cudaSuccess;
  j->methods[0] = j->methods[best];
  j->method_count = 1;
  j->is_grouped = true;
  return cudaSuccess;
}

static cudaError_t choose(job *j, candidate *out) {
  pace *own = j->habit->pace;
  *out = (candidate){0};
  if (library_devices() == 1) out->why_not = "there is only one device";
  if (settings.split == SPLIT_NEVER) out->why_not = "MGPU_SPLIT is never";
  if (out->why_not) return cudaSuccess;
  if (settings.split == SPLIT_AUTO && !j->is_entrywise) TRY(fix_grouping(j));
  if (settings.split == SPLIT_ALWAYS && holds_confine()) holds_end_soon();
  if (holds_confine()) {
    out->why_not = BEHIND_A_HOLD;
  } else if (settings.split == SPLIT_AUTO) {
    j->paced = own;
    TRY(weigh(&(alternatives){own, j, look_at_whole, look_at_split, 0, true}));
    if (own->way == ON_ONE) out->why_not = own->why_not;
  }
  if (out->why_not) return cudaSuccess;
  TRY(find_split(j, out));
  if (!out->why_not) weigh_note_width(out->option.width);
  return cudaSuccess;
}

static cudaError_t run_shares(stage_run r, stream *s, plan *whole, const merge_list *sums,
                              bool leads) {
  TRY(run_stage(r, s, whole, leads));
  plan adding = *whole;
  adding.merges = *sums;
  while (++r.share < step_width(r.stage.step, r.stage.axis)) TRY(run_stage(r, s, &adding, false));
  return cudaSuccess;
}

// Each share after the first is added to the result as the split's merge would add it.
static cudaError_t run_on_one_device(job *j, stream *s, stage which, bool leads) {
  plan *split, *whole;
  merge_list sums = {0};
  TRY(step_plan(which.step, which.axis, &split));
  TRY(place_whole(which.step, &whole));
  cudaError_t status = allocated(!whole->refusal);
  LIST_EACH (m, split->merges) {
    merge alone = *m;
    alone.writers = whole->devices;
    alone.root = lowest_of(whole->devices);
    if (!LIST_ADD(sums, alone)) status = cudaErrorMemoryAllocation;
  }
  if (status == cudaSuccess)
    status = run_shares((stage_run){j, which, true, 0}, s, whole, &sums, leads);
  LIST_FREE(sums);
  return status;
}

static cudaError_t run_chosen(job *j, stream *s, candidate *chosen) {
  if (chosen->why_not && !j->is_grouped)
    return run_on_one_device(j, s, (stage){j->whole, NO_AXIS}, true);
  if (!chosen->why_not) j->habit->method = chosen->method;
  const stage *stages = j->methods[chosen->why_not ? 0 : chosen->method].stages;
  for (int i = 0; i < MAX_STAGES && stages[i].step; i++) {
    plan *p;
    cudaError_t status = DECLINED;
    steps_tidy();
    if (!chosen->why_not && stages[i].axis != NO_AXIS) {
      TRY(step_plan(stages[i].step, stages[i].axis, &p));
      status = run_stage((stage_run){.job = j, .stage = stages[i]}, s, p, i == 0);
      if (status == DECLINED) chosen->why_not = NO_ROOM_TO_SPLIT;
    }
    TRY(status == DECLINED ? run_on_one_device(j, s, stages[i], i == 0) : status);
  }
  return cudaSuccess;
}

cudaError_t job_run(job *j, stream *s) {
  candidate chosen;
  if (!j->habit->pace) TRY(allocated((j->habit->pace = pace_new())));
  steps_tidy();
  TRY(choose(j, &chosen));
  TRY(allocated(library_row(j->call->function)));
  cudaError_t status = run_chosen(j, s, &chosen);
  j->habit->pace->launches++;
  TRY(count(j, chosen.why_not));
  return status;
}

void habit_forget(habit *h) {
  pace_free(h->pace);
  *h = (habit){0};
}
