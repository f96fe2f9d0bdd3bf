#include "runtime/execute/history.h"

#include "runtime/base/table.h"

enum { SHAPES_KEPT = 512, SHAPES_ON_TRIAL = 32, SPLITS_KEPT = 12, SIZE_CLASSES = 64 };

struct kernel_history {
  table by_key;
  shape *shapes[SHAPES_KEPT]; // a ring
  size_t next;
  timed_profile *profiles[SIZE_CLASSES]; // by the power of two of a launch's threads
  check_history *checks[SIZE_CLASSES];
  habit habit;
  size_t key_words;
  uint64_t *mask, *key; // the grid and the block, then the arguments
  uint64_t words[];
};

enum { GEOMETRY_BYTES = 6 * sizeof(uint32_t) };

static struct kernel_history *history_of(kernel *k) {
  if (k->history) return k->history;
  size_t words = (GEOMETRY_BYTES + k->signature.bytes + 7) / 8;
  struct kernel_history *h = calloc(1, sizeof *h + 2 * words * sizeof(uint64_t));
  if (!h) return NULL;
  h->key_words = words;
  h->mask = h->words;
  h->key = h->words + words;
  uint8_t *mask = memset(h->mask, 0xFF, GEOMETRY_BYTES);
  for (size_t i = 0; i < k->signature.bytes && !k->traits.why_opaque; i++)
    mask[GEOMETRY_BYTES + i] = k->traits.relevant[i] ? 0xFF : 0;
  return k->history = h;
}

static table_key make_key(struct kernel_history *h, const launch_request *r) {
  uint8_t *key = (uint8_t *)h->key;
  memcpy(key, r->grid, sizeof r->grid);
  memcpy(key + sizeof r->grid, r->block, sizeof r->block);
  if (r->kernel->signature.bytes)
    memcpy(key + GEOMETRY_BYTES, r->arguments, r->kernel->signature.bytes);
  for (size_t i = 0; i < h->key_words; i++) h->key[i] &= h->mask[i];
  return table_key_of(0, h->key, h->key_words * sizeof *h->key);
}

static void discard(launch_plan **s) {
  if (*s) launch_plan_free(*s);
  free(*s);
  *s = NULL;
}

static void discard_plans(shape *s) {
  discard(&s->whole);
  discard(&s->unasked);
  LIST_EACH (split, s->splits) {
    discard(&split->planned);
  }
  LIST_FREE(s->splits);
}

static void forget(struct kernel_history *h, shape **slot) {
  shape *s = *slot;
  if (!s) return;
  table_remove(&h->by_key, table_key_of(0, s->key, h->key_words * sizeof *h->key));
  discard_plans(s);
  free(s);
  *slot = NULL;
}

// Arguments that keep changing would fill the ring with plans that are never used again, and
// each new one would be built in cold memory. A shape that does return is planned once more.
static void end_a_trial(struct kernel_history *h) {
  shape *s = h->shapes[(h->next - SHAPES_ON_TRIAL) % SHAPES_KEPT];
  if (s && s->launches < 2) discard_plans(s);
}

shape *history_shape(const launch_request *request) {
  struct kernel_history *h = history_of(request->kernel);
  if (!h) return NULL;
  table_key key = make_key(h, request);
  shape *s = table_find(&h->by_key, key);
  if (s) return s;
  end_a_trial(h);
  shape **slot = &h->shapes[h->next++ % SHAPES_KEPT];
  forget(h, slot);
  s = *slot = calloc(1, sizeof *s + key.size);
  if (!s) return NULL;
  key.bytes = memcpy(s->key, h->key, key.size);
  return table_set(&h->by_key, key, s) ? s : NULL;
}

static int size_class(const launch_request *r) {
  uint64_t blocks = (uint64_t)r->grid[0] * r->grid[1] * r->grid[2];
  return 63 - __builtin_clzll(lesser(blocks, UINT64_MAX >> 10) * r->block[0] * r->block[1] *
                              r->block[2]);
}

timed_profile *history_profile(const launch_request *r) {
  struct kernel_history *h = history_of(r->kernel);
  if (!h) return NULL;
  timed_profile **p = &h->profiles[size_class(r)];
  if (!*p) *p = timing_new();
  return *p;
}

habit *history_habit(kernel *k) {
  return &k->history->habit;
}

check_history *history_checks(const launch_request *r) {
  struct kernel_history *h = history_of(r->kernel);
  if (!h) return NULL;
  check_history **e = &h->checks[size_class(r)];
  if (!*e) *e = calloc(1, sizeof **e);
  return *e;
}

// Without a layout, the plan is for the whole grid on one device.
static cudaError_t renew(launch_plan **out, const shape *s, const launch_request *request,
                         const layout *l, bool may_ask) {
  part parts[MAX_PARTS];
  discard(out);
  TRY(allocated((*out = malloc(sizeof **out))));
  parts[0] = part_whole(request);
  cudaError_t status =
      l && l->axis == BY_TRIPS
          ? trip_plan_make(request, &s->keys, l, *out)
          : launch_plan_make(request, parts, l ? layout_parts(l, request->grid, parts) : 1, may_ask,
                             *out);
  if (status != cudaSuccess) discard(out);
  return status;
}

cudaError_t shape_whole(shape *s, const launch_request *request, bool must_ask, launch_plan **out) {
  if (!s->whole || !launch_plan_holds(s->whole, request) || (must_ask && s->whole->wanted_bounds))
    TRY(renew(&s->whole, s, request, NULL, must_ask));
  *out = s->whole;
  return cudaSuccess;
}

cudaError_t shape_unasked(shape *s, const launch_request *request, launch_plan **out) {
  if (!s->unasked || !launch_plan_holds(s->unasked, request))
    TRY(renew(&s->unasked, s, request, NULL, false));
  *out = s->unasked;
  return cudaSuccess;
}

static split_plan *slot_for(shape *s, const layout *l) {
  LIST_EACH (split, s->splits) {
    if (layout_same(&split->layout, l)) return split;
  }
  if (s->splits.count == SPLITS_KEPT) {
    discard(&s->splits.items[0].planned);
    LIST_REMOVE(s->splits, 0);
  }
  return LIST_ADD(s->splits, (split_plan){*l, NULL}) ? &s->splits.items[s->splits.count - 1] : NULL;
}

cudaError_t shape_split(shape *s, const launch_request *request, const layout *l,
                        launch_plan **out) {
  split_plan *split = slot_for(s, l);
  TRY(allocated(split));
  if (!split->planned || !launch_plan_holds(split->planned, request))
    TRY(renew(&split->planned, s, request, l, true));
  *out = split->planned;
  return cudaSuccess;
}

void history_close(kernel *k) {
  struct kernel_history *h = k->history;
  if (!h) return;
  for (size_t i = 0; i < SHAPES_KEPT; i++) forget(h, &h->shapes[i]);
  for (size_t i = 0; i < SIZE_CLASSES; i++) {
    timing_free(h->profiles[i]);
    if (!h->checks[i]) continue;
    if (h->checks[i]->digests) backend->unpin(h->checks[i]->digests);
    LIST_FREE(h->checks[i]->done_when);
    free(h->checks[i]);
  }
  table_clear(&h->by_key, NULL);
  free(h);
  k->history = NULL;
}
