// Gives CPU devices graphs, so that replay is tested without a GPU. Their nodes are dealt over
// queues of their own, and so only their edges keep them in order. No launch has bounds then, since
// those do not last while it is held.
#include "tests/sabotage/graphs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { QUEUES = 3 }; // for each device

typedef struct {
  device_node own;
  uint8_t *arguments;
  uint16_t after[MAX_NODE_WAITS];
  device_event *end;
} node;

struct device_graph {
  size_t count;
  node nodes[];
};

static device_backend real, entries;
static device_queue *queues[MAX_DEVICES][QUEUES];
static unsigned long launched_nodes, updated_nodes;
static _Atomic unsigned long launches;

unsigned long mgpu_test_launches(void) {
  return launches;
}

static cudaError_t launch_unbounded(device_queue *queue, const device_launch *launch) {
  device_launch own = *launch;
  own.bounds = NULL;
  own.bounds_count = 0;
  own.trusted = true;
  launches++;
  return real.launch(queue, &own);
}

static cudaError_t update(device_graph *g, size_t index, const device_node *given) {
  memcpy(g->nodes[index].arguments, given->launch.arguments, given->launch.argument_bytes);
  updated_nodes++;
  return cudaSuccess;
}

static cudaError_t make(const device_node *given, size_t count, device_graph **out) {
  device_graph *g = *out = calloc(1, sizeof *g + count * sizeof *g->nodes);
  TRY(allocated(g));
  for (node *n = g->nodes; g->count < count; g->count++, n++, given++) {
    n->own = *given;
    TRY(allocated(
        (n->own.launch.arguments = n->arguments = malloc(given->launch.argument_bytes + 1))));
    memcpy(n->arguments, given->launch.arguments, given->launch.argument_bytes);
    for (size_t i = 0; i < given->after_count; i++) n->after[i] = given->after[i];
    TRY(real.event_new(given->device, false, &n->end));
  }
  return cudaSuccess;
}

static cudaError_t launch_node(const device_graph *g, const node *n, device_event *start) {
  device_queue **own = &queues[n->own.device][launched_nodes++ % QUEUES];
  if (!*own) TRY(real.queue_new(n->own.device, 0, own));
  TRY(real.wait(*own, start));
  for (size_t i = 0; i < n->own.after_count; i++) TRY(real.wait(*own, g->nodes[n->after[i]].end));
  TRY(launch_unbounded(*own, &n->own.launch));
  return real.record(*own, n->end);
}

// Only an event of the queue's own device can be recorded in it.
static struct {
  device_queue *queue;
  int device;
} made[1024];
static size_t made_count;

static cudaError_t queue_new(int device, int priority, device_queue **out) {
  TRY(allocated(made_count < sizeof made / sizeof *made));
  TRY(real.queue_new(device, priority, out));
  made[made_count].queue = *out;
  made[made_count++].device = device;
  return cudaSuccess;
}

static cudaError_t launch_graph(device_queue *queue, device_graph *g) {
  device_event *start;
  size_t index = made_count - 1;
  while (made[index].queue != queue) index--;
  TRY(real.event_new(made[index].device, false, &start));
  TRY(real.record(queue, start));
  for (const node *n = g->nodes; n < g->nodes + g->count; n++) TRY(launch_node(g, n, start));
  for (const node *n = g->nodes; n < g->nodes + g->count; n++) TRY(real.wait(queue, n->end));
  real.event_free(start);
  return cudaSuccess;
}

static void free_graph(device_graph *g) {
  for (node *n = g->nodes; n < g->nodes + g->count; n++) {
    real.event_free(n->end);
    free(n->arguments);
  }
  free(g);
}

static void tell(void) {
  fprintf(stderr, "graphs: %lu nodes launched, %lu updated\n", launched_nodes, updated_nodes);
}

static void close_all(void) {
  for (int device = 0; device < MAX_DEVICES; device++)
    for (int i = 0; i < QUEUES; i++)
      if (queues[device][i]) real.queue_free(queues[device][i]);
  memset(queues, 0, sizeof queues);
  real.close();
}

void add_graphs(void) {
  if (!real.launch) atexit(tell);
  entries = real = *backend;
  entries.launch = launch_unbounded;
  entries.queue_new = queue_new;
  entries.close = close_all;
  entries.graphs = (device_graphs){make, update, launch_graph, free_graph};
  backend = &entries;
  devices.speeds.instructions_per_second = devices.speeds.memory_bytes_per_second = 1e15;
}
