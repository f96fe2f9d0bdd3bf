#include "runtime/api/streams.h"

#include "runtime/api/capture.h"
#include "runtime/api/wrap.h"
#include "runtime/execute/launch.h"
#include "runtime/order/hold.h"

#include <pthread.h>

enum { CPU_GREATEST_PRIORITY = -5 };

static user_stream legacy = {.id = 1};
static table streams; // by handle; a thread's own is under the address of its `own_stream`
static _Thread_local char own_stream;
static pthread_key_t thread_end;
static bool key_made;

static size_t blocking_streams, other_streams;

static void count_stream(const user_stream *s, int change) {
  *(s->flags & cudaStreamNonBlocking ? &other_streams : &blocking_streams) += (size_t)change;
  holds_note_streams(other_streams || blocking_streams > 1);
}

static void release(void *stream_record) {
  user_stream *s = stream_record;
  if (!s) return;
  count_stream(s, -1);
  capture_drop_stream(s);
  if (s->order) launch_forget_stream(s->order);
  if (s->order) stream_free(s->order);
  LIST_FREE(s->hints);
  LIST_FREE(s->frontier);
  free(s);
}

// A NULL key stands for the stream's own address.
static user_stream *add(const void *key, unsigned flags, int priority) {
  static unsigned long long last_id = 1;
  user_stream *s = calloc(1, sizeof *s);
  if (!s) return NULL;
  *s = (user_stream){.flags = flags, .priority = priority, .id = ++last_id};
  s->handle = key == &own_stream ? cudaStreamPerThread : (cudaStream_t)key;
  count_stream(s, 1);
  s->order = stream_new(!(flags & cudaStreamNonBlocking), priority);
  if (s->order && table_put(&streams, (uintptr_t)(key ? key : s), s)) return s;
  release(s);
  return NULL;
}

static void end_thread(void *key) {
  call_lock();
  release(table_take(&streams, (uintptr_t)key));
  call_unlock();
}

static cudaError_t find_own_stream(user_stream **out) {
  if ((*out = table_get(&streams, (uintptr_t)&own_stream))) return cudaSuccess;
  key_made = key_made || pthread_key_create(&thread_end, end_thread) == 0;
  TRY(allocated(key_made && pthread_setspecific(thread_end, &own_stream) == 0));
  return allocated((*out = add(&own_stream, cudaStreamDefault, 0)));
}

void user_streams_forget_threads(void) {
  if (key_made) pthread_key_delete(thread_end);
  key_made = false;
}

cudaError_t user_stream_find(cudaStream_t handle, user_stream **out) {
  handle = call_stream(handle);
  if (handle == cudaStreamPerThread) return find_own_stream(out);
  legacy.order = stream_legacy();
  *out = handle == cudaStreamLegacy ? &legacy : table_get(&streams, (uintptr_t)handle);
  return *out ? cudaSuccess : cudaErrorInvalidResourceHandle;
}

bool user_stream_is_legacy(const user_stream *s) {
  return s == &legacy;
}

cudaError_t user_stream_use(cudaStream_t handle, user_stream **out) {
  TRY(user_stream_find(handle, out));
  return *out == &legacy ? captures_allow_legacy_stream() : cudaSuccess;
}

cudaError_t user_stream_finish(cudaStream_t handle, wait_mode mode) {
  user_stream *s;
  TRY(user_stream_use(handle, &s));
  if (s->capture) return capture_fail(s->capture, cudaErrorStreamCaptureUnsupported);
  return stream_finish(s->order, mode);
}

void user_streams_close(void) {
  table_clear(&streams, release);
  LIST_FREE(legacy.hints);
}

HANDLE(cudaDeviceGetStreamPriorityRange, (int *, least), (int *, greatest)) {
  if (least) *least = 0;
  if (greatest) *greatest = CPU_GREATEST_PRIORITY;
  return CUDA_IF_GPU(cudaDeviceGetStreamPriorityRange, least, greatest);
}

HANDLE(cudaStreamCreateWithPriority, (cudaStream_t *, handle), (unsigned, flags), (int, priority)) {
  int least, greatest;
  cudaStream_t real = NULL;
  TRY(valid(handle && !(flags & ~cudaStreamNonBlocking)));
  TRY(handle_cudaDeviceGetStreamPriorityRange(&least, &greatest));
  priority = priority > least ? least : priority < greatest ? greatest : priority;
  TRY(CUDA_IF_GPU(cudaStreamCreateWithPriority, &real, flags, priority));
  user_stream *s = add(real, flags, priority);
  if (s)
    *handle = real ? real : (cudaStream_t)s;
  else if (real)
    CUDA(cudaStreamDestroy, real);
  return allocated(s);
}

