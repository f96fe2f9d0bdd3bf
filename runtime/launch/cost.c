#include "runtime/launch/cost.h"

#include "runtime/base/settings.h"
#include "runtime/memory/batch.h"
#include "runtime/memory/directory.h"

#include <math.h>

// On the device: from one operation's end to the next one's start, and for each row of a copy.
static const double seconds_between_operations = 3e-6, seconds_per_row = 5e-9;

// What any split launch takes on top, in events and in the runtime's own bookkeeping.
static const double seconds_to_split = 12e-6;

double cost_of_work(const plan *p) {
  return fmax(p->busiest_instructions / devices.speeds.instructions_per_second,
              p->busiest_bytes / devices.speeds.memory_bytes_per_second);
}

static double seconds_to_copy(byte_rect r, int to, int from) {
  const device_speeds *speeds = &devices.speeds;
  if (devices.machine[to] != devices.machine[from])
    return speeds->network_latency + (double)rect_bytes(r) / speeds->network_bytes_per_second;
  return (double)r.rows * seconds_per_row + (double)rect_bytes(r) / speeds->link_bytes_per_second;
}

// A device's small copies are fused into one operation, after one at each source without peers.
static void add_fixed_costs(move_cost *cost, uint64_t receivers) {
  if (!receivers) return;
  cost->calls += size_of(receivers) * devices.speeds.calls_per_copy;
  cost->seconds += 2 * seconds_between_operations * devices.speeds.calls_per_copy;
}

// The least time in which that many bytes pass, in all, where devices share their links; else 0.
static double cost_of_shared_links(double bytes) {
  const device_speeds *speeds = &devices.speeds;
  return speeds->shared_links ? bytes / speeds->link_bytes_per_second / speeds->shared_links : 0;
}

// Each device's link carries one copy at a time in each direction.
static move_cost cost_of_route(const route *r) {
  move_cost cost = {0};
  double sending[MAX_DEVICES] = {0}, receiving[MAX_DEVICES] = {0};
  uint64_t receivers = 0;
  LIST_EACH (l, r->legs) {
    if (l->from == FROM_A_FILL) continue;
    double seconds = seconds_to_copy(l->bytes, l->to, l->from);
    receivers |= set_of(l->to);
    cost.bytes += (double)rect_bytes(l->bytes);
    cost.calls += rect_bytes(l->bytes) > BATCH_LARGEST_COPY ? devices.speeds.calls_per_copy : 0;
    cost.seconds =
        fmax(cost.seconds, fmax(receiving[l->to] += seconds, sending[l->from] += seconds));
  }
  cost.seconds = fmax(cost.seconds, cost_of_shared_links(cost.bytes));
  add_fixed_costs(&cost, receivers);
  return cost;
}

// Where there is no route, all of the allocation is gathered and sent out again.
move_cost cost_of_mirroring_use(plan_use *use) {
  const allocation *a = use->allocation;
  if (!is_mirrored(a) || use_is_in_place(use)) return (move_cost){0};
  if (route_find(&use->route, a, &use->wanted)) return cost_of_route(&use->route);
  double seconds = seconds_to_copy(rect_of((byte_range){0, a->size}), 0, devices.count - 1);
  return moves_scaled((move_cost){(double)a->size, seconds, devices.count}, 2);
}

move_cost cost_of_exchange(double bytes, int width) {
  double moved = bytes * (width - 1) / width;
  double seconds = moved / width / devices.speeds.link_bytes_per_second;
  return (move_cost){moved, fmax(seconds, cost_of_shared_links(moved)),
                     width * (width - 1) * devices.speeds.calls_per_copy};
}

move_cost cost_of_mirroring(const plan *p) {
  move_cost cost = {0};
  LIST_EACH (use, p->uses) {
    cost = moves_added(cost, cost_of_mirroring_use(use));
  }
  return cost;
}

move_cost cost_of_merging(const plan *p) {
  move_cost cost = {0};
  double at_root[MAX_DEVICES] = {0};
  LIST_EACH (m, p->merges) {
    double others = size_of(m->writers) - 1, bytes = (double)rect_bytes(m->bytes);
    cost.bytes += others * bytes;
    cost.calls += 2 + others * (devices.speeds.calls_per_copy - 1) + (m->reduces ? others : 1);
    at_root[m->root] +=
        others * seconds_to_copy(m->bytes, m->root, 63 - __builtin_clzll(m->writers)) +
        4 * seconds_between_operations +
        (others + 4) * bytes / devices.speeds.memory_bytes_per_second;
    cost.seconds = fmax(cost.seconds, at_root[m->root]);
  }
  return cost;
}

double cost_of_option(const option *o, double work_factor, move_cost mirroring) {
  move_cost moves = moves_added(mirroring, o->merging);
  double host = (o->calls + moves.calls) * devices.speeds.seconds_per_call;
  return (o->width > 1 ? seconds_to_split : 0) +
         fmax(host, seconds_between_operations + work_factor * o->work + moves.seconds);
}

// MGPU_SPLIT=always wants the fewest bytes moved, on as many devices as can be had.
double option_score(const option *o, double work_factor) {
  double replicated = o->replicated_bytes / 4;
  move_cost mirroring = moves_added(o->mirroring, o->exchange);
  if (settings.split != SPLIT_AUTO) {
    move_cost moves = moves_added(mirroring, o->merging);
    return (moves.bytes + replicated + 64 * moves.calls + 1) *
               pow((double)devices.count / o->width, 3) +
           (o->fits ? 0 : 1e18);
  }
  mirroring.seconds += replicated / o->width / devices.speeds.link_bytes_per_second;
  return cost_of_option(o, work_factor, mirroring) + (o->fits ? 0 : 1e6);
}

int cost_best_width(double work, double least_share, double *seconds) {
  double calls_each = 1 + devices.speeds.calls_per_copy;
  int best = devices.count;
  *seconds = INFINITY;
  for (int width = devices.count; width >= 2; width /= 2) {
    double estimate = fmax(width * calls_each * devices.speeds.seconds_per_call,
                           work * fmax(1.0 / width, least_share) + 2 * seconds_between_operations) +
                      seconds_to_split;
    if (estimate < *seconds) {
      *seconds = estimate;
      best = width;
    }
  }
  return best;
}

double plan_data_bytes(const plan *p) {
  double bytes = 0;
  LIST_EACH (use, p->uses) bytes += (double)bytemap_bytes(&use->wanted);
  return bytes;
}

double plan_halo_share(const plan *p) {
  double largest = 0;
  LIST_EACH (use, p->uses) {
    uint64_t halos = 0, all = bytemap_bytes(&use->wanted);
    for (bytemap_cursor at = {.map = &use->wanted}; bytemap_next(&at);)
      if (at.value >> lowest_of(at.value) == 3) halos += rect_bytes(at.rect);
    if (halos < all / 2) largest = fmax(largest, (double)halos / (double)all);
  }
  return largest;
}

double plan_replicated_bytes(const plan *p) {
  double bytes = 0;
  LIST_EACH (use, p->uses) {
    for (bytemap_cursor at = {.map = &use->wanted}; bytemap_next(&at);)
      bytes += (double)rect_bytes(at.rect) * (size_of(at.value) - 1);
  }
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
  for (int device = 1; device < devices.count; device++)
    if (held[device] > held[best]) best = device;
  return best;
}
