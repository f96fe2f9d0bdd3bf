#include "runtime/launch/check.h"

#include "runtime/base/settings.h"
#include "runtime/memory/mirror.h"
#include "runtime/memory/move.h"
#include "runtime/memory/room.h"
#include "runtime/memory/transfer.h"

// All that the launch may write of one allocation, and a copy of it from before.
typedef struct {
  allocation *array, *copy;
  byte_range bytes;
  bytemap plain, sums, owners;
} output;

typedef struct {
  stream *stream;
  const pending_launch *launch;
  LIST(output) outputs;
} check;

static byte_range written_of(const plan_use *use) {
  byte_range hull = bytemap_hull(&use->owners);
  hull.end = greater(hull.begin, lesser(hull.end, use->allocation->requested));
  return hull;
}

bool check_fits(const plan *split) {
  uint64_t copies = 0;
  LIST_EACH (use, split->uses) copies += written_of(use).end - written_of(use).begin;
  return copies + allocations_in_use() <= allocations_capacity() / 4 * 3;
}

cudaError_t launch_in_turn(stream *s, const pending_launch *l, const launch_choice *split) {
  part parts[MAX_PARTS];
  layout cut = layout_even(l->pace->layout.axis, l->pace->layout.width);
  size_t count = layout_parts(&cut, l->request->grid, parts);
  for (size_t i = 0; i < count; i++) {
    survey own;
    TRY(survey_make(l->request, &parts[i], 1, true, &own));
    launch_choice choice = {.survey = &own, .form = split->form, .is_extra = split->is_extra};
    cudaError_t status =
        survey_why_not(&own) ? cudaErrorMemoryAllocation : parts_launch(s, l->request, &choice);
    survey_free(&own);
    TRY(status);
  }
  return cudaSuccess;
}

static cudaError_t add_output(check *c, const plan_use *use) {
  byte_range bytes = written_of(use);
  if (bytes.begin == bytes.end) return cudaSuccess;
  TRY(allocated(LIST_ADD(c->outputs, (output){.array = use->allocation, .bytes = bytes})));
  output *o = &c->outputs.items[c->outputs.count - 1];
  TRY(allocated(bytemap_set(&o->plain, bytes, 1) &&
                bytemap_intersect(&o->sums, &o->plain, &use->sums) &&
                bytemap_subtract(&o->plain, &o->plain, &use->sums) &&
                bytemap_copy(&o->owners, &use->owners)));
  return allocation_new(bytes.end - bytes.begin, BY_THE_RUNTIME, &o->copy);
}

static cudaError_t copy_outputs(const check *c, bool back) {
  LIST_EACH (o, c->outputs) {
    uint64_t array = o->array->base + o->bytes.begin, copy = o->copy->base,
             renewal = o->array->renewal;
    TRY(transfer_copy(c->stream, &(transfer){back ? array : copy, 0, back ? copy : array, 0,
                                             o->bytes.end - o->bytes.begin, 1}));
    o->array->renewal = renewal;
  }
  return cudaSuccess;
}

static cudaError_t digest_outputs(const check *c, bool of_sums, digest *out) {
  operation op;
  digester d = {0};
  cudaError_t status = cudaSuccess;
  TRY(operation_begin(&op, c->stream, false));
  for (size_t i = 0; i < c->outputs.count && status == cudaSuccess; i++) {
    const output *o = &c->outputs.items[i];
    const bytemap *bytes = of_sums ? &o->sums : &o->plain;
    if (bytes->count) status = digest_add(&d, &op, o->array, bytes, i);
  }
  return operation_end(&op, digest_end(&d, &op, out, status));
}

static cudaError_t digest_run(const check *c, doubts d, run_digests *out) {
  if (d.races) TRY(digest_outputs(c, false, &out->plain));
  return d.sums ? digest_outputs(c, true, &out->sums) : cudaSuccess;
}

static cudaError_t run_as_one_gpu(const check *c, const launch_choice *split) {
  launch_choice whole;
  bool fits;
  TRY(whole_fits(c->launch, &fits));
  if (!fits)
    return launch_in_turn(c->stream, c->launch,
                          &(launch_choice){.form = split->form, .is_extra = true});
  TRY(whole_choose(c->launch, "it is being checked", &whole));
  whole.is_extra = true;
  return parts_launch(c->stream, c->launch->request, &whole);
}

// So that the next split launch finds its data as if there had been no check. It can do without.
static void spread_outputs(const check *c) {
  operation op;
  if (operation_begin(&op, c->stream, false) != cudaSuccess) return;
  room_claim();
  LIST_EACH (o, c->outputs) mirror_to(&op, o->array, &o->owners, &o->owners);
  operation_end(&op, cudaSuccess);
}

// The split's result stands in memory, and must not be left there.
static cudaError_t run_again(const check *c, const launch_choice *split, evidence *e) {
  TRY(digest_run(c, split->doubts, &e->digests[SPLIT_RUN]));
  for (check_run run = WHOLE_RUN; run < (split->doubts.sums ? RUNS : SECOND_WHOLE_RUN); run++) {
    TRY(copy_outputs(c, true));
    TRY(run_as_one_gpu(c, split));
    TRY(digest_run(c, split->doubts, &e->digests[run]));
  }
  bool splits_next =
      settings.split == SPLIT_ALWAYS || evidence_judge(e, split->doubts, 0) == MAY_SPLIT;
  TRY(evidence_end_check(e, split->doubts, c->stream));
  if (splits_next) spread_outputs(c);
  return cudaSuccess;
}

static cudaError_t save_outputs(check *c, const plan *split, evidence *e) {
  TRY(evidence_begin_check(e, c->launch->pace->launches));
  LIST_EACH (use, split->uses) TRY(add_output(c, use));
  return copy_outputs(c, false);
}

// The report keeps a check's own traffic apart from the program's.
static void count_as_checking(traffic before) {
  before.for_checks += move_totals().between_devices - before.between_devices;
  move_set_totals(before);
}

static cudaError_t run_check(check *c, const launch_choice *split) {
  evidence *e = history_evidence(c->launch->request);
  cudaError_t status = save_outputs(c, &split->survey->plan, e);
  TRY(status == cudaErrorMemoryAllocation ? DECLINED : status);
  TRY(parts_launch(c->stream, c->launch->request, split));
  traffic before = move_totals();
  status = queues_set_fault(run_again(c, split, e));
  count_as_checking(before);
  return status;
}

cudaError_t check_launch(stream *s, const pending_launch *l, const launch_choice *split) {
  check c = {.stream = s, .launch = l};
  cudaError_t status = run_check(&c, split);
  LIST_EACH (o, c.outputs) {
    if (o->copy) allocation_free(o->copy);
    bytemap_free(&o->plain);
    bytemap_free(&o->sums);
    bytemap_free(&o->owners);
  }
  LIST_FREE(c.outputs);
  return status;
}
