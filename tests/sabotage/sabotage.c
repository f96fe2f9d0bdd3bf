// Linked into a copy of the runtime that only tests use. It does nothing unless one of these is
// set:
//
//   SABOTAGE_CALLS=FIRST-LAST   these calls to devices fail, counted from 1
//   SABOTAGE_GRAPHS=1           CPU devices have graphs: see graphs.c
//   SABOTAGE_KERNEL=NAME        launches of this kernel succeed without running
//   SABOTAGE_LAYOUT=SEED        grids are cut in the ways that otherwise only timings bring about
//   SABOTAGE_OBSERVE=1          even a few shared bytes are marked and scouted
//   SABOTAGE_SPREAD=1           no launch follows its data to a single device
//   SABOTAGE_TRUST=1            no split is checked
//   SABOTAGE_WAYS=1             `auto` splits every second launch or call, and no others
//   SABOTAGE_WIDTHS=SEED        `auto` rehearses, and changes its width, at random
//
// With the first or SABOTAGE_KERNEL it names on stderr the first call that fails, and whatever is
// still held when the devices close.
#include "runtime/execute/weigh.h"
#include "runtime/policy/evidence.h"
#include "runtime/policy/homes.h"
#include "tests/sabotage/graphs.h"

#include <stdatomic.h>
#include <stdio.h>

cudaError_t __real_devices_open(void);
const reason *__real_evidence_judge(const evidence *e, doubts d, uint64_t launch, bool *must_check);
cudaError_t __real_weigh(operation *o, const reason **why_not, int *width);
void __real_width_judge(policy *all);
bool __real_homes_follow(const policy *all, const plan *p, uint64_t layers, int width, layout *l);
size_t __real_layout_parts(const layout *l, const uint32_t grid[3], part parts[MAX_PARTS]);
size_t __real_layout_bands(const layout *l, uint64_t layers, layout_band bands[MAX_PARTS]);

typedef enum { RESERVATIONS, MAPPINGS, PINNED_BLOCKS, QUEUES, EVENTS, MODULES, RESOURCES } resource;

static device_backend real, sabotaged;
static atomic_ulong calls;
static unsigned long first_failing, last_failing;
static long held[RESOURCES];
static const char *skipped_name;
static device_function *skipped[MAX_DEVICES];
static size_t skipped_count;

static bool fails(const char *name) {
  unsigned long number = ++calls;
  if (number == first_failing) fprintf(stderr, "sabotage: %s fails\n", name);
  return number >= first_failing && number <= last_failing;
}

static cudaError_t acquired(resource kind, cudaError_t status) {
  held[kind] += status == cudaSuccess;
  return status;
}

#define MAY_FAIL(name, parameters, arguments)                                                      \
  static cudaError_t sabotaged_##name parameters {                                                 \
    return fails(#name) ? cudaErrorUnknown : real.name arguments;                                  \
  }
#define ACQUIRES(kind, name, parameters, arguments)                                                \
  static cudaError_t sabotaged_##name parameters {                                                 \
    return fails(#name) ? cudaErrorMemoryAllocation : acquired(kind, real.name arguments);         \
  }
#define RELEASES(kind, name, parameters, arguments)                                                \
  static void sabotaged_##name parameters {                                                        \
    held[kind]--;                                                                                  \
    real.name arguments;                                                                           \
  }

// clang-format off
ACQUIRES(RESERVATIONS, reserve, (int device, uint64_t size, uint64_t *at), (device, size, at))
RELEASES(RESERVATIONS, unreserve, (int device, uint64_t at, uint64_t size), (device, at, size))
ACQUIRES(MAPPINGS, map, (int device, uint64_t at, uint64_t size), (device, at, size))
RELEASES(MAPPINGS, unmap, (int device, uint64_t at, uint64_t size), (device, at, size))
ACQUIRES(PINNED_BLOCKS, pin, (uint64_t size, void **out), (size, out))
RELEASES(PINNED_BLOCKS, unpin, (void *memory), (memory))
ACQUIRES(QUEUES, queue_new, (int device, int priority, device_queue **out), (device, priority, out))
RELEASES(QUEUES, queue_free, (device_queue *queue), (queue))
ACQUIRES(EVENTS, event_new, (int device, bool timed, device_event **out), (device, timed, out))
RELEASES(EVENTS, event_free, (device_event *event), (event))
ACQUIRES(MODULES, load, (int device, const device_code *code, device_module **out),
         (device, code, out))
RELEASES(MODULES, unload, (device_module *module), (module))
MAY_FAIL(copy, (device_queue *queue, const device_copy *copy), (queue, copy))
MAY_FAIL(fill, (device_queue *queue, byte_rect bytes, uint8_t value), (queue, bytes, value))
MAY_FAIL(call, (device_queue *queue, void (*body)(void *), void *data), (queue, body, data))
MAY_FAIL(record, (device_queue *queue, device_event *event), (queue, event))
MAY_FAIL(wait, (device_queue *queue, device_event *event), (queue, event))
MAY_FAIL(variable, (device_module *module, const char *name, const void *symbol, uint64_t *at),
         (module, name, symbol, at))
MAY_FAIL(limits, (device_function *function, device_limits *out), (function, out))
// clang-format on

static cudaError_t sabotaged_function(device_module *module, const char *name, const void *symbol,
                                      device_function **out) {
  if (fails("function")) return cudaErrorUnknown;
  TRY(real.function(module, name, symbol, out));
  if (skipped_name && strcmp(name, skipped_name) == 0 && skipped_count < MAX_DEVICES)
    skipped[skipped_count++] = *out;
  return cudaSuccess;
}

