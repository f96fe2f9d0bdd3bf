// Runs a launch whose split is in doubt as one GPU would, and beside that if it can, split. The
// program gets the first result.
#include "runtime/execute/launch_op.h"

#include "runtime/execute/mirror.h"
#include "runtime/execute/transfer.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"

// All that the launch may write of one allocation, and a copy of it from before.
typedef struct {
  allocation *array, *copy;
  byte_range bytes;
  bytemap plain, sums, owners;
} output;

typedef struct {
  stream *stream;
  launch_op *launch;
  check_history *history;
  LIST(output) outputs;
} check;

static byte_range written_of(const plan_use *use) {
  byte_range hull = bytemap_hull(&use->owners);
  hull.end = greater(hull.begin, lesser(hull.end, use->allocation->requested));
  return hull;
}

bool check_fits(const plan *split_up) {
  uint64_t copies = 0;
  LIST_EACH (use, split_up->uses) copies += written_of(use).end - written_of(use).begin;
  return copies + devices.in_use <= machine_capacity(&devices) / 4 * 3;
}

cudaError_t launch_in_turn(launch_op *l, unsigned flags) {
  part parts[MAX_PARTS];
  layout cut = layout_fair(&devices, profile_of(l)->layout.axis, profile_of(l)->layout.width);
  size_t count = layout_parts(&cut, l->request->grid, parts);
  for (size_t i = 0; i < count; i++) {
    launch_plan own;
    TRY(launch_plan_make(l->request, &parts[i], 1, true, &own));
    cudaError_t status = launch_plan_why_not(&own) ? cudaErrorMemoryAllocation
                                                   : parts_run(l, &own, l->split_form, flags);
    launch_plan_free(&own);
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
  stream_op op;
  digester d = {0};
  cudaError_t status = cudaSuccess;
  TRY(stream_op_begin(&op, c->stream, false));
  for (size_t i = 0; i < c->outputs.count && status == cudaSuccess; i++) {
    const output *o = &c->outputs.items[i];
    const bytemap *bytes = of_sums ? &o->sums : &o->plain;
    if (bytes->count) status = digest_add(&d, &op, o->array, bytes, i);
  }
  return stream_op_end(&op, digest_end(&d, &op, out, status));
}

static cudaError_t digest_run(const check *c, doubts d, struct run_digests *out) {
  if (d.races) TRY(digest_outputs(c, false, &out->plain));
  return d.sums ? digest_outputs(c, true, &out->sums) : cudaSuccess;
}

static cudaError_t run_as_one_gpu(launch_op *l) {
  proposal whole = {0};
  if (!l->fits_whole) return launch_in_turn(l, UNREPORTED);
  TRY(whole_propose(&l->operation, TO_RUN, &whole));
  return parts_run(l, (launch_plan *)whole.plan, AS_COMPILED, UNREPORTED);
}

// So that the next split launch finds its data as if there had been no check. It can do without.
static void spread_outputs(const check *c) {
  stream_op op;
  if (stream_op_begin(&op, c->stream, false) != cudaSuccess) return;
  residency_claim();
  LIST_EACH (o, c->outputs) mirror_to(&op, o->array, &o->owners, &o->owners);
  stream_op_end(&op, cudaSuccess);
}

// The split's result stands in memory, and must not be left there.
static cudaError_t run_again(const check *c) {
  doubts d = c->launch->doubts;
  check_history *h = c->history;
  bool must_check;
  TRY(digest_run(c, d, &h->digests[SPLIT_RUN]));
  for (check_run run = WHOLE_RUN; run < (d.sums ? RUNS : SECOND_WHOLE_RUN); run++) {
    TRY(copy_outputs(c, true));
    TRY(run_as_one_gpu(c->launch));
    TRY(digest_run(c, d, &h->digests[run]));
  }
  bool splits_next = settings.split == SPLIT_ALWAYS ||
                     !(evidence_judge(&h->evidence, d, 0, &must_check) || must_check);
  h->evidence.checked = d;
  h->evidence.is_pending = true;
  h->done_when.count = 0;
  TRY(stream_mark(c->stream, &h->done_when));
  if (splits_next) spread_outputs(c);
  return cudaSuccess;
}

static cudaError_t save_outputs(check *c, const plan *split_up) {
  check_history *h = c->history;
  if (!h->digests) TRY(backend->pin(RUNS * sizeof *h->digests, (void **)&h->digests));
  memset(h->digests, 0, RUNS * sizeof *h->digests);
  evidence_begin_check(&h->evidence, profile_of(c->launch)->launches + 1);
  LIST_EACH (use, split_up->uses) TRY(add_output(c, use));
  return copy_outputs(c, false);
}

// The report keeps a check's own traffic apart from the program's.
static void count_as_checking(traffic before) {
  before.for_checks += bytes_moved.between_devices - before.between_devices;
  bytes_moved = before;
}

static cudaError_t run_check(check *c, launch_plan *split_up) {
  launch_op *l = c->launch;
  cudaError_t status = save_outputs(c, &split_up->plan);
  TRY(status == cudaErrorMemoryAllocation ? DECLINED : status);
  TRY(parts_run(l, split_up, l->split_form, l->fits_whole ? MAY_DECLINE : 0));
  traffic before = bytes_moved;
  status = queues_set_fault(run_again(c));
  count_as_checking(before);
  return status;
}

cudaError_t check_launch(launch_op *l, launch_plan *split_up) {
  check c = {.stream = l->operation.stream, .launch = l, .history = history_checks(l->request)};
  timing_skip_round();
  cudaError_t status = run_check(&c, split_up);
  LIST_EACH (o, c.outputs) {
    if (o->copy) allocation_free(o->copy);
    bytemap_free(&o->plain);
    bytemap_free(&o->sums);
    bytemap_free(&o->owners);
  }
  LIST_FREE(c.outputs);
  return status;
}
