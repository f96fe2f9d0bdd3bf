#include "runtime/libraries/library_op.h"

#include "runtime/base/notice.h"
#include "runtime/base/settings.h"
#include "runtime/execute/record.h"
#include "runtime/execute/weigh.h"
#include "runtime/libraries/call_record.h"
#include "runtime/memory/builtin_kernels.h"
#include "runtime/policy/choice.h"
#include "runtime/policy/homes.h"

#include <math.h>

// The host's time for a library call, in launches.
enum { LAUNCHES_IN_A_CALL = 2 };

// Under the name that the program's source has for it.
report_row *library_row(library_function *f) {
  if (f->row || !(f->row = report_add(f->name))) return f->row;
  char *version = strstr(((report_row *)f->row)->name, "_v2");
  if (version) memmove(version, version + 3, strlen(version + 3) + 1);
  return f->row;
}

cudaError_t library_enter(queue *q, int64_t *native_stream) {
  TRY(backend->native_stream(queue_handle(q), native_stream));
  return backend->enter(q->device);
}

double library_preparation(const int64_t handles[MAX_DEVICES]) {
  double seconds = 0;
  for (int device = 1; device < machine_local_count(&devices); device++)
    seconds += handles[device] ? 0 : SECONDS_TO_READY_A_LIBRARY;
  return seconds;
}

void library_close_handles(int64_t handles[MAX_DEVICES], const library_function *destroy) {
  for (int device = 0; device < devices.count; device++) {
    if (handles[device] && backend->enter(device) == cudaSuccess) destroy->invoke(&handles[device]);
    handles[device] = 0;
  }
}

static cudaError_t run_part(operation *base, const part *p, queue *q) {
  library_op *j = (library_op *)base;
  const array_call *s = j->stage.arrays;
  if (j->call->status) return cudaSuccess;
  library_part own = {
      s, array_call_share(&devices, s, j->stage.axis, j->share < 0 ? p->device : j->share),
      .queue = q};
  memcpy(own.words, j->call->words, sizeof own.words);
  for (const operand *o = s->operands; o < s->operands + s->operand_count; o++) {
    const allocation *a = allocation_at(o->address);
    uint64_t start;
    if (o->argument == ABSENT) continue;
    TRY(allocation_address(a, p->device, &start));
    own.words[o->argument] = (int64_t)start + operand_offset(o, a, own.share);
  }
  TRY(library_enter(q, &own.stream));
  TRY(j->run(j, &own));
  if (j->call->status && j->parts_run)
    notice("a part of %s failed with status %d", base->name, j->call->status);
  j->parts_run++;
  return cudaSuccess;
}

static cudaError_t run_stage(library_op *j, stage which, int share, plan *p, bool leads) {
  operation *o = &j->operation;
  j->stage = which;
  j->share = share;
  j->parts_run = share > 0 ? share : 0;
  // The first call in an era includes the loading of the library's kernels.
  if (share <= 0) weigh_plan(o, p, leads && o->timed && o->habit->launches > 1);
  return run_plan(o, p, which.axis != NO_AXIS && share < 0 ? MAY_DECLINE : 0);
}

static cudaError_t place_whole(const array_call *whole, plan **out) {
  TRY(call_plan(whole, NO_AXIS, out));
  bool is_confined = holds_confine();
  if (devices.count == 1 || (!is_confined && plan_is_in_place(*out))) return cudaSuccess;
  int best = is_confined || (*out)->uses_host_memory ? 0 : plan_best_device(*out);
  if (plan_move(*out, devices.node[best] ? 0 : best)) return cudaSuccess;
  call_plans_close();
  return cudaErrorMemoryAllocation;
}

// Its stages are planned again as they run.
static cudaError_t propose_whole(operation *o, purpose why, proposal *out) {
  const library_op *j = (const library_op *)o;
  if (why != TO_WEIGH && why != TO_DESCRIBE) return cudaSuccess;
  call_plans_tidy();
  TRY(place_whole(j->whole, &out->plan));
  out->why_not = out->plan->uses_host_memory ? WHY(HOST_OPERANDS) : NULL;
  if (why == TO_DESCRIBE) return cudaSuccess;
  out->price = option_of(out->plan);
  out->price.calls *= LAUNCHES_IN_A_CALL * (j->is_grouped ? machine_local_count(&devices) : 1);
  return cudaSuccess;
}

