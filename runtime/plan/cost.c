#include "runtime/plan/cost.h"

#include "runtime/memory/batch.h"
#include "runtime/plan/pages.h"

#include <math.h>

// On the device: from one operation's end to the next one's start, and for each row of a copy that
// is not fused.
static const double seconds_between_operations = 3e-6, seconds_per_row = 5e-9;

// From a device's end to the return of a wait for it.
static const double seconds_to_wake = 5e-6;

double cost_of_work(const plan *p) {
  const double least = 1e-7;
  if (!p) return least;
  return least + fmax(p->busiest_instructions / p->machine->speeds.instructions_per_second,
                      p->busiest_bytes / p->machine->speeds.memory_bytes_per_second);
}

static double seconds_to_copy(const machine *on, byte_rect r, int to, int from) {
  const device_speeds *speeds = &on->speeds;
  if (on->node[to] != on->node[from])
    return speeds->network_latency + (double)rect_bytes(r) / speeds->network_bytes_per_second;
  double rows = rect_bytes(r) > BATCH_LARGEST_COPY ? (double)r.rows : 0;
  return rows * seconds_per_row + (double)rect_bytes(r) / machine_link_rate(on, to, from);
}

// A device's small copies are fused into one operation, after one at each source without peers.
static void add_fixed_costs(const machine *on, move_cost *cost, uint64_t receivers) {
  if (!receivers) return;
  cost->calls += size_of(receivers) * on->speeds.calls_per_copy;
  cost->seconds += 2 * seconds_between_operations * on->speeds.calls_per_copy;
}

// The least time in which that many bytes pass, in all, where devices share their links; else 0.
static double cost_of_shared_links(const machine *on, double bytes) {
  const device_speeds *speeds = &on->speeds;
  return speeds->shared_links ? bytes / speeds->link_bytes_per_second / speeds->shared_links : 0;
}

// Each device's link carries one copy at a time in each direction.
static move_cost cost_of_route(const machine *on, const route *r) {
  move_cost cost = {0};
  double sending[MAX_DEVICES] = {0}, receiving[MAX_DEVICES] = {0};
  uint64_t receivers = 0;
  LIST_EACH (l, r->legs) {
    if (l->from == FROM_A_FILL) continue;
    double seconds = seconds_to_copy(on, l->bytes, l->to, l->from);
    receivers |= set_of(l->to);
    cost.bytes += (double)rect_bytes(l->bytes);
    cost.calls += rect_bytes(l->bytes) > BATCH_LARGEST_COPY ? on->speeds.calls_per_copy : 0;
    cost.seconds =
        fmax(cost.seconds, fmax(receiving[l->to] += seconds, sending[l->from] += seconds));
  }
  cost.seconds = fmax(cost.seconds, cost_of_shared_links(on, cost.bytes));
  add_fixed_costs(on, &cost, receivers);
  return cost;
}

// Where there is no route, all of the allocation is gathered and sent out again.
move_cost cost_of_mirroring_use(const machine *on, plan_use *use) {
  const allocation *a = use->allocation;
  if (a->is_managed) return cost_of_pages(on, use);
  if (!is_mirrored(a) || use_is_in_place(use)) return (move_cost){0};
  if (route_find(&use->route, a, &use->wanted)) return cost_of_route(on, &use->route);
  double seconds = seconds_to_copy(on, rect_of((byte_range){0, a->size}), 0, on->count - 1);
  return moves_scaled((move_cost){(double)a->size, seconds, on->count}, 2);
}

move_cost cost_of_exchange(const machine *on, double bytes, int width) {
  double moved = bytes * (width - 1) / width;
  double seconds = moved / width / machine_least_rate(on, width);
  return (move_cost){moved, fmax(seconds, cost_of_shared_links(on, moved)),
                     width * (width - 1) * on->speeds.calls_per_copy};
}

move_cost cost_of_mirroring(const plan *p) {
  move_cost cost = {0};
  LIST_EACH (use, p->uses) {
    cost = moves_added(cost, cost_of_mirroring_use(p->machine, use));
  }
  return cost;
}

double merge_mark_bytes(const merge *m) {
  return (double)rect_bytes(m->bytes) / m->unit / 8;
}

// Each unit is taken to be stored once, unless there are too few instructions for that.
double merge_bytes_from_each(const plan *p, const merge *m) {
  const double instructions_for_a_store = 8;
  double bytes = (double)rect_bytes(m->bytes);
  if (m->kind != BY_MARKS) return m->kind == BY_COUNTING ? 2 * bytes : bytes;
  return merge_mark_bytes(m) +
         fmin(bytes, p->busiest_instructions / instructions_for_a_store * m->unit) /
             size_of(m->writers);
}

move_cost cost_of_merging(const plan *p) {
  move_cost cost = {0};
  double at_root[MAX_DEVICES] = {0};
  LIST_EACH (m, p->merges) {
    double others = size_of(m->writers) - 1, bytes = merge_bytes_from_each(p, m);
    byte_rect each = m->kind == BY_MARKS || m->kind == BY_COUNTING
                         ? rect_of((byte_range){0, (uint64_t)bytes})
                         : m->bytes;
    cost.bytes += others * bytes;
    cost.calls += 2 + others * (p->machine->speeds.calls_per_copy - 1) +
                  (m->kind >= BY_REDUCTION ? others : 1);
    at_root[m->root] +=
        others * seconds_to_copy(p->machine, each, m->root, 63 - __builtin_clzll(m->writers)) +
        4 * seconds_between_operations +
        (others + 4) * bytes / p->machine->speeds.memory_bytes_per_second;
    cost.seconds = fmax(cost.seconds, at_root[m->root]);
  }
  return cost;
}

