#include "runtime/execute/contents.h"

#include "runtime/base/table.h"
#include "runtime/execute/mirror.h"
#include "runtime/execute/rehearsal.h"
#include "runtime/memory/move.h"
#include "runtime/memory/residency.h"
#include "runtime/order/hold.h"

typedef struct {
  uint64_t version, epoch;
  address_list addresses;
} search;

static table searches; // by the allocation's base
static stream *asking;

static cudaError_t queue_download(stream_op *op, allocation *a, void *to) {
  bytemap all = {0};
  residency_claim();
  cudaError_t status =
      allocated(bytemap_from_rect(&all, rect_of((byte_range){0, a->size}), set_of(0)));
  if (!status) status = mirror_to(op, a, &all, &(bytemap){0});
  bytemap_free(&all);
  TRY(status);
  return move_copy(op, (place){NULL, HOST, (uintptr_t)to, 0}, (place){a, 0, 0, 0}, a->size, 1,
                   false);
}

static cudaError_t download(allocation *a, void *to) {
  stream_op op;
  if (!asking) TRY(allocated((asking = stream_new(false, QUEUE_URGENT))));
  TRY(stream_op_begin(&op, asking, false));
  rehearsal_suspend();
  cudaError_t status = stream_op_end(&op, queue_download(&op, a, to));
  rehearsal_resume();
  cudaError_t waited = stream_finish(asking, BLOCK_LOCKED);
  return status ? status : waited;
}

static bool find_addresses(allocation *a, address_list *out) {
  uint64_t *words = calloc(1, a->size);
  bool done = words && download(a, words) == cudaSuccess;
  out->count = 0;
  for (size_t i = 0; done && i < a->requested / 8; i++)
    if (words[i] > UINT32_MAX && words[i] < UINT64_C(1) << 57) done = LIST_ADD(*out, words[i]);
  free(words);
  return done;
}

const address_list *contents_addresses(allocation *a, bool may_wait) {
  static const address_list none;
  if (a->kind == IN_WINDOW && !a->holders.count && !a->rehearsed.holders.count) return &none;
  search *s = table_get(&searches, a->base);
  if (s && s->version == a->version && s->epoch == 1 + allocations_epoch()) return &s->addresses;
  if (a->kind == ON_HOST || a->size > LARGEST_SEARCHED || !may_wait || !holds_have_ended() ||
      backend->time_of)
    return NULL;
  if (!s && (!(s = calloc(1, sizeof *s)) || !table_put(&searches, a->base, s))) {
    free(s);
    return NULL;
  }
  s->epoch = 0;
  if (!find_addresses(a, &s->addresses)) return NULL;
  *s = (search){a->version, 1 + allocations_epoch(), s->addresses};
  return &s->addresses;
}

static void free_search(void *s) {
  LIST_FREE(((search *)s)->addresses);
  free(s);
}

void contents_close(void) {
  table_clear(&searches, free_search);
  if (asking) stream_free(asking);
  asking = NULL;
}