// Its price has no width unless the method divides it.
static cudaError_t appraise_by_shape(const method *m, proposal *out) {
  option price = {0};
  *out = (proposal){0};
  for (const stage *at = m->stages; at < m->stages + MAX_STAGES && at->arrays; at++) {
    plan *p;
    if (at->axis != NO_AXIS && array_call_width(&devices, at->arrays, at->axis) < 2)
      return cudaSuccess;
    TRY(call_plan(at->arrays, at->axis, &p));
    out->why_not = p->refusal || !p->merges.count ? p->refusal : builtins_why_not(p->devices);
    if (out->why_not) return cudaSuccess;
    if (at == m->stages) {
      price = option_by_shape(p);
      out->plan = p;
    } else {
      price.work += cost_of_work(p);
      price.calls += (double)p->parts.count;
    }
  }
  price.calls *= LAUNCHES_IN_A_CALL;
  if (m->exchanged_bytes > 0)
    price.exchange = cost_of_exchange(&devices, m->exchanged_bytes, price.width);
  out->price = price;
  return cudaSuccess;
}

static cudaError_t appraise(const method *m, proposal *out) {
  TRY(appraise_by_shape(m, out));
  if (!out->price.width) return cudaSuccess;
  out->price.fits = plan_fits(out->plan);
  out->price.mirroring = cost_of_mirroring(out->plan);
  out->price.away_bytes = homes_bytes_away(&program_policy, out->plan);
  return cudaSuccess;
}

// Moves the cuts to where the homes of its data are cut, if every device still gets a share in
// turn.
static bool follow_homes(stage at, const plan *even) {
  layout cut = layout_even(at.axis, size_of(even->devices));
  for (int device = 0; device < cut.width; device++)
    cut.weights[device] = (uint32_t)(array_call_share(&devices, at.arrays, at.axis, device).count /
                                     at.arrays->granule);
  int64_t granules = at.arrays->extent[at.axis] / at.arrays->granule;
  bool follows = granules <= UINT32_MAX &&
                 homes_follow(&program_policy, even, (uint64_t)granules, cut.width, &cut) &&
                 !cut.reversed;
  for (int device = 0; device < cut.width; device++) follows = follows && cut.weights[device];
  if (follows) memcpy(at.arrays->granules, cut.weights, sizeof cut.weights);
  at.arrays->uneven_axis = at.axis;
  return follows;
}

// Under `auto`, only where the cut does not show in the result.
static cudaError_t try_following(library_op *j, proposal *best, double least) {
  const method *m = &j->methods[j->method];
  proposal followed;
  if (best->why_not || m->stages[1].arrays || j->whole->has_fixed_shares ||
      (settings.split == SPLIT_AUTO && !j->is_entrywise) ||
      best->price.mirroring.bytes + best->price.away_bytes == 0 ||
      !follow_homes(m->stages[0], best->plan))
    return cudaSuccess;
  TRY(appraise(m, &followed));
  followed.price.idle_instructions =
      followed.price.width ? followed.plan->busiest_instructions - best->plan->busiest_instructions
                           : 0;
  if (followed.price.width &&
      choice_is_better(choice_score(&program_policy, followed.price, 0.25), &least))
    *best = followed;
  else
    memset(m->stages[0].arrays->granules, 0, sizeof m->stages[0].arrays->granules);
  return cudaSuccess;
}

static void claim_homes(plan *p, const stage *stages) {
  if (p->era != program_policy.era) p->runs = 0;
  p->era = program_policy.era;
  if (!has_several(p->runs++)) p->division = homes_claim(&program_policy, p, !stages[1].arrays);
  homes_confirm(&program_policy, p->division);
}

// The other ways of a call that recurs are looked at ever more seldom.
static cudaError_t try_last_plan(library_op *j, proposal *out) {
  const stage *last = j->methods[j->history->method % j->method_count].stages;
  plan *p;
  if (last[1].arrays || array_call_width(&devices, last->arrays, last->axis) < 2)
    return cudaSuccess;
  TRY(call_plan(last->arrays, last->axis, &p));
  if (p->era != program_policy.era || !has_several(p->runs) ||
      (p->merges.count && builtins_why_not(p->devices)))
    return cudaSuccess;
  j->method = j->history->method % j->method_count;
  *out = (proposal){.plan = p, .price.width = size_of(p->devices)};
  return cudaSuccess;
}

