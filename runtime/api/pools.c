// Stream-ordered allocation. The memory is like any other in a window, so a pool only keeps count.
// On a GPU a pool's handle is CUDA's own, whose pool stays empty unless splitting is turned off.
#include "runtime/api/wrap.h"

#include "runtime/api/capture.h"
#include "runtime/api/memory.h"

typedef struct {
  cudaMemPool_t handle;
  uint64_t limit; // 0 for none
  uint64_t values[cudaMemPoolAttrUsedMemHigh + 1];
} pool;

struct pooled_memory {
  allocation *memory;
  cudaMemPool_t pool; // which may have been destroyed
  bool held;
  unsigned graph_nodes;
  uint64_t leases;
};

static table pools; // by handle
static cudaMemPool_t default_pool, current_pool;

// A NULL handle stands for the pool's own address.
static cudaError_t add_pool(cudaMemPool_t *handle, uint64_t limit) {
  pool *p = malloc(sizeof *p);
  if (!p) return cudaErrorMemoryAllocation;
  *p = (pool){*handle ? *handle : (cudaMemPool_t)p, limit, {0, 1, 1, 1}};
  *handle = p->handle;
  if (table_put(&pools, (uintptr_t)p->handle, p)) return cudaSuccess;
  free(p);
  return cudaErrorMemoryAllocation;
}

static cudaError_t find_pool(cudaMemPool_t handle, pool **out) {
  return valid((*out = table_get(&pools, (uintptr_t)handle)));
}

static void count_use(cudaMemPool_t handle, uint64_t taken, uint64_t given_back) {
  pool *p;
  if (find_pool(handle, &p) != cudaSuccess) return;
  uint64_t *values = p->values, used = values[cudaMemPoolAttrUsedMemCurrent] + taken;
  used -= lesser(used, given_back);
  values[cudaMemPoolAttrUsedMemCurrent] = values[cudaMemPoolAttrReservedMemCurrent] = used;
  values[cudaMemPoolAttrUsedMemHigh] = greater(values[cudaMemPoolAttrUsedMemHigh], used);
  values[cudaMemPoolAttrReservedMemHigh] = greater(values[cudaMemPoolAttrReservedMemHigh], used);
}

// With no pool, it is a graph's.
static cudaError_t pooled_new(cudaMemPool_t handle, uint64_t size, pooled_memory **out) {
  pooled_memory *m = malloc(sizeof *m);
  if (!m) return cudaErrorMemoryAllocation;
  *m = (pooled_memory){.pool = handle, .held = handle};
  cudaError_t status = allocation_new(size, handle ? BY_THE_PROGRAM : DORMANT, &m->memory);
  if (status != cudaSuccess) {
    free(m);
    return status;
  }
  memory_take_site(m->memory);
  m->memory->owner = *out = m;
  count_use(handle, size, 0);
  return cudaSuccess;
}

allocation *pooled_allocation(const pooled_memory *m) {
  return m->memory;
}

cudaError_t pooled_describe_allocation(work *out, const graph *g, cudaGraphNode_t const *after,
                                       size_t count, uint64_t size) {
  pooled_memory *m = graph_freed_memory(g, after, count, size);
  if (!m) TRY(pooled_new(NULL, size, &m));
  m->memory->requested = greater(m->memory->requested, size);
  pooled_retain(m);
  *out =
      (work){.type = cudaGraphNodeTypeMemAlloc, .memory = m, .lease = ++m->leases, .bytes = size};
  return cudaSuccess;
}

cudaError_t pooled_describe_free(work *out, const void *pointer) {
  allocation *a;
  TRY(window_memory_at(pointer, &a));
  pooled_memory *m = a->owner;
  TRY(valid(m && !m->pool));
  *out = (work){.type = cudaGraphNodeTypeMemFree, .memory = m, .lease = m->leases};
  return cudaSuccess;
}

uint64_t pooled_reusable_bytes(const pooled_memory *m, uint64_t lease) {
  return lease == m->leases ? m->memory->size : 0;
}

void pooled_set_held(pooled_memory *m, bool held) {
  m->held = held;
  if (!m->pool && !mode_is_direct()) allocation_set_use(m->memory, held ? BY_THE_PROGRAM : DORMANT);
  if (held || m->graph_nodes) return;
  count_use(m->pool, 0, m->memory->requested);
  allocation_free(m->memory);
  free(m);
}

void pooled_retain(pooled_memory *m) {
  m->graph_nodes++;
}

void pooled_release(pooled_memory *m) {
  m->graph_nodes--;
  pooled_set_held(m, m->held);
}

