#include "runtime/execute/rehearsal.h"

#include "runtime/base/clock.h"
#include "runtime/execute/weigh.h"
#include "runtime/plan/pages.h"

static policy *const all = &program_policy;
static LIST(allocation *) on_stage; // whose two directories have changed places

// No plan has been in place at an arrangement with that bit.
static void swap_directories(void) {
  LIST_EACH (each, on_stage) {
    allocation *a = *each;
    directory_state other = a->rehearsed;
    a->rehearsed = (directory_state){a->holders, a->fills};
    a->holders = other.holders;
    a->fills = other.fills;
    a->arrangement ^= UINT64_C(1) << 62;
  }
}

void rehearsal_suspend(void) {
  swap_directories();
}

void rehearsal_resume(void) {
  swap_directories();
}

static bool is_on_stage(const allocation *a) {
  LIST_EACH (each, on_stage) {
    if (*each == a) return true;
  }
  return false;
}

static bool cast(const plan *whole) {
  LIST_EACH (use, whole->uses) {
    allocation *a = use->allocation;
    if (!(is_mirrored(a) || a->is_managed) || a->use != BY_THE_PROGRAM || is_on_stage(a)) continue;
    if ((a->rehearsed_era != all->era &&
         !directory_state_copy(&a->rehearsed, &(directory_state){a->holders, a->fills})) ||
        !LIST_ADD(on_stage, a))
      return false;
    a->rehearsed_era = all->era;
  }
  return true;
}

// A failure only makes later prices less exact.
static void act_out(plan *p) {
  LIST_EACH (use, p->uses) {
    allocation *a = use->allocation;
    if (!is_on_stage(a)) continue;
    if (a->is_managed) {
      bytemap moved = {0};
      if (pages_to_move(&devices, use, &moved)) sets_override(&a->holders, &a->holders, &moved);
      bytemap_free(&moved);
    } else if (use->filled.count) {
      sets_override(&a->fills, &a->fills, &use->filled);
      sets_override(&a->holders, &a->holders, &use->owners);
    } else if (route_find(&use->route, a, &use->wanted) &&
               route_find_end(&use->route, &use->owners)) {
      bytemap_copy(&a->holders, &use->route.after.holders);
      bytemap_copy(&a->fills, &use->route.after.fills);
    }
  }
}

// It gets all the data that has been spread, which then lies as it really does.
static option gather_all(void) {
  option price = {.width = 1, .calls = 1};
  for (allocation *a = allocation_from(0); a; a = allocation_after(a)) {
    if (a->rehearsed_era == all->era && sets_union(&a->rehearsed.holders) & ~set_of(0))
      price.mirroring.seconds += (double)a->size / devices.speeds.link_bytes_per_second;
    a->rehearsed_era = 0;
  }
  return price;
}

static cudaError_t propose(operation *o, const reason *why_not, proposal *out) {
  int width = width_of(all, all->rehearsal.way);
  if (!why_not && o->timed) TRY(weigh_at(o, width, &why_not));
  if (!why_not) TRY(o->kind->split(o, width, TO_REHEARSE, out));
  if (why_not || out->why_not) TRY(o->kind->whole(o, TO_DESCRIBE, out));
  if (!out->plan) return cudaSuccess;
  if (why_not || !out->price.width) out->price = option_of(out->plan);
  act_out(out->plan);
  return cudaSuccess;
}

static duration duration_of(const operation *o, const option *price) {
  move_cost moves = moves_added(price->mirroring, price->exchange);
  if (!o->timed) {
    duration d = width_hope(all, &o->demand, all->rehearsal.way);
    return (duration){d.host, d.devices + moves.seconds};
  }
  double work = o->demand.work;
  if (price->width > 1) work = cost_of_longest_part(price, work, o->habit->estimate);
  return cost_of_option(&devices, price, work, moves);
}

cudaError_t rehearse(operation *o, const reason *why_whole) {
  double start = clock_seconds();
  proposal whole = {0}, chosen = {0};
  TRY(o->kind->whole(o, why_whole ? TO_DESCRIBE : TO_WEIGH, &whole));
  if (whole.plan && !cast(whole.plan)) on_stage.count = 0;
  if (whole.plan && o->timed) o->habit->estimate = cost_of_work(whole.plan);
  swap_directories();
  cudaError_t status =
      whole.plan ? propose(o, why_whole ? why_whole : whole.why_not, &chosen) : cudaSuccess;
  swap_directories();
  LIST_FREE(on_stage);
  if (!chosen.plan) chosen.price = gather_all();
  double seconds = clock_seconds() - start;
  width_rehearse(all, duration_of(o, &chosen.price), &chosen.price, seconds);
  timing_note_rehearsal(seconds);
  return status;
}
