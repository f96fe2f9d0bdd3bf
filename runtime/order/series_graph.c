// Turns a series into a graph's nodes, and keeps the graphs of those that recur.
#include "runtime/base/table.h"
#include "runtime/order/series.h"

// Making a node costs about as much as launching it this many times.
enum { SIGHTINGS_FOR_A_GRAPH = 5 };

// Programs rotate a few pointers from step to step, and each turn gets a graph of its own.
enum { GRAPHS_FOR_A_FORM = 4, FORMS_KEPT = 128, MOST_QUEUES = MAX_NODE_WAITS - 1 };

// Series with the same launches and order, whatever their arguments.
typedef struct {
  unsigned sightings, count;
  struct {
    device_graph *graph;
    uint8_t *arguments; // that its nodes have now
  } graphs[GRAPHS_FOR_A_FORM];
  uint64_t key[];
} form;

// One queue, as far as its commands have been read.
typedef struct {
  uint16_t last;                 // 1 + its latest node, or 0
  uint16_t awaited[MOST_QUEUES]; // likewise, of each queue, for its next node
} track;

typedef struct {
  size_t count;
  device_node nodes[MOST_HELD_LAUNCHES];
  uint64_t numbers[MOST_HELD_LAUNCHES];  // of their operations
  uint16_t previous[MOST_HELD_LAUNCHES]; // 1 + the node before it in its queue, or 0
  LIST(uint16_t) waits;
  LIST(uint64_t) key;
  ticket_set outside; // earlier work that it follows
  track tracks[MOST_QUEUES];
} drawing;

static table forms;
static drawing *drawn;
static bool is_refused; // by the driver

static size_t track_of(const series *s, const queue *q) {
  size_t index = 0;
  while (index < s->before.count && s->before.items[index].queue != q) index++;
  return index;
}

static bool draw_wait(drawing *d, const series *s, const held_command *c) {
  size_t source = track_of(s, c->earlier.queue);
  if (source == s->before.count) return tickets_add(&d->outside, queue_stand_in(c->earlier));
  uint16_t node = d->tracks[source].last,
           *awaited = &d->tracks[track_of(s, c->queue)].awaited[source];
  while (node && d->numbers[node - 1] > c->earlier.number) node = d->previous[node - 1];
  if (node > *awaited) *awaited = node;
  return true;
}

static uint64_t pair(uint32_t high, uint32_t low) {
  return (uint64_t)high << 32 | low;
}

static bool draw_launch(drawing *d, const series *s, const held_command *c) {
  size_t own = track_of(s, c->queue);
  track *t = &d->tracks[own];
  const device_launch *l = &c->launch;
  device_node *node = &d->nodes[d->count];
  *node = (device_node){c->queue->device, *l, NULL, 0};
  node->launch.arguments = s->arguments.items + c->arguments;
  d->numbers[d->count] = c->issued + 1;
  d->previous[d->count] = t->awaited[own] = t->last;
  t->last = (uint16_t)++d->count;
  for (uint16_t *awaited = t->awaited; awaited < t->awaited + s->before.count; *awaited++ = 0) {
    if (*awaited && !(LIST_ADD(d->waits, *awaited - 1) && LIST_ADD(d->key, *awaited))) return false;
    node->after_count += *awaited > 0;
  }
  return LIST_ADD(d->key, (uintptr_t)l->function) &&
         LIST_ADD(d->key, pair((uint32_t)c->queue->number, (uint32_t)l->argument_bytes)) &&
         LIST_ADD(d->key, pair(l->grid[0], l->grid[1])) &&
         LIST_ADD(d->key, pair(l->grid[2], l->shared_bytes)) &&
         LIST_ADD(d->key, pair(l->block[0], l->block[1] << 16 | l->block[2]));
}

static bool draw(drawing *d, const series *s) {
  bool done = true;
  d->count = d->waits.count = d->key.count = d->outside.count = 0;
  memset(d->tracks, 0, s->before.count * sizeof *d->tracks);
  LIST_EACH (t, s->before) done = done && tickets_add(&d->outside, queue_stand_in(*t));
  LIST_EACH (c, s->commands) {
    if (c->kind != HELD_MARK)
      done = done && (c->kind == HELD_WAIT ? draw_wait : draw_launch)(d, s, c);
  }
  for (size_t i = 0, at = 0; done && i < d->count; at += d->nodes[i++].after_count)
    d->nodes[i].after = d->waits.items ? d->waits.items + at : NULL;
  return done;
}