void pools_close(void) {
  for (allocation *a = allocation_from(0); a; a = allocation_from(a->base + a->size))
    if (a->kind == IN_WINDOW) free(a->owner);
  table_clear(&pools, free);
  default_pool = current_pool = NULL;
}

HANDLE_QUERY(cudaDeviceGetDefaultMemPool, (cudaMemPool_t *, handle), (int, ordinal)) {
  TRY(valid(handle));
  TRY(mode_check_ordinal(ordinal));
  *handle = default_pool;
  if (*handle) return cudaSuccess;
  TRY(CUDA_IF_GPU(cudaDeviceGetDefaultMemPool, handle, mode_gpu()));
  TRY(add_pool(handle, 0));
  default_pool = *handle;
  return cudaSuccess;
}

HANDLE_QUERY(cudaDeviceGetMemPool, (cudaMemPool_t *, handle), (int, ordinal)) {
  TRY(handle_cudaDeviceGetDefaultMemPool(handle, ordinal));
  if (current_pool) *handle = current_pool;
  return cudaSuccess;
}

HANDLE_QUERY(cudaDeviceSetMemPool, (int, ordinal), (cudaMemPool_t, handle)) {
  pool *p;
  TRY(mode_check_ordinal(ordinal));
  TRY(!has_cuda() ? find_pool(handle, &p) : CUDA(cudaDeviceSetMemPool, mode_gpu(), handle));
  current_pool = handle;
  return cudaSuccess;
}

static cudaError_t check_on_device(const struct cudaMemLocation *location,
                                   enum cudaMemAllocationType type) {
  TRY(valid(location));
  if (mode_is_direct() ||
      (location->type == cudaMemLocationTypeDevice && type == cudaMemAllocationTypePinned))
    return cudaSuccess;
  return mode_turn_off("a pool of host or managed memory");
}

HANDLE_QUERY(cudaMemPoolCreate, (cudaMemPool_t *, handle),
             (const struct cudaMemPoolProps *, properties)) {
  TRY(valid(handle && properties));
  TRY(check_on_device(&properties->location, properties->allocType));
  struct cudaMemPoolProps for_cuda = *properties;
  TRY(location_for_cuda(&for_cuda.location));
  *handle = NULL;
  TRY(CUDA_IF_GPU(cudaMemPoolCreate, handle, &for_cuda));
  return add_pool(handle, properties->maxSize);
}

HANDLE_QUERY(cudaMemPoolDestroy, (cudaMemPool_t, handle)) {
  pool *p = handle == default_pool ? NULL : table_take(&pools, (uintptr_t)handle);
  cudaError_t status = !has_cuda() ? valid(p) : CUDA(cudaMemPoolDestroy, handle);
  if (current_pool == handle) current_pool = NULL;
  free(p);
  return status;
}

HANDLE(cudaMemPoolTrimTo, (cudaMemPool_t, handle), (size_t, kept)) {
  pool *p;
  TRY(find_pool(handle, &p));
  if (!kept) allocations_trim(JUST_ASK);
  return cudaSuccess;
}

static cudaError_t find_value(cudaMemPool_t handle, enum cudaMemPoolAttr attribute,
                              const void *value, uint64_t **out) {
  pool *p;
  TRY(find_pool(handle, &p));
  TRY(valid(value && attribute > 0 && attribute <= cudaMemPoolAttrUsedMemHigh));
  *out = &p->values[attribute];
  return cudaSuccess;
}

HANDLE(cudaMemPoolSetAttribute, (cudaMemPool_t, handle), (enum cudaMemPoolAttr, attribute),
       (void *, value)) {
  uint64_t *kept;
  TRY(find_value(handle, attribute, value, &kept));
  TRY(valid(attribute != cudaMemPoolAttrReservedMemCurrent &&
            attribute != cudaMemPoolAttrUsedMemCurrent));
  TRY(CUDA_IF_GPU(cudaMemPoolSetAttribute, handle, attribute, value));
  *kept = attribute < cudaMemPoolAttrReleaseThreshold ? *(int *)value != 0 : *(uint64_t *)value;
  count_use(handle, 0, 0);
  return cudaSuccess;
}

HANDLE(cudaMemPoolGetAttribute, (cudaMemPool_t, handle), (enum cudaMemPoolAttr, attribute),
       (void *, value)) {
  uint64_t *kept;
  TRY(find_value(handle, attribute, value, &kept));
  if (attribute < cudaMemPoolAttrReleaseThreshold)
    *(int *)value = (int)*kept;
  else
    *(uint64_t *)value = *kept;
  return cudaSuccess;
}

