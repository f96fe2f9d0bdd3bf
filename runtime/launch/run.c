#include "runtime/launch/run.h"

#include "runtime/base/notice.h"
#include "runtime/launch/tally.h"
#include "runtime/memory/audit.h"
#include "runtime/memory/batch.h"
#include "runtime/memory/directory.h"
#include "runtime/memory/mirror.h"
#include "runtime/memory/move.h"
#include "runtime/memory/room.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/tidy.h"
#include "runtime/memory/window.h"
#include "runtime/order/span.h"

static uint64_t plan_memory(const plan *p, int device) {
  uint64_t bytes = 0;
  LIST_EACH (use, p->uses) {
    bytes += room_needed(use->allocation, &use->users, device);
  }
  return bytes;
}

bool plan_fits(const plan *p) {
  uint64_t scratch[MAX_DEVICES];
  if (p->backed_at) return true;
  merges_size_scratch(&p->merges, scratch);
  EACH_DEVICE (device, p->devices) {
    if (allocations_in_use() + scratch[device] > devices.capacity[device] / 2 &&
        plan_memory(p, device) + scratch[device] + p->uses.count * DEVICE_GRANULE >
            devices.capacity[device])
      return false;
  }
  return true;
}

static void explain_no_room(const work *w, int device, uint64_t needed) {
  notice("%s does not fit: it needs %.1f MiB on device %d, which has %.1f MiB, and the program has "
         "allocated %.1f MiB of %.1f MiB in all",
         w->name, (double)needed / MIB, device, (double)devices.capacity[device] / MIB,
         (double)allocations_in_use() / MIB, (double)allocations_capacity() / MIB);
}

