#include "runtime/execute/scout.h"

#include "runtime/execute/bounds.h"
#include "runtime/execute/launch_op.h"
#include "runtime/execute/rehearsal.h"
#include "runtime/memory/move.h"
#include "runtime/plan/cost.h"
#include "runtime/regions/lines.h"

// The host reads a byte for each line, of each watched allocation and each device.
enum { MOST_LINES = 32768, MOST_WATCHED = 64 };

// A *sheet* is the table that the scout is given, and then the flags. Each device has one.
typedef struct {
  launch_op launch; // first
  launch_plan *found, own;
  allocation *watched[MOST_WATCHED];
  ptx_noted_range table[MOST_WATCHED + 2];
  size_t watched_count;
  uint64_t sheet_bytes;
  allocation *sheets;
  uint64_t begun; // the devices whose sheets have been
} scouting;

static bool watch(scouting *s, allocation *a, byte_range bytes) {
  if (s->watched_count == MOST_WATCHED) return false;
  uint64_t shift = (uint64_t)__builtin_ctz(PTX_WIDEST_SITE);
  while ((bytes.end - bytes.begin) >> shift > MOST_LINES) shift++;
  bytes.begin = round_down(bytes.begin, UINT64_C(1) << shift);
  bytes.end = lesser(round_up(bytes.end, UINT64_C(1) << shift), a->size);
  s->watched[s->watched_count++] = a;
  s->table[s->watched_count] =
      (ptx_noted_range){a->base + bytes.begin, bytes.end - bytes.begin, s->sheet_bytes, shift};
  s->sheet_bytes += round_up(((bytes.end - bytes.begin) >> shift) + 1, 256);
  return true;
}

static bool choose_watched(scouting *s) {
  s->sheet_bytes = round_up(sizeof s->table, 256);
  if (s->found->has_lost_site) {
    for (allocation *a = allocation_from(0); a; a = allocation_after(a))
      if (a->kind == IN_WINDOW && a->use == BY_THE_PROGRAM &&
          !watch(s, a, (byte_range){0, a->size}))
        return false;
    return true;
  }
  LIST_EACH (use, s->found->plan.uses) {
    if (use->scouted.end && !watch(s, use->allocation, use->scouted)) return false;
  }
  return s->watched_count;
}

static int device_for(const scouting *s, const part *own) {
  return s->found->plan.parts.items[own - s->own.plan.parts.items].device;
}

static place sheet_of(const scouting *s, const part *own) {
  return (place){s->sheets, own->device, (uint64_t)device_for(s, own) * s->sheet_bytes,
                 s->sheet_bytes};
}

static bool add_sheets(scouting *s) {
  plan_use *use = plan_use_of(&s->own.plan, s->sheets);
  LIST_EACH (own, s->own.plan.parts) {
    uint64_t offset = sheet_of(s, own).offset;
    if (!use || !bytemap_set(&use->users, (byte_range){offset, offset + s->sheet_bytes},
                             set_of(own->device)))
      return false;
  }
  return true;
}

// All work on a sheet is in one queue.
static cudaError_t run_part(operation *o, const part *own, queue *q) {
  scouting *s = (scouting *)o;
  stream_op op;
  o->notes = sheet_of(s, own);
  if (!(s->begun & set_of(device_for(s, own)))) {
    s->begun |= set_of(device_for(s, own));
    TRY(stream_op_begin(&op, o->stream, false));
    cudaError_t status = move_fill(&op, o->notes, s->sheet_bytes, 1, 0);
    TRY(stream_op_end(&op,
                      status ? status
                             : move_copy(&op, o->notes, (place){NULL, HOST, (uintptr_t)s->table, 0},
                                         sizeof s->table, 1, true)));
  }
  return parts_launch(o, own, q);
}

static cudaError_t download(stream_op *op, scouting *s, uint8_t *sheets) {
  LIST_EACH (own, s->own.plan.parts) {
    place sheet = sheet_of(s, own);
    if (s->begun & set_of(device_for(s, own)))
      TRY(move_copy(op, (place){NULL, HOST, (uintptr_t)sheets + sheet.offset, 0}, sheet,
                    s->sheet_bytes, 1, false));
    s->begun &= ~set_of(device_for(s, own));
  }
  return cudaSuccess;
}

static cudaError_t run(scouting *s, uint8_t *sheets) {
  stream *apart = s->launch.operation.stream;
  stream_op op;
  TRY(parts_run(&s->launch, &s->own, SCOUTING, MAY_DECLINE | UNREPORTED));
  TRY(stream_op_begin(&op, apart, false));
  cudaError_t status = stream_op_end(&op, download(&op, s, sheets));
  cudaError_t waited = stream_finish(apart, BLOCK_LOCKED);
  return status ? status : waited;
}

static bool add_sighting(plan *p, int device, const struct site_kind *kind, allocation *a,
                         bytemap bytes) {
  footprint_reduction reduction = {kind->op, kind->type, bytes};
  footprint_use use = {.target.identity = a, .write_widths = kind->write_width};
  if (kind->reads)
    use.reads = bytes;
  else if (kind->write_width)
    use.writes = bytes;
  else
    use.reductions = &reduction, use.reduction_count = 1;
  for (size_t i = 0; i < p->parts.count; i++)
    if (p->parts.items[i].device == device && !plan_add_touch(p, i, &use)) return false;
  return plan_add_use(p, device, &use);
}

