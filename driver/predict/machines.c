#include "driver/predict/machines.h"

#include "runtime/base/settings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

// As others report them for H100s.
static const link_kind known[] = {{"nvlink", 375e9, 2e-6, 200e9, true},
                                  {"pcie4", 24e9, 4e-6, 20e9, true},
                                  {"no-peer", 24e9, 4e-6, 20e9, false}};

// What stands in for a CPU device.
static const machine h100 = {.multiprocessors = 132,
                             .first_memory = 80 * GIB,
                             .capacity = {78 * GIB},
                             .speeds = {.instructions_per_second = 25e12,
                                        .memory_bytes_per_second = 3e12,
                                        .seconds_per_call = 4.5e-6,
                                        .seconds_to_start = 0.15}};

bool link_read(const char *name, link_kind *out) {
  for (const link_kind *k = known; k < known + COUNT(known); k++) {
    if (strcmp(name, k->name) != 0) continue;
    *out = *k;
    return true;
  }
  char *unit;
  double rate = strtod(name, &unit);
  rate *= *unit == 'G' ? 1e9 : *unit == 'M' ? 1e6 : 1;
  *out = (link_kind){name, rate, 2e-6, rate, true};
  return (!*unit || is_one_of(unit, "M G MB/s GB/s")) && isfinite(rate) && rate >= 1e6;
}

// Without peers, each byte crosses the host twice, and that carries four links' worth.
model_machine machine_of(const record *r, int gpus, const link_kind *link) {
  machine told = r->is_interpreted ? h100 : r->machine;
  uint64_t capacity =
      settings.memory ? lesser(told.capacity[0], settings.memory) : told.capacity[0];
  told.count = gpus;
  told.take_turns = false;
  told.started = told.in_use = 0;
  for (int device = 0; device < gpus; device++)
    told.capacity[device] = round_down(capacity, DEVICE_GRANULE);
  told.speeds.link_bytes_per_second = link->guess;
  told.speeds.shared_links = link->has_peers ? 0 : 2;
  told.speeds.calls_per_copy = link->has_peers ? 1.2 : 2.5;
  told.speeds.seconds_per_call /= speed_up_by_threads(gpus);
  return (model_machine){told, link->bytes_per_second, link->latency, link->has_peers ? 0 : 4,
                         link->has_peers};
}