HANDLE_QUERY(cudaMemPoolSetAccess, (cudaMemPool_t, handle),
             (const struct cudaMemAccessDesc *, grants), (size_t, count)) {
  TRY(valid(handle && (grants || !count)));
  for (size_t i = 0; i < count; i++) {
    struct cudaMemAccessDesc grant = grants[i];
    TRY(location_for_cuda(&grant.location));
    TRY(CUDA_IF_GPU(cudaMemPoolSetAccess, handle, &grant, 1));
  }
  return cudaSuccess;
}

HANDLE_QUERY(cudaMemPoolGetAccess, (enum cudaMemAccessFlags *, flags), (cudaMemPool_t, handle),
             (struct cudaMemLocation *, location)) {
  TRY(valid(flags && handle && location));
  struct cudaMemLocation for_cuda = *location;
  TRY(location_for_cuda(&for_cuda));
  *flags = cudaMemAccessFlagsProtReadWrite;
  return CUDA_IF_GPU(cudaMemPoolGetAccess, flags, handle, &for_cuda);
}

#if CUDART_VERSION >= 13000
static bool names_hidden_gpu(const struct cudaMemLocation *location,
                             enum cudaMemAllocationType type) {
  return mode_hides_gpus() && location && location->type == cudaMemLocationTypeDevice &&
         type == cudaMemAllocationTypePinned;
}

HANDLE_IF(names_hidden_gpu(location, type), cudaMemGetDefaultMemPool, (cudaMemPool_t *, handle),
          (struct cudaMemLocation *, location), (enum cudaMemAllocationType, type)) {
  TRY(check_on_device(location, type));
  return handle_cudaDeviceGetDefaultMemPool(handle, location->id);
}

HANDLE_IF(names_hidden_gpu(location, type), cudaMemGetMemPool, (cudaMemPool_t *, handle),
          (struct cudaMemLocation *, location), (enum cudaMemAllocationType, type)) {
  TRY(check_on_device(location, type));
  return handle_cudaDeviceGetMemPool(handle, location->id);
}

HANDLE_IF(names_hidden_gpu(location, type), cudaMemSetMemPool, (struct cudaMemLocation *, location),
          (enum cudaMemAllocationType, type), (cudaMemPool_t, handle)) {
  TRY(check_on_device(location, type));
  return handle_cudaDeviceSetMemPool(location->id, handle);
}
#endif

// A graph's memory has its address from the start, and is the program's once the graph has run.
static cudaError_t allocate_in_capture(void **pointer, size_t size, user_stream *s) {
  work w;
  TRY(pooled_describe_allocation(&w, capture_graph(s->capture), s->frontier.items,
                                 s->frontier.count, size));
  cudaError_t status = capture_add(s, &w);
  if (status == cudaSuccess) *pointer = (void *)w.memory->memory->base;
  pooled_release(w.memory);
  return status;
}

HANDLE_PTSZ(cudaMallocFromPoolAsync, (void **, pointer), (size_t, size),
            (cudaMemPool_t, pool_handle), (cudaStream_t, handle)) {
  pool *p;
  user_stream *s;
  pooled_memory *m;
  TRY(valid(pointer));
  TRY(find_pool(pool_handle, &p));
  TRY(user_stream_use(handle, &s));
  *pointer = NULL;
  if (size == 0) return cudaSuccess;
  if (s->capture) return allocate_in_capture(pointer, size, s);
  TRY(allocated(!p->limit || size <= p->limit - p->values[cudaMemPoolAttrUsedMemCurrent]));
  TRY(pooled_new(pool_handle, size, &m));
  *pointer = (void *)m->memory->base;
  return cudaSuccess;
}

HANDLE_PTSZ(cudaMallocAsync, (void **, pointer), (size_t, size), (cudaStream_t, handle)) {
  cudaMemPool_t pool_handle;
  TRY(handle_cudaDeviceGetMemPool(&pool_handle, 0));
  return handle_cudaMallocFromPoolAsync(pointer, size, pool_handle, handle);
}

HANDLE_PTSZ_IF(window_memory_still_ours(pointer), cudaFreeAsync, (void *, pointer),
               (cudaStream_t, handle)) {
  allocation *a;
  user_stream *s = NULL;
  TRY(mode_is_direct() ? memory_await_users() : user_stream_use(handle, &s));
  if (!pointer) return cudaSuccess;
  if (s && s->capture) {
    work w;
    TRY(pooled_describe_free(&w, pointer));
    return capture_add(s, &w);
  }
  TRY(window_memory_at(pointer, &a));
  window_memory_free(a);
  return cudaSuccess;
}

HANDLE_QUERY(cudaDeviceGraphMemTrim, (int, ordinal)) {
  TRY(mode_check_ordinal(ordinal));
  if (mode_is_direct()) return CUDA(cudaDeviceGraphMemTrim, mode_gpu());
  allocations_trim(JUST_ASK);
  return cudaSuccess;
}
