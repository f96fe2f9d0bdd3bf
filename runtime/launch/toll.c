#include "runtime/launch/toll.h"

static double total;

void toll_take(toll *own, const plan *chosen) {
  bool split = has_several(chosen->devices);
  LIST_EACH (use, chosen->uses) {
    allocation *a = use->allocation;
    if (!use_is_in_place(use)) {
      move_cost cost = cost_of_mirroring_use(use);
      total += cost.seconds;
      if (own) own->mirroring = moves_added(own->mirroring, cost);
      if (a->blame && !split) *a->blame += cost.seconds;
    }
    if (own && split && use->owners.count) a->blame = &own->blame;
  }
}

void toll_forget(const toll *own) {
  for (allocation *a = allocation_from(0); a; a = allocation_after(a))
    if (a->blame == &own->blame) a->blame = NULL;
}

void toll_take_of_all(void) {
  for (allocation *a = allocation_from(0); a; a = allocation_after(a)) {
    if (a->blame) *a->blame += (double)a->size / devices.speeds.link_bytes_per_second;
    a->blame = NULL;
  }
}

double tolls_total(void) {
  return total;
}

void toll_average(toll *mean, const toll *latest, double weight) {
  mean->mirroring = moves_added(moves_scaled(mean->mirroring, 1 - weight),
                                moves_scaled(latest->mirroring, weight));
  mean->blame += weight * (latest->blame - mean->blame);
}