duration cost_of_option(const machine *on, const option *o, double work, move_cost mirroring) {
  move_cost moves = moves_added(mirroring, o->merging);
  return (duration){(o->width > 1 ? SECONDS_TO_SPLIT : 0) +
                        (o->calls + moves.calls) * on->speeds.seconds_per_call,
                    seconds_between_operations + work * (on->take_turns ? o->width : 1) +
                        moves.seconds};
}

// Bytes that every part reads bound it only as far as they bound the whole.
double cost_of_longest_part(const option *split, double seconds, double estimate) {
  return seconds * fmin(1, fmax(split->share, split->work / fmax(estimate, seconds)));
}

move_cost cost_of_halos(const machine *on, int width) {
  move_cost halos = {0};
  if (width > 1) add_fixed_costs(on, &halos, set_below(width));
  return halos;
}

duration cost_at_best(const machine *on, double work, double least_share, int width) {
  return cost_of_option(on, &(option){.width = width, .calls = width},
                        work * fmax(1.0 / width, least_share), cost_of_halos(on, width));
}

double timeline_add(timeline *t, duration d) {
  double before = t->devices;
  t->host += d.host;
  t->devices = (t->devices > t->host ? t->devices : t->host) + d.devices;
  return t->devices - before;
}

double timeline_pass(timeline *t, const machine *on, double seconds, int awaited) {
  if (awaited) t->host = t->devices + seconds_to_wake + awaited * on->speeds.seconds_per_call / 2;
  return timeline_add(t, (duration){seconds, 0});
}

option option_by_shape(const plan *p) {
  double instructions = 0;
  LIST_EACH (each, p->parts) instructions += each->instructions;
  double passes = p->counted->allocation                          ? 2
                  : p->parts.count && p->parts.items->is_repeated ? size_of(p->devices)
                                                                  : 1;
  return (option){.width = size_of(p->devices),
                  .share = passes * p->busiest_instructions / fmax(instructions, 1),
                  .work = cost_of_work(p),
                  .calls = (double)p->parts.count,
                  .merging = cost_of_merging(p),
                  .replicated_bytes = has_several(p->devices) ? plan_replicated_bytes(p) : 0};
}

option option_of(const plan *p) {
  option o = option_by_shape(p);
  o.fits = plan_fits(p);
  o.mirroring = cost_of_mirroring(p);
  return o;
}

double plan_new_bytes(const plan *p) {
  double bytes = 0;
  LIST_EACH (use, p->uses) {
    const allocation *a = use->allocation;
    if (a->kind == IN_WINDOW && !use_is_in_place(use) && bytemap_bytes(&use->users) >= MIB)
      bytes += (double)lesser(bytemap_bytes(&use->users), a->size - bytemap_bytes(&a->holders));
  }
  return bytes;
}

double plan_data_bytes(const plan *p) {
  double bytes = 0;
  LIST_EACH (use, p->uses) bytes += (double)bytemap_bytes(&use->wanted);
  return bytes;
}

uint64_t plan_pieces(const plan *p) {
  uint64_t pieces = 0;
  LIST_EACH (use, p->uses) {
    for (bytemap_cursor at = {.map = &use->users}; bytemap_next(&at);) pieces++;
  }
  return pieces;
}

double plan_halo_share(const plan *p) {
  double largest = 0;
  LIST_EACH (use, p->uses) {
    uint64_t halos = 0, all = bytemap_bytes(&use->wanted);
    for (bytemap_cursor at = {.map = &use->wanted}; bytemap_next_amount(&at);)
      if (at.value >> lowest_of(at.value) == 3) halos += rect_bytes(at.rect);
    if (halos < all / 2) largest = fmax(largest, (double)halos / (double)all);
  }
  return largest;
}

double plan_replicated_bytes(const plan *p) {
  double bytes = 0;
  LIST_EACH (use, p->uses) {
    for (bytemap_cursor at = {.map = &use->wanted}; bytemap_next_amount(&at);)
      bytes += (double)rect_bytes(at.rect) * (size_of(at.value) - 1);
  }
  return bytes;
}

uint64_t plan_shared_bytes(const plan_use *use) {
  uint64_t bytes = 0;
  for (bytemap_cursor at = {.map = &use->users}; bytemap_next_amount(&at);)
    bytes += rect_bytes(at.rect) * (uint64_t)(size_of(at.value) - 1);
  return bytes;
}

bool plan_is_in_place(const plan *p) {
  LIST_EACH (use, p->uses) {
    if (!use_is_in_place(use) && is_mirrored(use->allocation) &&
        (!route_find(&use->route, use->allocation, &use->wanted) || use->route.missing.count))
      return false;
  }
  return true;
}

int plan_best_device(const plan *p) {
  uint64_t held[MAX_DEVICES] = {0};
  bytemap holders = {0};
  LIST_EACH (use, p->uses) {
    if (bytemap_intersect(&holders, &use->allocation->holders, &use->wanted))
      sets_add_bytes(&holders, held);
  }
  bytemap_free(&holders);
  int best = 0;
  for (int device = 1; device < p->machine->count; device++)
    if (held[device] > held[best]) best = device;
  return best;
}

bool plan_merges_reals(const plan *p) {
  LIST_EACH (m, p->merges) {
    if (m->kind == BY_REDUCTION && m->op == REDUCE_ADD && m->type >= REDUCE_F32) return true;
  }
  return false;
}