static uint64_t memory_with_scratch(const plan *p, const merge_scratch *scratch, int device) {
  return plan_memory(p, device) +
         (scratch->allocation ? room_needed(scratch->allocation, &scratch->users, device) : 0);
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

static cudaError_t back(operation *op, plan *p, merge_scratch *scratch) {
  if (is_in_place(p)) return cudaSuccess;
  LIST_EACH (use, p->uses) {
    if (!has_several(p->devices)) TRY(tidy_directory(op, use->allocation));
  }
  if (p->merges.count) TRY(merge_scratch_new(&p->merges, scratch));
  bool is_backed = true;
  room_claim();
  LIST_EACH (use, p->uses) is_backed &= room_keep(use->allocation, &use->users);
  if (scratch->allocation && !room_keep(scratch->allocation, &scratch->users))
    TRY(room_back(op, scratch->allocation, &scratch->users));
  LIST_EACH (use, p->uses) {
    if (!is_backed) TRY(room_back(op, use->allocation, &use->users));
  }
  LIST_EACH (use, p->uses) {
    EACH_DEVICE (device, is_backed && p->backed_at == 1 + windows_epoch() ? 0 : p->devices)
      room_back_around(op, use->allocation, device, use->by_device[device].outside);
  }
  p->backed_at = 1 + windows_epoch();
  return cudaSuccess;
}

static cudaError_t queue_for(operation *op, const part *p, queue **out) {
  op->urgent = p->is_edge;
  cudaError_t status = operation_queue(op, p->device, out);
  op->urgent = false;
  return status;
}

static cudaError_t await_hazards(operation *op, const plan *p) {
  LIST_EACH (t, p->touches) {
    queue *q;
    TRY(queue_for(op, &p->parts.items[t->part], &q));
    const hazards *recent = allocation_hazards(t->allocation, q->device);
    TRY(hazards_await(recent, q, t->reads, false));
    TRY(hazards_await(recent, q, t->writes, true));
  }
  return cudaSuccess;
}

static cudaError_t note_hazards(operation *op, const plan *p) {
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

static cudaError_t issue_part(const work *w, const part *p, queue *q, span_label label) {
  label.name = w->name;
  if (p->is_edge) label.seconds = NULL; // it runs beside the rest
  stopwatch *watch = p->is_edge ? NULL : w->timers.work;
  TRY(hold_begin(w->holds));
  span *timed = span_open(q, label);
  stopwatch_start(watch, q);
  cudaError_t status = w->run(w->context, p, q);
  stopwatch_stop(watch, q);
  span_close(timed);
  ticket issued = queue_issue(q);
  if (w->prints) q->printed = issued.number;
  return status == cudaSuccess ? hold_end(w->holds, issued) : status;
}

static cudaError_t issue_parts(operation *op, const plan *p, const work *w) {
  span_label label = tally_run(w->row, p);
  LIST_EACH (each, p->parts) {
    queue *q;
    TRY(queue_for(op, each, &q));
    if (each == p->parts.items) laps_pass(w->timers.laps, q, has_several(p->devices));
    stopwatch_stop(w->timers.mirroring, q);
    TRY(issue_part(w, each, q, label));
  }
  return cudaSuccess;
}

// All parts await before any notes, or those that share memory would wait for one another.
static cudaError_t run_parts(operation *op, const plan *p, const work *w) {
  EACH_DEVICE (device, w->prepare ? p->devices : 0) {
    queue *q;
    TRY(operation_queue(op, device, &q));
    TRY(w->prepare(w->context, q));
  }
  TRY(await_hazards(op, p));
  cudaError_t status = issue_parts(op, p, w);
  TRY(note_hazards(op, p));
  return status;
}

// Work on one device leaves its data where the same work would want it.
static cudaError_t mirror_use(operation *op, const plan *p, plan_use *use) {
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
static cudaError_t mirror_all(operation *op, plan *p) {
  cudaError_t status = cudaSuccess;
  op->urgent = p->has_edges;
  batch_begin();
  LIST_EACH (use, p->uses) {
    if (status == cudaSuccess) status = mirror_use(op, p, use);
  }
  status = batch_end(op, status);
  op->urgent = false;
  return status;
}

// The devices start together, or a wait for a slow one's results would count as mirroring.
static cudaError_t start_timing_moves(operation *op, const plan *p, stopwatch *watch) {
  queue *queues[MAX_DEVICES];
  EACH_DEVICE (device, p->devices) TRY(operation_queue(op, device, &queues[device]));
  EACH_DEVICE (device, p->devices) {
    EACH_DEVICE (other, p->devices)
      TRY(queue_await(queues[device], (ticket){queues[other], queues[other]->issued}));
    stopwatch_start(watch, queues[device]);
  }
  return cudaSuccess;
}

static cudaError_t get_ready(operation *op, plan *p, const work *w, merge_scratch *scratch) {
  EACH_DEVICE (device, w->load ? p->devices : 0) TRY(w->load(w->context, device));
  cudaError_t status = back(op, p, scratch);
  if (status == cudaErrorMemoryAllocation && !w->may_decline) {
    int device = neediest_device(p, scratch);
    explain_no_room(w, device, memory_with_scratch(p, scratch, device));
  }
  return status;
}

static cudaError_t carry_out(operation *op, plan *p, const work *w, merge_scratch *scratch) {
  cudaError_t status = get_ready(op, p, w, scratch);
  TRY(status == cudaErrorMemoryAllocation && w->may_decline ? DECLINED : status);
  if (w->timers.mirroring) TRY(start_timing_moves(op, p, w->timers.mirroring));
  TRY(mirror_all(op, p));
  if (p->merges.count) TRY(merges_prepare(op, &p->merges, scratch));
  TRY(run_parts(op, p, w));
  LIST_EACH (use, p->uses) {
    audit_write(use->allocation, &use->owners);
  }
  return p->merges.count ? merges_finish(op, &p->merges, scratch) : cudaSuccess;
}

static bool uses_host_memory(const plan *p) {
  LIST_EACH (use, p->uses) {
    if (use->allocation->kind == ON_HOST) return true;
  }
  return false;
}

cudaError_t run_plan(stream *s, plan *p, const work *w) {
  operation op;
  merge_scratch scratch = {0};
  TRY(operation_begin(&op, s, w->visible || w->prints || uses_host_memory(p)));
  laps_note_run(has_several(p->devices));
  if (has_several(p->devices)) device_submit(BY_THREADS_IF_BUSY);
  uint64_t moved = move_totals().between_devices;
  cudaError_t status = operation_end(&op, carry_out(&op, p, w, &scratch));
  tally_bytes(w->row, moved);
  if (has_several(p->devices)) device_submit(BY_THE_CALLER);
  merge_scratch_free(&scratch);
  return status;
}

static cudaError_t gather_and_run(operation *op, const part *whole, const work *w) {
  queue *q;
  if (w->load) TRY(w->load(w->context, 0));
  cudaError_t status = mirror_gather_all(op, false);
  if (status == cudaErrorMemoryAllocation) explain_no_room(w, 0, allocations_in_use());
  TRY(status);
  TRY(operation_queue(op, 0, &q));
  TRY(textures_prepare_all(q));
  laps_pass(w->timers.laps, q, false);
  TRY(issue_part(w, whole, q, tally_run(w->row, NULL)));
  ticket done = {q, q->issued};
  for (allocation *a = allocation_from(0); a; a = allocation_after(a))
    TRY(hazards_note(allocation_hazards(a, 0), done, (byte_range){0, a->size}, true));
  return cudaSuccess;
}

cudaError_t run_opaque(stream *s, const part *whole, const work *w) {
  operation op;
  TRY(operation_begin(&op, s, true));
  laps_note_run(false);
  uint64_t moved = move_totals().between_devices;
  cudaError_t status = operation_end(&op, gather_and_run(&op, whole, w));
  tally_bytes(w->row, moved);
  return status;
}
