// Carries out a plan: mirror for each device, run each part, merge.
#include "runtime/execute/operation.h"

#include <math.h>

#include "runtime/base/notice.h"
#include "runtime/execute/access_bounds.h"
#include "runtime/execute/account.h"
#include "runtime/execute/marks.h"
#include "runtime/execute/merge.h"
#include "runtime/execute/mirror.h"
#include "runtime/execute/pages.h"
#include "runtime/memory/batch.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"
#include "runtime/order/replay.h"
#include "runtime/order/span.h"

static void explain_no_room(const operation *o, int device, uint64_t needed) {
  notice("%s does not fit: it needs %.1f MiB on device %d, which has %.1f MiB, and the program has "
         "allocated %.1f MiB of %.1f MiB in all",
         o->name, (double)needed / MIB, device, (double)devices.capacity[device] / MIB,
         (double)devices.in_use / MIB, (double)machine_capacity(&devices) / MIB);
}

static uint64_t memory_with_scratch(const plan *p, const merge_scratch *scratch, int device) {
  return plan_memory(p, device) +
         (scratch->allocation ? memory_for(scratch->allocation, &scratch->users, device) : 0);
}

static int neediest_device(const plan *p, const merge_scratch *scratch) {
  int neediest = lowest_of(p->devices);
  EACH_DEVICE (device, p->devices) {
    if (memory_with_scratch(p, scratch, device) > memory_with_scratch(p, scratch, neediest))
      neediest = device;
  }
  return neediest;
}

static bool is_in_place(const plan *p) {
  LIST_EACH (use, p->uses) {
    if (!use_is_in_place(use)) return false;
  }
  return !p->merges.count && p->backed_at == 1 + windows_epoch();
}

static cudaError_t back(stream_op *op, plan *p, merge_scratch *scratch) {
  if (is_in_place(p)) return cudaSuccess;
  LIST_EACH (use, p->uses) {
    if (p->parts.count && (!has_several(p->devices) || p->is_scouted))
      TRY(tidy_directory(op->stream, use->allocation));
  }
  if (p->merges.count) TRY(merge_scratch_new(p, scratch));
  bool is_backed = true;
  residency_claim();
  LIST_EACH (use, p->uses) is_backed &= residency_keep(use->allocation, &use->users);
  if (scratch->allocation && !residency_keep(scratch->allocation, &scratch->users))
    TRY(residency_back(op, scratch->allocation, &scratch->users));
  LIST_EACH (use, p->uses) {
    if (!is_backed) TRY(residency_back(op, use->allocation, &use->users));
  }
  LIST_EACH (use, p->uses) {
    EACH_DEVICE (device, !use->by_device || (is_backed && p->backed_at == 1 + windows_epoch())
                             ? 0
                             : p->devices)
      residency_back_around(op, use->allocation, device, use->by_device[device].outside);
  }
  p->backed_at = 1 + windows_epoch();
  return cudaSuccess;
}

static cudaError_t queue_for(stream_op *op, const part *p, queue **out) {
  op->urgent = p->is_edge;
  cudaError_t status = stream_op_queue(op, p->device, out);
  op->urgent = false;
  return status;
}

static cudaError_t await_hazards(stream_op *op, const plan *p) {
  LIST_EACH (t, p->touches) {
    queue *q;
    TRY(queue_for(op, &p->parts.items[t->part], &q));
    const hazards *recent = allocation_hazards(t->allocation, q->device);
    TRY(hazards_await(recent, q, t->reads, false));
    TRY(hazards_await(recent, q, t->writes, true));
  }
  return cudaSuccess;
}

static cudaError_t note_hazards(stream_op *op, const plan *p) {
  LIST_EACH (t, p->touches) {
    queue *q;
    TRY(queue_for(op, &p->parts.items[t->part], &q));
    hazards *recent = allocation_hazards(t->allocation, q->device);
    TRY(hazards_note(recent, (ticket){q, q->issued}, t->reads, false));
    TRY(hazards_note(recent, (ticket){q, q->issued}, t->writes, true));
    if (has_several(p->devices)) TRY(queue_mark(q));
  }
  return cudaSuccess;
}

