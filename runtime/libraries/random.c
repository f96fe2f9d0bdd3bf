// cuRAND's generators, which run on device 0 so that their sequences stay what they were.
#include "runtime/base/table.h"
#include "runtime/libraries/library_op.h"

enum { ALLOCATION_FAILED = 102, LAUNCH_FAILURE = 201, INITIALIZATION_FAILED = 203 };

typedef struct {
  cudaStream_t stream;
  ticket last_use; // its state serves one call at a time
} generator;

static table generators; // those on the device; the host's are left to the library

static cudaError_t run_part(library_op *j, library_part *p) {
  library_call *call = j->call;
  generator *g = table_get(&generators, (uint64_t)call->words[0]);
  const library_function *set_stream = library_sibling(call->function, "curandSetStream");
  TRY(queue_await(p->queue, g->last_use));
  TRY(library_enter(p->queue, &p->stream));
  TRY(LIBRARY_DO(set_stream, call->words[0], p->stream));
  call->status = call->function->invoke(p->words);
  g->last_use = queue_issue(p->queue);
  return LIBRARY_DO(set_stream, call->words[0], (int64_t)g->stream);
}

static cudaError_t run(library_call *call, stream *s) {
  library_op j = {.call = call, .run = run_part};
  return library_op_gather(&j, s, ~0U, WHY(NEVER_SPLIT));
}

static cudaError_t create(library_call *call) {
  library_forward(call);
  if (call->status) return cudaSuccess;
  int64_t real = *(int64_t *)call->words[0];
  generator *g = calloc(1, sizeof *g);
  if (g && table_put(&generators, (uint64_t)real, g)) return cudaSuccess;
  free(g);
  LIBRARY_DO(library_sibling(call->function, "curandDestroyGenerator"), real);
  return cudaErrorMemoryAllocation;
}

static cudaError_t handle(library_call *call) {
  library_action action = call->function->action;
  if (action == CREATE) return create(call);
  generator *g = table_get(&generators, (uint64_t)call->words[0]);
  if (g && action == GATHER) return library_submit(call, g->stream, "cuRAND in a graph");
  if (g && action == DESTROY) {
    free(table_take(&generators, (uint64_t)call->words[0]));
    queues_finish(BLOCK_UNLOCKED);
  }
  library_forward(call);
  if (g && action == SET_STREAM && !call->status) g->stream = (cudaStream_t)call->words[1];
  return cudaSuccess;
}

static void close_devices(void) {
  table_clear(&generators, free);
}

const library random_library = {.name = "cuRAND",
                                .host_symbol = "mgpu_curand_on_host",
                                .unavailable = INITIALIZATION_FAILED,
                                .out_of_memory = ALLOCATION_FAILED,
                                .failed = LAUNCH_FAILURE,
                                .handle = handle,
                                .run = run,
                                .close = close_devices};