static cudaError_t sabotaged_launch(device_queue *queue, const device_launch *launch) {
  for (size_t i = 0; i < skipped_count; i++)
    if (skipped[i] == launch->function) return cudaSuccess;
  return fails("launch") ? cudaErrorUnknown : real.launch(queue, launch);
}

// A real wait fails only once the work has stopped.
static cudaError_t sabotaged_finish(device_event *event) {
  TRY(real.finish(event));
  return fails("finish") ? cudaErrorUnknown : cudaSuccess;
}

static void sabotaged_close(void) {
  static const char *const names[] = {"reservations", "mappings", "pinned blocks",
                                      "queues",       "events",   "modules"};
  for (resource kind = 0; kind < RESOURCES; kind++)
    if (held[kind]) fprintf(stderr, "sabotage: %ld %s leaked\n", held[kind], names[kind]);
  real.close();
}

cudaError_t __wrap_devices_open(void) {
  TRY(__real_devices_open());
  if (getenv("SABOTAGE_GRAPHS")) add_graphs();
  char *range = getenv("SABOTAGE_CALLS");
  skipped_name = getenv("SABOTAGE_KERNEL");
  if (!range && !skipped_name) return cudaSuccess;
  if (range) {
    first_failing = strtoul(range, &range, 10);
    last_failing = *range ? strtoul(range + 1, NULL, 10) : first_failing;
  }
  sabotaged = real = *backend;
#define REPLACE(name) sabotaged.name = sabotaged_##name
  REPLACE(reserve), REPLACE(unreserve), REPLACE(map), REPLACE(unmap), REPLACE(pin), REPLACE(unpin);
  REPLACE(queue_new), REPLACE(queue_free), REPLACE(copy), REPLACE(fill), REPLACE(launch);
  REPLACE(call), REPLACE(event_new), REPLACE(event_free), REPLACE(record), REPLACE(wait);
  REPLACE(finish), REPLACE(load), REPLACE(unload), REPLACE(function), REPLACE(variable);
  REPLACE(limits), REPLACE(close);
  backend = &sabotaged;
  return cudaSuccess;
}

static unsigned draw_below(uint64_t *state, unsigned limit) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  return (unsigned)(*state >> 33) % limit;
}

static layout changed_at_random(const layout *l) {
  static uint64_t state;
  const char *seed = getenv("SABOTAGE_LAYOUT");
  layout changed = *l;
  if (!seed) return changed;
  if (!state) state = strtoull(seed, NULL, 10);
  if (l->axis != BY_TRIPS) {
    changed.rounds = draw_below(&state, 3) ? 1 : 2 + (int)draw_below(&state, MAX_ROUNDS - 1);
    changed.edges = changed.rounds == 1 ? draw_below(&state, 3) : 0;
  }
  bool is_uneven = draw_below(&state, 2); // even bands repeat, and are moved as one
  changed.reversed = !draw_below(&state, 4);
  for (int device = 0; is_uneven && device < l->width; device++)
    changed.weights[device] = EVEN_WEIGHT / 2 + draw_below(&state, EVEN_WEIGHT);
  return changed;
}

size_t __wrap_layout_parts(const layout *l, const uint32_t grid[3], part parts[MAX_PARTS]) {
  layout changed = changed_at_random(l);
  return __real_layout_parts(&changed, grid, parts);
}

size_t __wrap_layout_bands(const layout *l, uint64_t layers, layout_band bands[MAX_PARTS]) {
  layout changed = l->axis == BY_TRIPS ? changed_at_random(l) : *l;
  return __real_layout_bands(&changed, layers, bands);
}

bool __wrap_homes_follow(const policy *all, const plan *p, uint64_t layers, int width, layout *l) {
  layout followed = *l;
  layout_band bands[MAX_PARTS];
  if (!__real_homes_follow(all, p, layers, width, &followed) ||
      (getenv("SABOTAGE_SPREAD") && __real_layout_bands(&followed, layers, bands) < 2))
    return false;
  *l = followed;
  return true;
}

bool __real_plan_is_worth_observing(double bytes);

bool __wrap_plan_is_worth_observing(double bytes) {
  return getenv("SABOTAGE_OBSERVE") ? bytes > 0 : __real_plan_is_worth_observing(bytes);
}

const reason *__wrap_evidence_judge(const evidence *e, doubts d, uint64_t launch,
                                    bool *must_check) {
  *must_check = false;
  return getenv("SABOTAGE_TRUST") ? NULL : __real_evidence_judge(e, d, launch, must_check);
}

cudaError_t __wrap_weigh(operation *o, const reason **why_not, int *width) {
  if (!getenv("SABOTAGE_WAYS") || !o->timed) return __real_weigh(o, why_not, width);
  o->habit->launches++;
  if (!*why_not && o->timed->profile.launches % 2 == 0) *why_not = WHY(NO_GAIN);
  return cudaSuccess;
}

void __wrap_width_judge(policy *all) {
  static uint64_t state;
  const char *seed = getenv("SABOTAGE_WIDTHS");
  if (!seed) {
    __real_width_judge(all);
    return;
  }
  if (!state) state = strtoull(seed, NULL, 10);
  all->penalty = 1e9; // so that no operation calls for a change itself
  if (all->way == ON_ONE && !all->rehearsal.way) {
    all->era++;
    all->rehearsal.way = 1 + (int)draw_below(&state, 2);
  } else if (!draw_below(&state, 5)) {
    all->next_way =
        all->way == ON_ONE ? 1 + (int)draw_below(&state, 2) : (int)draw_below(&state, 2);
  }
}