static cudaError_t issue_part(operation *o, const part *p, queue *q, span_label label) {
  if (o->recorded_seconds) label = (span_label){.seconds = o->recorded_seconds, .weight = 1};
  label.name = o->name;
  if (p->is_edge) label.seconds = NULL; // it runs beside the rest
  stopwatch *watch = p->is_edge ? NULL : o->watch;
  TRY(hold_begin(o->holds));
  span *timed = span_open(q, label);
  stopwatch_start(watch, q);
  cudaError_t status = o->kind->run_part(o, p, q);
  stopwatch_stop(watch, q);
  span_close(timed);
  ticket issued = queue_issue(q);
  if (o->prints) q->printed = issued.number;
  return status == cudaSuccess ? hold_end(o->holds, issued) : status;
}

static cudaError_t issue_parts(stream_op *op, operation *o, const plan *p, report_row *row) {
  span_label label = account_for_run(row, p);
  LIST_EACH (each, p->parts) {
    queue *q;
    TRY(queue_for(op, each, &q));
    TRY(issue_part(o, each, q, label));
  }
  return cudaSuccess;
}

// All parts await before any notes, or those that share memory would wait for one another.
static cudaError_t run_parts(stream_op *op, operation *o, const plan *p, report_row *row) {
  EACH_DEVICE (device, o->kind->prepare ? p->devices : 0) {
    queue *q;
    TRY(stream_op_queue(op, device, &q));
    TRY(o->kind->prepare(o, q));
  }
  TRY(await_hazards(op, p));
  cudaError_t status = issue_parts(op, o, p, row);
  TRY(note_hazards(op, p));
  return status;
}

// Work on one device leaves its data where the same work would want it.
static cudaError_t mirror_use(stream_op *op, const plan *p, plan_use *use) {
  if (use->filled.count)
    return directory_fill(use->allocation, &use->filled, &use->owners) ? cudaSuccess : DECLINED;
  if (use->allocation->is_managed) TRY(pages_place(op, use));
  if (use_is_in_place(use)) {
    directory_write(use->allocation, &use->owners);
    return cudaSuccess;
  }
  TRY(mirror_by(op, use->allocation, &use->wanted, &use->owners, &use->route));
  if (!has_several(p->devices) || !use->owners.count)
    use->in_place_at = 1 + use->allocation->arrangement;
  return cudaSuccess;
}

// Where there are edges, only they wait for what arrives.
static cudaError_t mirror_all(stream_op *op, plan *p, report_row *row) {
  cudaError_t status = cudaSuccess;
  op->urgent = p->has_edges;
  batch_begin();
  LIST_EACH (use, p->uses) {
    uint64_t before = bytes_moved.between_devices;
    if (status == cudaSuccess) status = mirror_use(op, p, use);
    account_for_use(row, use, bytes_moved.between_devices - before);
  }
  status = batch_end(op, status);
  op->urgent = false;
  return status;
}

static cudaError_t start_together(stream_op *op, const plan *p) {
  queue *queues[MAX_DEVICES];
  EACH_DEVICE (device, p->devices) TRY(stream_op_queue(op, device, &queues[device]));
  EACH_DEVICE (device, p->devices) {
    EACH_DEVICE (other, p->devices)
      TRY(queue_await(queues[device], (ticket){queues[other], queues[other]->issued}));
  }
  return cudaSuccess;
}

static cudaError_t count_first(stream_op *op, operation *o, const plan *p,
                               const merge_scratch *scratch, report_row *row) {
  stopwatch *watch = o->watch;
  o->watch = NULL;
  o->is_counting = true;
  cudaError_t status = run_parts(op, o, p, NULL);
  o->is_counting = false;
  o->watch = watch;
  return status ? status : merges_deal(op, p, scratch, row);
}