// A call is split over all the devices or none. The method of the last call comes first, and stays
// if its data is in place or nothing is better.
static cudaError_t propose_split(operation *o, int width, purpose why, proposal *best) {
  library_op *j = (library_op *)o;
  double least = INFINITY;
  (void)width;
  if (why == TO_RUN && j->method_count) TRY(try_last_plan(j, best));
  if (best->plan) return cudaSuccess;
  best->why_not = j->why_indivisible ? j->why_indivisible : WHY(TOO_SMALL);
  for (int tried = 0; tried < j->method_count; tried++) {
    int index = (j->history->method + tried) % j->method_count;
    proposal next;
    TRY(appraise(&j->methods[index], &next));
    // Merges recur at every call. Mirroring may not, so it counts for a quarter.
    if (next.price.width &&
        choice_is_better(choice_score(&program_policy, next.price, 0.25), &least)) {
      *best = next;
      j->method = index;
    }
    if (next.why_not && best->why_not) best->why_not = next.why_not;
    if (!tried && !best->why_not && o->habit->has_split && best->price.mirroring.bytes == 0) break;
  }
  TRY(try_following(j, best, least));
  best->price.preparation += j->preparation;
  if (why == TO_REHEARSE && !best->why_not) claim_homes(best->plan, j->methods[j->method].stages);
  return cudaSuccess;
}

// Leaves it one method, or none if it is unlikely ever to gain by one.
static cudaError_t fix_grouping(library_op *j) {
  plan *whole;
  double least = INFINITY;
  TRY(call_plan(j->whole, NO_AXIS, &whole));
  if (whole->uses_host_memory) return cudaSuccess;
  bool is_large = choice_is_to_group(whole, SHORTEST_PART_OF_A_CALL);
  for (int index = 0; is_large && index < j->method_count; index++) {
    proposal next;
    if (!choice_is_to_exchange(whole, j->methods[index].exchanged_bytes)) continue;
    TRY(appraise_by_shape(&j->methods[index], &next));
    const stage *first = j->methods[index].stages;
    if (!first[1].arrays)
      next.price.exchange.bytes = array_call_striped_bytes(first->arrays, first->axis);
    if (!next.price.width ||
        !choice_is_better(choice_score_by_shape(&devices, &next.price), &least))
      continue;
    j->methods[0] = j->methods[index];
    j->is_grouped = true;
  }
  j->method_count = j->is_grouped;
  if (!j->is_grouped && !j->why_indivisible) j->why_indivisible = WHY(NO_GAIN);
  return cudaSuccess;
}

// Each share after the first is added to the result as the split's merge would add it.
static cudaError_t run_on_one_device(library_op *j, stage which, bool leads) {
  plan *split, *whole;
  TRY(call_plan(which.arrays, which.axis, &split));
  TRY(place_whole(which.arrays, &whole));
  TRY(allocated(!whole->refusal));
  TRY(run_stage(j, which, 0, whole, leads));
  plan adding = *whole;
  cudaError_t status = cudaSuccess;
  adding.merges = (merge_list){0};
  LIST_EACH (m, split->merges) {
    merge alone = *m;
    alone.writers = whole->devices;
    alone.root = alone.heir = lowest_of(whole->devices);
    if (!LIST_ADD(adding.merges, alone)) status = cudaErrorMemoryAllocation;
  }
  for (int share = 1; !status && share < array_call_width(&devices, which.arrays, which.axis);
       share++)
    status = run_stage(j, which, share, &adding, false);
  LIST_FREE(adding.merges);
  return status;
}

// A later stage cannot decline for the whole call, so each falls back by itself.
static cudaError_t run_stages(operation *o, proposal *chosen) {
  library_op *j = (library_op *)o;
  if (chosen->why_not && !j->is_grouped)
    return run_on_one_device(j, (stage){j->whole, NO_AXIS}, true);
  if (!chosen->why_not) j->history->method = j->method;
  const stage *stages = j->methods[chosen->why_not ? 0 : j->method].stages;
  for (int i = 0; i < MAX_STAGES && stages[i].arrays; i++) {
    plan *p;
    cudaError_t status = DECLINED;
    call_plans_tidy();
    if (!chosen->why_not && stages[i].axis != NO_AXIS) {
      TRY(call_plan(stages[i].arrays, stages[i].axis, &p));
      claim_homes(p, stages);
      status = run_stage(j, stages[i], -1, p, i == 0);
      if (status == DECLINED) chosen->why_not = WHY(NO_ROOM);
    }
    TRY(status == DECLINED ? run_on_one_device(j, stages[i], i == 0) : status);
  }
  return cudaSuccess;
}

