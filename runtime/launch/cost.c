#include "runtime/launch/cost.h"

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

static uint64_t holders_where_missing(uint64_t holders, uint64_t missing, uint64_t device) {
  return missing & device ? holders : 0;
}

// Each device's link carries one copy at a time in each direction.
move_cost cost_of_mirroring_use(const plan_use *use) {
  const allocation *a = use->allocation;
  move_cost cost = {0};
  bytemap missing = {0}, sources = {0};
  if (!is_mirrored(a) || use_is_in_place(use)) return cost;
  if (!directory_missing(&missing, a, &use->wanted) ||
      (missing.count && a->fills.count && !bytemap_subtract(&missing, &missing, &a->fills))) {
    bytemap_free(&missing);
    return (move_cost){2 * (double)a->size,
                       2 * seconds_to_copy(rect_of((byte_range){0, a->size}), 0, devices.count - 1),
                       2 * devices.count};
  }
  double sending[MAX_DEVICES] = {0};
  uint64_t receivers = sets_union(&missing);
  EACH_DEVICE (device, receivers) {
    double receiving = 0;
    bytemap_combine(&sources, &a->holders, &missing, holders_where_missing, set_of(device));
    for (bytemap_cursor at = {.map = &sources}; bytemap_next(&at);) {
      double seconds = seconds_to_copy(at.rect, device, lowest_of(at.value));
      cost.bytes += (double)rect_bytes(at.rect);
      cost.calls += rect_bytes(at.rect) > BATCH_LARGEST_COPY ? devices.speeds.calls_per_copy : 0;
      cost.seconds =
          fmax(cost.seconds, fmax(receiving += seconds, sending[lowest_of(at.value)] += seconds));
    }
  }
  cost.seconds = fmax(cost.seconds, cost_of_shared_links(cost.bytes));
  add_fixed_costs(&cost, receivers);
  bytemap_free(&missing);
  bytemap_free(&sources);
  return cost;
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

double cost_of_launch(const plan *p, double work, move_cost moves) {
  double host = ((double)p->parts.count + moves.calls) * devices.speeds.seconds_per_call;
  double hand_over = has_several(p->devices) ? seconds_to_split : 0;
  return hand_over + fmax(host, seconds_between_operations + work + moves.seconds);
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
  bytemap missing = {0};
  bool in_place = true;
  LIST_EACH (use, p->uses) {
    in_place = in_place &&
               (use_is_in_place(use) || !is_mirrored(use->allocation) ||
                (directory_missing(&missing, use->allocation, &use->wanted) && !missing.count));
  }
  bytemap_free(&missing);
  return in_place;
}

int plan_best_device(const plan *p) {
  uint64_t held[MAX_DEVICES] = {0};
  bytemap holders = {0};
  LIST_EACH (use, p->uses) {
    if (!bytemap_intersect(&holders, &use->allocation->holders, &use->wanted)) continue;
    for (bytemap_cursor at = {.map = &holders}; bytemap_next(&at);)
      EACH_DEVICE (device, at.value) {
        held[device] += rect_bytes(at.rect);
      }
  }
  bytemap_free(&holders);
  int best = 0;
  for (int device = 1; device < devices.count; device++)
    if (held[device] > held[best]) best = device;
  return best;
}
