// The model's queues. The times are those of an H100 with CUDA 13.0.
#include "runtime/device/model/model.h"

#include "runtime/base/list.h"
#include "runtime/device/fused_copy.h"

#include <math.h>

// On the host, and then on a device.
static const double seconds_to_launch = 4.1e-6, seconds_for_an_event = 0.25e-6,
                    seconds_to_wake = 3e-6, seconds_to_make_a_node = 8e-6;
static const double between_operations = 2e-6, between_queues = 4e-6, between_nodes = 1.5e-6;

static const double host_bytes_per_second = 25e9;

// The driver makes the host wait when a queue holds this many operations.
enum { QUEUE_DEPTH = 1024 };

struct device_queue {
  int device;
  double free_at, ends[QUEUE_DEPTH]; // a ring
  unsigned next;
};

struct device_event {
  double at;
};

typedef struct {
  int to, from;
  uint64_t bytes;
} device_transfer;

// What a launch takes, whenever it runs.
typedef struct {
  int device;
  double seconds;
  device_transfer transfers[MAX_FUSED_COPIES];
  size_t transfer_count, after_count;
  uint16_t after[MAX_NODE_WAITS];
  double end;
} task;

struct device_graph {
  size_t count;
  task tasks[];
};

static model_machine described;
static double sending[MAX_DEVICES], receiving[MAX_DEVICES],
    shared_free_at; // when each link is free
static double computing[MAX_DEVICES];
static bool by_threads;

static void call_driver(double seconds) {
  model.now += by_threads ? seconds / speed_up_by_threads(devices.count) : seconds;
}

// Returns when it ends.
static double transfer(double start, device_transfer t) {
  if (t.to == t.from) return start + 2 * (double)t.bytes / devices.speeds.memory_bytes_per_second;
  bool has_host = t.to == HOST || t.from == HOST;
  double rate =
      has_host && described.has_peers ? host_bytes_per_second : described.link_bytes_per_second;
  double seconds = (double)t.bytes / rate, end = start + seconds;
  if (t.from != HOST) end = fmax(end, sending[t.from] = fmax(start, sending[t.from]) + seconds);
  if (t.to != HOST) end = fmax(end, receiving[t.to] = fmax(start, receiving[t.to]) + seconds);
  if (described.shared_links)
    end =
        fmax(end, shared_free_at = fmax(start, shared_free_at) + seconds / described.shared_links);
  return end + described.link_latency;
}

// Devices that share a bus slow one another before it is full. The exponent fits lanes.
static double seconds_of(double share) {
  const double softness = 1.5;
  double own = share * model.work.seconds,
         bus = fmin(model.work.bus_seconds, model.work.seconds / 2);
  return share > 0 && share < 1
             ? pow(pow(own, softness) + pow(fmin(bus, 8 * own), softness), 1 / softness)
             : own;
}

static double run(const task *t, double start) {
  double end = start;
  if (t->seconds > 0) end = computing[t->device] = fmax(start, computing[t->device]) + t->seconds;
  for (size_t i = 0; i < t->transfer_count; i++) end = fmax(end, transfer(start, t->transfers[i]));
  return end;
}

static double begin(device_queue *q) {
  model.now = fmax(model.now, q->ends[q->next % QUEUE_DEPTH]);
  call_driver(seconds_to_launch);
  return fmax(q->free_at, model.now) + between_operations;
}

static cudaError_t end_at(device_queue *q, double end) {
  q->ends[q->next++ % QUEUE_DEPTH] = q->free_at = end;
  model.end = fmax(model.end, end);
  return cudaSuccess;
}

static void describe(int device, const device_launch *l, task *out) {
  const copy_arguments *fused = (const void *)l->arguments;
  bool copies = l->trusted && strcmp((const char *)l->function, FUSED_COPY_KERNEL) == 0;
  out->device = device;
  out->seconds = copies ? 0 : l->seconds;
  out->transfer_count = copies ? fused->count : 0;
  for (size_t i = 0; i < out->transfer_count; i++) {
    const fused_copy *c = &fused->copies[i];
    out->transfers[i] =
        (device_transfer){model_device_at(c->to), model_device_at(c->from), c->width * c->rows};
  }
}