static cudaError_t submit(library_op *j, const operation_kind *kind, stream *s) {
  j->operation.kind = kind;
  j->operation.stream = s;
  j->operation.name = j->call->function->name;
  TRY(allocated((j->operation.row = library_row(j->call->function))));
  if (!record_is_open()) return operation_run(&j->operation);
  record_begin();
  call_record(j);
  cudaError_t status = operation_run(&j->operation);
  record_end(record_is_first(j->history ? (void *)j->history : j->call->function));
  return status;
}

cudaError_t library_op_run(library_op *j, stream *s) {
  static const operation_kind kind = {propose_whole, propose_split, run_stages,
                                      .run_part = run_part};
  if (!j->history->timed) TRY(allocated((j->history->timed = timing_new())));
  j->operation.timed = j->history->timed;
  j->operation.habit = &j->history->habit;
  j->operation.demand.needs_all = true;
  call_plans_tidy();
  if (machine_local_count(&devices) == 1)
    j->operation.why_whole = WHY(ONE_DEVICE);
  else if (settings.split == SPLIT_AUTO && !j->is_entrywise)
    TRY(fix_grouping(j));
  return submit(j, &kind, s);
}

// It is used where it lies, so no argument is replaced.
bool library_op_add_address(array_call *all, uint64_t address, bool is_written) {
  const allocation *a = allocation_at(address);
  operand *o = all->operands;
  if (!a) return true;
  while (o < all->operands + all->operand_count && o->address != a->base) o++;
  if (o == all->operands + MAX_OPERANDS) return false;
  all->operand_count += o == all->operands + all->operand_count;
  *o = (operand){ABSENT, a->base,
                 .access = o->access | ANYWHERE | READS | (is_written ? WRITES : 0)};
  return true;
}

bool library_op_add_arguments(library_op *j, uint64_t arguments, array_call *all) {
  const library_call *call = j->call;
  for (int i = 0; i < call->function->parameter_count; i++) {
    parameter_kind kind = call->function->parameters[i].kind;
    uint64_t address = (uint64_t)call->words[i];
    if (!(arguments >> i & 1) || kind == VALUE || kind >= OBJECT || !address) continue;
    if (kind == ADDRESSES || !library_op_add_address(all, address, kind == OUTPUT)) return false;
    j->operation.visible |= !allocation_at(address);
  }
  return true;
}

static cudaError_t propose_gathered(operation *o, purpose why, proposal *out) {
  const library_op *j = (const library_op *)o;
  (void)why;
  call_plans_tidy();
  return j->stage.arrays ? call_plan(j->stage.arrays, NO_AXIS, &out->plan) : cudaSuccess;
}

static cudaError_t run_gathered(operation *o, proposal *chosen) {
  library_op *j = (library_op *)o;
  return run_stage(
      j, (stage){j->stage.arrays ? j->stage.arrays : &(array_call){.granule = 1}, NO_AXIS}, 0,
      chosen->plan, false);
}

cudaError_t library_op_gather_arrays(library_op *j, stream *s, array_call *all,
                                     const reason *why_not) {
  static const operation_kind kind = {propose_gathered, .run = run_gathered, .run_part = run_part};
  j->stage.arrays = all;
  j->operation.why_whole = why_not;
  j->operation.demand.least_share = 1;
  cudaError_t status = submit(j, &kind, s);
  j->stage.arrays = NULL;
  return status;
}

cudaError_t library_op_gather(library_op *j, stream *s, uint64_t arguments, const reason *why_not) {
  array_call all = {.granule = 1};
  bool is_bounded = library_op_add_arguments(j, arguments, &all);
  return library_op_gather_arrays(j, s, is_bounded ? &all : NULL, why_not);
}

call_history *call_history_in(table *histories, const library_call *call, const array_call *s) {
  uint64_t key = (uintptr_t)call->function * 16 + (uint64_t)s->operands[0].element_bytes;
  for (int axis = 0; axis < AXES; axis++)
    key = key * 67 + (uint64_t)__builtin_clzll((uint64_t)s->extent[axis]);
  for (int i = 0; i < 2; i++) key = key * 5 + (uint64_t)s->operands[i].along[0].axis;
  call_history *h = table_get(histories, key);
  if (h || !(h = calloc(1, sizeof *h)) || table_put(histories, key, h)) return h;
  free(h);
  return NULL;
}

void call_histories_forget(table *histories) {
  for (size_t i = 0; i < histories->capacity; i++)
    if (histories->slots[i].value) call_history_forget(histories->slots[i].value);
}

void call_history_forget(call_history *h) {
  timing_free(h->timed);
  *h = (call_history){0};
}