static void release_form(void *record) {
  form *f = record;
  for (unsigned i = 0; i < f->count; i++) {
    backend->graphs.free(f->graphs[i].graph);
    free(f->graphs[i].arguments);
  }
  free(f);
}

static form *form_of(const drawing *d) {
  table_key key = table_key_of(0, d->key.items, d->key.count * sizeof *d->key.items);
  form *f = table_find(&forms, key);
  if (f) return f;
  if (forms.count == FORMS_KEPT) table_clear(&forms, release_form);
  if (!(f = calloc(1, sizeof *f + key.size))) return NULL;
  key.bytes = memcpy(f->key, key.bytes, key.size);
  if (table_set(&forms, key, f)) return f;
  free(f);
  return NULL;
}

static bool differs(const series *s, const device_node *node, const uint8_t *arguments) {
  const device_launch *l = &node->launch;
  return l->argument_bytes && memcmp(l->arguments, arguments + (l->arguments - s->arguments.items),
                                     l->argument_bytes) != 0;
}

static bool add_graph(form *f, const drawing *d, const series *s) {
  uint8_t *arguments = malloc(s->arguments.count + 1);
  if (!arguments) return false;
  if (s->arguments.count) memcpy(arguments, s->arguments.items, s->arguments.count);
  if ((is_refused = backend->graphs.make(d->nodes, d->count, &f->graphs[f->count].graph))) {
    free(arguments);
    return false;
  }
  f->graphs[f->count++].arguments = arguments;
  f->sightings = 0;
  return true;
}

// Changing a node costs about as much as launching it, so few may need that.
static device_graph *graph_for(form *f, const drawing *d, const series *s) {
  size_t fewest = d->count / 4 + 1;
  unsigned best = f->count;
  for (unsigned i = 0; i < f->count && fewest; i++) {
    size_t changes = 0;
    for (size_t node = 0; node < d->count && changes < fewest; node++)
      changes += differs(s, &d->nodes[node], f->graphs[i].arguments);
    if (changes < fewest) best = i, fewest = changes;
  }
  if (best == f->count)
    return ++f->sightings >= SIGHTINGS_FOR_A_GRAPH && f->count < GRAPHS_FOR_A_FORM &&
                   add_graph(f, d, s)
               ? f->graphs[best].graph
               : NULL;
  for (size_t node = 0; fewest && node < d->count; node++)
    if (differs(s, &d->nodes[node], f->graphs[best].arguments) &&
        (is_refused = backend->graphs.update(f->graphs[best].graph, node, &d->nodes[node])))
      return NULL;
  if (fewest) memcpy(f->graphs[best].arguments, s->arguments.items, s->arguments.count);
  return f->graphs[best].graph;
}

// The oldest queue leads, so that one graph follows another with no wait.
static cudaError_t launch(device_graph *graph, const drawing *d, series *s) {
  queue *leader = s->before.items->queue;
  LIST_EACH (t, s->before) {
    if (t->queue->number < leader->number) leader = t->queue;
  }
  series_turn(s);
  cudaError_t status = cudaSuccess;
  LIST_EACH (t, d->outside) status = status ? status : queue_follow(leader, *t);
  if (!status) status = backend->graphs.launch(queue_handle(leader), graph);
  series_turn(s);
  ticket done = queue_issue(leader);
  LIST_EACH (t, s->before) {
    if (t->queue != leader) queue_stand_behind(t->queue, done);
  }
  return status ? status : queue_mark(leader);
}

cudaError_t series_replay(series *s, bool *done) {
  if (!drawn) drawn = calloc(1, sizeof *drawn);
  form *f = !is_refused && s->launches && s->before.count <= MOST_QUEUES && drawn && draw(drawn, s)
                ? form_of(drawn)
                : NULL;
  device_graph *graph = f ? graph_for(f, drawn, s) : NULL;
  return (*done = graph) ? launch(graph, drawn, s) : cudaSuccess;
}

void series_forget_graphs(void) {
  table_clear(&forms, release_form);
  if (!drawn) return;
  LIST_FREE(drawn->waits);
  LIST_FREE(drawn->key);
  LIST_FREE(drawn->outside);
  free(drawn);
  drawn = NULL;
}