static cudaError_t carry_out(stream_op *op, operation *o, plan *p, bool may_decline,
                             report_row *row, merge_scratch *scratch) {
  cudaError_t status = cudaSuccess;
  EACH_DEVICE (device, o->kind->load ? p->devices : 0)
    status = status ? status : o->kind->load(o, device);
  if (status == cudaSuccess) status = back(op, p, scratch);
  if (status == cudaErrorMemoryAllocation) {
    if (may_decline) return DECLINED;
    int device = neediest_device(p, scratch);
    explain_no_room(o, device, memory_with_scratch(p, scratch, device));
  }
  TRY(status);
  if (may_decline && p->marked->allocation && !marks_can_reach(p->devices))
    return DECLINED; // access to the memory that has just been mapped was refused
  TRY(mirror_all(op, p, row));
  // A race that blocks always win on an idle GPU may be lost beside another lane's earlier work.
  if (p->crosses && devices.are_lanes) TRY(start_together(op, p));
  if (p->merges.count) TRY(merges_prepare(op, p, scratch));
  if (p->note_bytes) o->notes = (place){scratch->allocation, .offset = scratch->notes};
  if (p->counted->allocation) TRY(count_first(op, o, p, scratch, row));
  TRY(o->kind->run_copies ? o->kind->run_copies(o, op) : run_parts(op, o, p, row));
  access_bounds_note_results(p);
  return p->merges.count ? merges_finish(op, p, scratch, row) : cudaSuccess;
}

static cudaError_t gather_and_run(stream_op *op, operation *o, report_row *row) {
  queue *q;
  if (o->kind->load) TRY(o->kind->load(o, 0));
  cudaError_t status = mirror_gather_all(op, false);
  if (status == cudaErrorMemoryAllocation) explain_no_room(o, 0, devices.in_use);
  TRY(status);
  TRY(stream_op_queue(op, 0, &q));
  TRY(textures_prepare_all(q));
  TRY(issue_part(o, &(part){.device = 0}, q, account_for_run(row, NULL)));
  ticket done = {q, q->issued};
  for (allocation *a = allocation_from(0); a; a = allocation_after(a))
    TRY(hazards_note(allocation_hazards(a, 0), done, (byte_range){0, a->size}, true));
  return cudaSuccess;
}

// Past this, a launch's own time hides the calls for the next. Libraries make their own calls, and
// a graph has no urgent queue.
static bool can_be_replayed(const stream_op *op, const operation *o, const plan *p) {
  const double longest = 60e-6;
  return o->kind->load && o->recurs && p && !op->visible && !p->has_edges && o->holds == NO_HOLD &&
         !o->watch && fmax(cost_of_work(p), o->demand.work / size_of(p->devices)) < longest &&
         !settings.trace_path && !settings.profiled && holds_have_ended();
}

cudaError_t run_plan(operation *o, plan *p, unsigned flags) {
  stream_op op;
  merge_scratch scratch = {0};
  report_row *row = flags & UNREPORTED ? NULL : o->row;
  bool is_split = o->row && p && has_several(p->devices);
  TRY(stream_op_begin(&op, o->stream, !p || o->visible || o->prints || p->uses_host_memory));
  program_policy.runs += o->row != NULL;
  if (can_be_replayed(&op, o, p))
    replay_begin(o->stream, is_split);
  else
    (o->row ? replay_make_way : replay_release)();
  if (is_split) device_submit(BY_THREADS_IF_BUSY);
  uint64_t moved = bytes_moved.between_devices;
  cudaError_t status =
      stream_op_end(&op, p ? carry_out(&op, o, p, flags & MAY_DECLINE, row, &scratch)
                           : gather_and_run(&op, o, row));
  if (row) row->bytes_between += bytes_moved.between_devices - moved;
  if (is_split) device_submit(BY_THE_CALLER);
  replay_end();
  o->notes = (place){0};
  merge_scratch_free(&scratch);
  return status;
}