static bool read_sheet(const scouting *s, int device, const uint8_t *sheet) {
  const scout *code = s->launch.request->kernel->scout;
  plan *p = &s->found->plan;
  bytemap bytes = {0};
  bool done = !(s->found->has_lost_site && *sheet);
  for (size_t i = 0; done && i < s->watched_count; i++) {
    const ptx_noted_range *range = &s->table[1 + i];
    uint64_t begin = range->begin - s->watched[i]->base;
    line_flags lines = {{begin, begin + range->size}, (unsigned)range->shift, sheet + range->place};
    for (int kind = 0; done && kind < code->kind_count; kind++) {
      done = lines_to_bytes(&bytes, &lines, (uint8_t)(1 << kind));
      if (!s->found->has_lost_site) // a failure only leaves the lines whole
        bytemap_intersect(&bytes, &bytes,
                          &plan_use_of(p, s->watched[i])->by_device[device].scouted);
      done = done &&
             (!bytes.count || add_sighting(p, device, &code->kinds[kind], s->watched[i], bytes));
    }
  }
  bytemap_free(&bytes);
  return done;
}

// What the scout has read must stay as it is, during the launch and until the plan's last use.
static bool rest_on_reads(const scouting *s) {
  const launch_request *r = s->launch.request;
  LIST_EACH (use, s->own.plan.uses) {
    if (use->wanted.count && !launch_plan_rest_on(s->found, use->allocation, &use->wanted))
      return false;
  }
  s->found->relevant = r->kernel->scout->slice.relevant;
  s->found->arguments = malloc(r->kernel->signature.bytes + 1);
  if (s->found->arguments) memcpy(s->found->arguments, r->arguments, r->kernel->signature.bytes);
  return s->found->arguments;
}

// The program's own copies to and from the host are counted apart from these.
static cudaError_t run_and_read(scouting *s) {
  uint64_t size = s->sheet_bytes * (uint64_t)devices.count;
  if (allocation_new(size, BY_THE_RUNTIME, &s->sheets) != cudaSuccess) return cudaSuccess;
  uint8_t *sheets = malloc(size);
  stream *apart = s->launch.operation.stream = stream_new(false, QUEUE_URGENT);
  traffic before = bytes_moved;
  rehearsal_suspend();
  cudaError_t status = sheets && apart && add_sheets(s) ? run(s, sheets) : DECLINED;
  rehearsal_resume();
  before.between_devices = bytes_moved.between_devices;
  bytes_moved = before;
  bool is_read = status == cudaSuccess;
  EACH_DEVICE (device, s->found->plan.devices)
    is_read = is_read && read_sheet(s, device, sheets + (uint64_t)device * s->sheet_bytes);
  s->found->plan.is_scouted = is_read && rest_on_reads(s);
  if (apart) stream_free(apart);
  allocation_free(s->sheets);
  free(sheets);
  return status == DECLINED ? cudaSuccess : status;
}

// A scout waits for what it reads in any case, so its plans may wait for their bounds.
static cudaError_t begin_patiently(const launch_request *r, const part *parts, size_t count,
                                   footprint_view view, launch_plan *out) {
  TRY(launch_plan_begin(r, parts, count, view, &r->kernel->scout->slice, out));
  if (!out->awaited || !bounds_await(out->awaited)) return cudaSuccess;
  launch_plan_free(out);
  return begin_patiently(r, parts, count, view, out);
}

static cudaError_t plan_and_run(scouting *s, const part *parts, size_t count, bool on_first,
                                double most_shared) {
  const launch_request *r = s->launch.request;
  part own[MAX_PARTS];
  for (size_t i = 0; i < count; i++) {
    own[i] = parts[i];
    own[i].is_edge = false;
    if (on_first) own[i].device = 0;
  }
  TRY(begin_patiently(r, parts, count, BESIDE_SITES, s->found));
  if (launch_plan_why_not(s->found) || launch_plan_points_at_a_variable(s->found) ||
      !choose_watched(s))
    return cudaSuccess;
  TRY(begin_patiently(r, own, count, READS_OF_SLICE, &s->own));
  TRY(launch_plan_finish(r, &s->own));
  if (launch_plan_why_not(&s->own) || s->own.plan.uses_host_memory ||
      plan_replicated_bytes(&s->own.plan) > most_shared ||
      plans_conflict(&s->found->plan, &s->own.plan, NULL))
    return cudaSuccess;
  TRY(run_and_read(s));
  return s->found->plan.is_scouted ? launch_plan_finish(r, s->found) : cudaSuccess;
}

cudaError_t scout_plan(const launch_request *request, const part *parts, size_t count,
                       bool on_first, double most_shared, launch_plan *out) {
  static const operation_kind kind = {
      .load = parts_load, .prepare = parts_prepare, .run_part = run_part};
  scouting s = {{{&kind, .name = "a scout"}, .request = request}, .found = out};
  cudaError_t status = plan_and_run(&s, parts, count, on_first, most_shared);
  launch_plan_free(&s.own);
  if (status != cudaSuccess) launch_plan_free(out);
  return status;
}
