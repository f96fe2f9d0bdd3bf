// The model's devices, memory and code. The times are those of an H100 with CUDA 13.0.
#include "runtime/device/model/model.h"

#include "runtime/base/clock.h"

#include <math.h>
#include <stdlib.h>

static const double seconds_to_map = 80e-6, seconds_to_pin_a_byte = 0.5e-9,
                    seconds_to_load = 300e-6, seconds_to_find_a_function = 50e-6;

// Far above all real addresses, a program's own among them.
enum { WINDOW_BITS = 48, FIRST_WINDOW = 2, VARIABLES = 1 };

model_state model;
static bool has_peers;
static double ready_at[MAX_DEVICES], prepared_at; // 0 for a device that has not begun to start
static uint64_t variable_bytes;

static void spend(double seconds) {
  model.now += seconds;
  model.starting += seconds;
}

static void prepare(int device, const char *text) {
  if (text || ready_at[device] > 0) return;
  ready_at[device] = prepared_at = fmax(prepared_at, model.now) + devices.speeds.seconds_to_start;
}

static bool is_prepared(void) {
  return model.now >= prepared_at;
}

void model_await_start(int device) {
  if (device > 0) prepare(device, NULL);
  spend(fmax(0, ready_at[device] - model.now));
}

int model_device_at(uint64_t address) {
  return address >> WINDOW_BITS < FIRST_WINDOW ? HOST
                                               : (int)(address >> WINDOW_BITS) - FIRST_WINDOW;
}

static cudaError_t reserve(int device, uint64_t size, uint64_t *address) {
  *address = (uint64_t)(FIRST_WINDOW + device) << WINDOW_BITS;
  return allocated(size < UINT64_C(1) << WINDOW_BITS);
}

static void unreserve(int device, uint64_t address, uint64_t size) {
  (void)device, (void)address, (void)size;
}

static cudaError_t map(int device, uint64_t address, uint64_t size) {
  (void)address, (void)size;
  model_await_start(device);
  if (device > 0) spend(seconds_to_map);
  return cudaSuccess;
}

static void unmap(int device, uint64_t address, uint64_t size) {
  map(device, address, size);
}

static cudaError_t pin(uint64_t size, void **out) {
  spend((double)size * seconds_to_pin_a_byte);
  return allocated((*out = calloc(1, size)));
}

static void unpin(void *memory) {
  free(memory);
}

static bool are_peers(int to, int from, bool may_test) {
  (void)to, (void)from, (void)may_test;
  return has_peers;
}

static bool can_reach(int device, int other, bool may_test) {
  return other == HOST || other == device || are_peers(device, other, may_test);
}

// A module only names its device, and a function is its name.
static cudaError_t load(int device, const device_code *code, device_module **out) {
  model_await_start(device);
  if (device > 0 || code->text) spend(seconds_to_load);
  *out = (device_module *)&ready_at[device];
  return cudaSuccess;
}

static void unload(device_module *module) {
  (void)module;
}

static cudaError_t find_function(device_module *module, const char *name, const void *symbol,
                                 device_function **out) {
  (void)symbol;
  if (module != (device_module *)ready_at) spend(seconds_to_find_a_function);
  *out = (device_function *)name;
  return cudaSuccess;
}

static cudaError_t find_variable(device_module *module, const char *name, const void *symbol,
                                 uint64_t *address) {
  (void)module, (void)name, (void)symbol;
  *address = ((uint64_t)VARIABLES << WINDOW_BITS) + variable_bytes;
  variable_bytes += 16 * GIB;
  return cudaSuccess;
}

static cudaError_t limits(device_function *function, device_limits *out) {
  (void)function;
  *out = (device_limits){PTX_ANY_ARCHITECTURE, 1024, UINT32_MAX, 32};
  return cudaSuccess;
}

static cudaError_t parameter(device_function *function, size_t index, ptx_parameter *out) {
  (void)function, (void)index, (void)out;
  return cudaErrorInvalidValue;
}

static cudaError_t enter(int device) {
  model_await_start(device);
  return cudaSuccess;
}

static cudaError_t texture_new(int device, const struct cudaResourceDesc *resource,
                               const struct cudaTextureDesc *sampling,
                               const struct cudaResourceViewDesc *view, uint64_t *out) {
  static uint64_t last;
  (void)device, (void)resource, (void)sampling, (void)view;
  *out = ++last;
  return cudaSuccess;
}

static void nothing(void) {}

void model_open(const model_machine *described) {
  static device_backend entries;
  static const device_textures textures = {.texture_new = texture_new};
  entries = (device_backend){.are_peers = are_peers,
                             .can_reach = can_reach,
                             .load = load,
                             .unload = unload,
                             .function = find_function,
                             .variable = find_variable,
                             .limits = limits,
                             .parameter = parameter,
                             .prepare = prepare,
                             .is_prepared = is_prepared,
                             .textures = &textures,
                             .enter = enter,
                             .settle = enter,
                             .leave = nothing,
                             .close = nothing};
  SET_MEMORY_ENTRIES(&entries);
  model_add_queues(&entries, described);
  backend = &entries;
  devices = described->told;
  has_peers = described->has_peers;
  model = (model_state){.now = 1, .end = 1};
  clock_follow(&model.now);
}