HANDLE(cudaStreamCreateWithFlags, (cudaStream_t *, handle), (unsigned, flags)) {
  return handle_cudaStreamCreateWithPriority(handle, flags, 0);
}

HANDLE(cudaStreamCreate, (cudaStream_t *, handle)) {
  return handle_cudaStreamCreateWithPriority(handle, cudaStreamDefault, 0);
}

HANDLE(cudaStreamDestroy, (cudaStream_t, handle)) {
  user_stream *s = table_take(&streams, (uintptr_t)handle);
  if (!s) return cudaErrorInvalidResourceHandle;
  release(s);
  return CUDA_IF_GPU(cudaStreamDestroy, handle);
}

HANDLE_PTSZ(cudaStreamSynchronize, (cudaStream_t, handle)) {
  return user_stream_finish(handle, BLOCK_UNLOCKED);
}

HANDLE_PTSZ(cudaStreamQuery, (cudaStream_t, handle)) {
  return user_stream_finish(handle, JUST_ASK);
}

static cudaError_t find_for_query(cudaStream_t handle, const void *answer, user_stream **out) {
  TRY(valid(answer));
  return user_stream_find(handle, out);
}

HANDLE_PTSZ(cudaStreamGetPriority, (cudaStream_t, handle), (int *, priority)) {
  user_stream *s;
  TRY(find_for_query(handle, priority, &s));
  *priority = s->priority;
  return cudaSuccess;
}

HANDLE_PTSZ(cudaStreamGetFlags, (cudaStream_t, handle), (unsigned *, flags)) {
  user_stream *s;
  TRY(find_for_query(handle, flags, &s));
  *flags = s->flags;
  return cudaSuccess;
}

HANDLE_PTSZ(cudaStreamGetId, (cudaStream_t, handle), (unsigned long long *, id)) {
  user_stream *s;
  TRY(find_for_query(handle, id, &s));
  *id = s->id;
  return cudaSuccess;
}

#if CUDART_VERSION >= 12080
HANDLE_PTSZ_IF(mode_hides_gpus(), cudaStreamGetDevice, (cudaStream_t, handle), (int *, ordinal)) {
  user_stream *s;
  TRY(mode_is_direct() ? valid(ordinal) : find_for_query(handle, ordinal, &s));
  *ordinal = 0;
  return cudaSuccess;
}
#endif

HANDLE_PTSZ(cudaStreamSetAttribute, (cudaStream_t, handle), (cudaStreamAttrID, id),
            (const cudaStreamAttrValue *, value)) {
  user_stream *s;
  TRY(user_stream_find(handle, &s));
  return hints_set(&s->hints, id, value);
}

HANDLE_PTSZ(cudaStreamGetAttribute, (cudaStream_t, handle), (cudaStreamAttrID, id),
            (cudaStreamAttrValue *, value)) {
  user_stream *s;
  TRY(user_stream_find(handle, &s));
  TRY(hints_get(&s->hints, id, value));
  if (id == cudaLaunchAttributePriority) value->priority = s->priority;
  return cudaSuccess;
}

HANDLE_PTSZ(cudaStreamCopyAttributes, (cudaStream_t, to_handle), (cudaStream_t, from_handle)) {
  user_stream *to, *from;
  TRY(user_stream_find(to_handle, &to));
  TRY(user_stream_find(from_handle, &from));
  return hints_copy(&to->hints, &from->hints);
}

HANDLE_PTSZ(cudaLaunchHostFunc, (cudaStream_t, handle), (cudaHostFn_t, function), (void *, data)) {
  TRY(valid(function));
  return work_submit(handle, &(work){.type = cudaGraphNodeTypeHost, .host = {function, data}});
}

typedef struct {
  cudaStreamCallback_t function;
  cudaStream_t handle;
  void *data;
} stream_callback;

static void run_callback(void *argument) {
  stream_callback callback = *(stream_callback *)argument;
  free(argument);
  callback.function(callback.handle, cudaSuccess, callback.data);
}

HANDLE_PTSZ(cudaStreamAddCallback, (cudaStream_t, handle), (cudaStreamCallback_t, function),
            (void *, data), (unsigned, flags)) {
  user_stream *s;
  TRY(valid(function && flags == 0));
  TRY(user_stream_use(handle, &s));
  if (s->capture) return capture_fail(s->capture, cudaErrorStreamCaptureUnsupported);
  stream_callback *callback = malloc(sizeof *callback);
  TRY(allocated(callback));
  *callback = (stream_callback){function, handle, data};
  // After a failure it may still be queued, and so it is not freed.
  return stream_call(s->order, run_callback, callback);
}