static cudaError_t launch(device_queue *q, const device_launch *l) {
  task t;
  describe(q->device, l, &t);
  return end_at(q, run(&t, begin(q)));
}

void model_compute(device_queue *queue, double share) {
  call_driver(seconds_to_launch); // the library's own
  end_at(queue, run(&(task){queue->device, .seconds = seconds_of(share)}, begin(queue)));
}

static cudaError_t copy(device_queue *q, const device_copy *c) {
  device_transfer t = {c->to.device, c->from.device, c->width * c->rows};
  if (model.work.is_on_the_host && (t.to == HOST || t.from == HOST))
    return end_at(q, fmax(q->free_at, model.now));
  return end_at(q, transfer(begin(q), t));
}

static cudaError_t fill(device_queue *q, byte_rect addresses, uint8_t value) {
  (void)value;
  return end_at(q,
                begin(q) + (double)rect_bytes(addresses) / devices.speeds.memory_bytes_per_second);
}

static cudaError_t call(device_queue *q, void (*function)(void *), void *argument) {
  (void)function, (void)argument;
  return end_at(q, begin(q));
}

static cudaError_t make_graph(const device_node *nodes, size_t count, device_graph **out) {
  device_graph *g = *out = malloc(sizeof *g + count * sizeof *g->tasks);
  TRY(allocated(g));
  for (g->count = 0; g->count < count; g->count++, nodes++) {
    task *t = &g->tasks[g->count];
    describe(nodes->device, &nodes->launch, t);
    for (t->after_count = 0; t->after_count < nodes->after_count; t->after_count++)
      t->after[t->after_count] = nodes->after[t->after_count];
  }
  model.now += (double)count * seconds_to_make_a_node;
  return cudaSuccess;
}

static cudaError_t update_graph(device_graph *g, size_t index, const device_node *node) {
  describe(node->device, &node->launch, &g->tasks[index]);
  model.now += seconds_to_launch / 2;
  return cudaSuccess;
}

static cudaError_t launch_graph(device_queue *q, device_graph *g) {
  double start = begin(q) + between_queues, end = start;
  for (task *t = g->tasks; t < g->tasks + g->count; t++) {
    double ready = start;
    for (size_t i = 0; i < t->after_count; i++) ready = fmax(ready, g->tasks[t->after[i]].end);
    end = fmax(end, t->end = run(t, ready + between_nodes));
  }
  return end_at(q, end);
}

static void free_graph(device_graph *g) {
  free(g);
}

static cudaError_t queue_new(int device, int priority, device_queue **out) {
  (void)priority;
  model_await_start(device);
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
  call_driver(seconds_for_an_event);
  e->at = q->free_at = fmax(q->free_at, model.now);
  return cudaSuccess;
}

static cudaError_t wait_for(device_queue *q, device_event *e) {
  call_driver(seconds_for_an_event);
  q->free_at = fmax(q->free_at, e->at + between_queues);
  return cudaSuccess;
}

static cudaError_t query(device_event *e) {
  return e->at <= model.now ? cudaSuccess : cudaErrorNotReady;
}

static cudaError_t finish(device_event *e) {
  model.now = fmax(model.now + seconds_for_an_event, e->at + seconds_to_wake);
  return cudaSuccess;
}

static cudaError_t elapsed(device_event *start, device_event *end, float *milliseconds) {
  *milliseconds = (float)(1e3 * (end->at - start->at));
  return cudaSuccess;
}

static cudaError_t native_stream(device_queue *q, int64_t *out) {
  *out = (int64_t)q;
  return cudaSuccess;
}

// It comes once for each split operation, whose bookkeeping takes the runtime this long.
static void submit(submission how) {
  if (how != BY_THE_CALLER) model.now += 6e-6;
  by_threads = how != BY_THE_CALLER;
}

void model_add_queues(device_backend *entries, const model_machine *machine_described) {
  described = *machine_described;
  SET_QUEUE_ENTRIES(entries);
  entries->copy = copy;
  entries->fill = fill;
  entries->launch = launch;
  entries->graphs = (device_graphs){make_graph, update_graph, launch_graph, free_graph};
  entries->native_stream = native_stream;
  entries->submit = submit;
  entries->time_of = seconds_of;
}
