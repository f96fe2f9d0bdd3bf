// Linked into a copy of the runtime that only tests use. Its devices compute nothing: they keep
// the time that a made-up machine would take, on a clock that only the runtime's calls advance. So
// the choices of MGPU_SPLIT=auto can be tested with no GPU, and come out the same in every run.
//
//   CLOCKWORK_LINK=BYTES     that a device's link carries in a second
//   CLOCKWORK_SHARED=1       all devices take turns on one link, and the runtime is not told
#include "runtime/base/settings.h"
#include "runtime/device/device.h"
#include "runtime/memory/kernels.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

cudaError_t __real_devices_open(void);
int __real_clock_gettime(clockid_t clock, struct timespec *out);

enum { QUEUE_DEPTH = 256 };
static const double host_call = 2e-6, between_operations = 3e-6, each_thread = 50e-12,
                    to_pin = 5e-3;

struct device_queue {
  int device;
  double free_at, ends[QUEUE_DEPTH]; // a ring
  unsigned next;
};

struct device_event {
  double at;
};

static double now, link_speed, link_free_at[MAX_DEVICES];
static bool link_is_shared;

int __wrap_clock_gettime(clockid_t clock, struct timespec *out) {
  if (clock != CLOCK_MONOTONIC) return __real_clock_gettime(clock, out);
  now += 1e-6;
  *out = (struct timespec){(time_t)now, (long)(1e9 * (now - floor(now)))};
  return 0;
}

// The host is held up only by a queue that is full.
static cudaError_t occupy(device_queue *q, double seconds, double bytes_on_link) {
  double *slot = &q->ends[q->next++ % QUEUE_DEPTH];
  double *link = &link_free_at[link_is_shared ? 0 : q->device];
  now = fmax(now, *slot) + host_call;
  q->free_at = fmax(q->free_at, now) + between_operations + seconds;
  if (bytes_on_link > 0) q->free_at = *link = fmax(q->free_at, *link) + bytes_on_link / link_speed;
  *slot = q->free_at;
  return cudaSuccess;
}

static cudaError_t launch(device_queue *q, const device_launch *l) {
  double threads = 1, bytes = 0;
  for (int axis = 0; axis < 3; axis++) threads *= (double)l->grid[axis] * l->block[axis];
  if (!l->trusted || l->argument_bytes != sizeof(copy_arguments))
    return occupy(q, threads * each_thread, 0);
  const copy_arguments *fused = (const void *)l->arguments;
  for (const fused_copy *c = fused->copies; c < fused->copies + fused->count; c++)
    bytes += (double)(c->width * c->rows);
  return occupy(q, 0, bytes);
}

static cudaError_t copy(device_queue *q, const device_copy *c) {
  return occupy(q, 0, c->to.device == c->from.device ? 0 : (double)(c->width * c->rows));
}

static cudaError_t fill(device_queue *q, byte_rect addresses, uint8_t value) {
  (void)addresses, (void)value;
  return occupy(q, 0, 0);
}

// Slow, and so a one-off delay for whatever first needs a route through the host.
static cudaError_t pin(uint64_t size, void **out) {
  now += to_pin;
  return allocated((*out = malloc(size)));
}

static cudaError_t queue_new(int device, int priority, device_queue **out) {
  (void)priority;
  TRY(allocated((*out = calloc(1, sizeof **out))));
  (*out)->device = device;
  return cudaSuccess;
}

static void queue_free(device_queue *q) {
  free(q);
}

static cudaError_t event_new(int device, bool timed, device_event **out) {
  (void)device, (void)timed;
  return allocated((*out = calloc(1, sizeof **out)));
}

static void event_free(device_event *e) {
  free(e);
}

static cudaError_t record(device_queue *q, device_event *e) {
  e->at = fmax(q->free_at, now);
  return cudaSuccess;
}

static cudaError_t wait_for(device_queue *q, device_event *e) {
  q->free_at = fmax(q->free_at, e->at);
  return cudaSuccess;
}

static cudaError_t query(device_event *e) {
  return e->at <= now ? cudaSuccess : cudaErrorNotReady;
}

static cudaError_t finish(device_event *e) {
  now = fmax(now, e->at);
  return cudaSuccess;
}

static cudaError_t elapsed(device_event *start, device_event *end, float *milliseconds) {
  *milliseconds = (float)(1e3 * (end->at - start->at));
  return cudaSuccess;
}

cudaError_t __wrap_devices_open(void) {
  static device_backend entries;
  const char *speed = getenv("CLOCKWORK_LINK");
  TRY(__real_devices_open());
  link_speed = speed ? strtod(speed, NULL) : 300e9;
  link_is_shared = getenv("CLOCKWORK_SHARED");
  devices.multiprocessors = 16;
  devices.speeds = (device_speeds){.instructions_per_second = 3e12,
                                   .memory_bytes_per_second = 500e9,
                                   .link_bytes_per_second = 20e9,
                                   .seconds_per_call = host_call,
                                   .calls_per_copy = settings.peer ? 1.2 : 2.5,
                                   .seconds_to_start = 0.002};
  entries = *backend;
#define REPLACE(name) entries.name = name
  REPLACE(queue_new), REPLACE(queue_free), REPLACE(copy), REPLACE(fill), REPLACE(launch);
  REPLACE(event_new), REPLACE(event_free), REPLACE(record), REPLACE(query), REPLACE(finish);
  REPLACE(elapsed), REPLACE(pin);
  entries.wait = wait_for;
  entries.drain = NULL;
  backend = &entries;
  return cudaSuccess;
}
