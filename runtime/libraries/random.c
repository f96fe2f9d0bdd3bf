// cuRAND's generators. Philox can start anywhere in its sequence, so its long stretches are split.
// All else runs on device 0, so that the sequence stays what it was.
#include "runtime/api/streams.h"
#include "runtime/libraries/gathered.h"

enum { ALLOCATION_FAILED = 102, LAUNCH_FAILURE = 201, INITIALIZATION_FAILED = 203, PHILOX = 161 };

// Philox makes four words at a time.
enum { WORDS_AT_ONCE = 4, INSTRUCTIONS_FOR_A_WORD = 24, MOST_KINDS_OF_CALL = 64 };

typedef struct {
  library_call call;
  uint64_t times;
} repeated_call;

typedef struct {
  int64_t seed, offset; // as the program set them
  int64_t made;         // words since then; negative if the place in the sequence is not known
  bool is_moved;        // the program's generator has been given an offset in place of some calls
  LIST(repeated_call) calls; // since the offset was set
} philox;

static table philoxes, histories;
static int64_t generators[MAX_DEVICES];
static ticket last_uses[MAX_DEVICES]; // each serves one call at a time
static const library_function *destroy;

static cudaError_t run_part(library_op *j, library_part *p) {
  const library_function *f = j->call->function;
  philox *own = table_get(&philoxes, (uint64_t)j->call->words[0]);
  int64_t *generator = &generators[p->queue->device];
  if (p->share.axis == NO_AXIS && p->queue->device == 0 && !own->is_moved)
    return gathered_run_part(j, p);
  own->is_moved = true;
  TRY(queue_await(p->queue, last_uses[p->queue->device]));
  TRY(library_enter(p->queue, &p->stream));
  if (!*generator)
    TRY(LIBRARY_DO(library_sibling(f, "curandCreateGenerator"), (int64_t)generator, PHILOX));
  destroy = library_sibling(f, "curandDestroyGenerator");
  TRY(LIBRARY_DO(library_sibling(f, "curandSetStream"), *generator, p->stream));
  TRY(LIBRARY_DO(library_sibling(f, "curandSetPseudoRandomGeneratorSeed"), *generator, own->seed));
  TRY(LIBRARY_DO(library_sibling(f, "curandSetGeneratorOffset"), *generator,
                 own->offset + own->made + p->share.first));
  p->words[0] = *generator;
  if (p->share.axis != NO_AXIS) p->words[2] = p->share.count;
  j->call->status = f->invoke(p->words);
  last_uses[p->queue->device] = queue_issue(p->queue);
  return cudaSuccess;
}

static cudaError_t split(library_call *call, stream *s, philox *own, array_call *whole) {
  library_op j = {.call = call,
                  .run = run_part,
                  .whole = whole,
                  .methods = {{{{whole, 0}}}},
                  .method_count = 1,
                  .is_entrywise = true};
  j.preparation = library_preparation(generators);
  TRY(allocated((j.history = call_history_in(&histories, call, whole))));
  TRY(library_op_run(&j, s));
  own->made = call->status ? -1 : own->made + call->words[2];
  if (call->status || !own->is_moved) return cudaSuccess;
  return LIBRARY_DO(library_sibling(call->function, "curandSetGeneratorOffset"), call->words[0],
                    own->offset + own->made);
}

static void free_philox(void *own) {
  if (own) LIST_FREE(((philox *)own)->calls);
  free(own);
}

static cudaError_t repeat(repeated_call *earlier) {
  allocation *scratch;
  user_stream *s;
  TRY(user_stream_use(cudaStreamLegacy, &s));
  TRY(allocation_new(4 * (uint64_t)earlier->call.words[2], BY_THE_PROGRAM, &scratch));
  earlier->call.words[1] = (int64_t)scratch->base;
  cudaError_t status = cudaSuccess;
  for (uint64_t i = 0; i < earlier->times && !status; i++)
    status = gathered_run(&earlier->call, s->order);
  allocation_free(scratch);
  return status;
}

// Where a new seed goes on from depends on the calls before it, and not only on their length. So a
// generator that has been moved makes them after all, and is not split again.
static cudaError_t stop_following(const library_call *call, philox *own) {
  own->made = -1;
  if (!own->is_moved) return cudaSuccess;
  table_take(&philoxes, (uint64_t)call->words[0]);
  cudaError_t status = LIBRARY_DO(library_sibling(call->function, "curandSetGeneratorOffset"),
                                  call->words[0], own->offset);
  LIST_EACH (each, own->calls) status = status ? status : repeat(each);
  free_philox(own);
  return status;
}

static bool note_call(philox *own, const library_call *call) {
  repeated_call *last = own->calls.count ? own->calls.items + own->calls.count - 1 : NULL;
  if (last && last->call.function == call->function && last->call.words[2] == call->words[2])
    return ++last->times;
  if (own->calls.count >= MOST_KINDS_OF_CALL) return false;
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a list with room has items
  return LIST_ADD(own->calls, (repeated_call){*call, 1});
}

static cudaError_t run(library_call *call, stream *s) {
  philox *own = table_get(&philoxes, (uint64_t)call->words[0]);
  int64_t count = call->words[2];
  if (!own || own->made < 0) return gathered_run(call, s);
  array_call whole = {{count, 1, 1, 1},
                      WORDS_AT_ONCE,
                      (double)count * INSTRUCTIONS_FOR_A_WORD,
                      1,
                      .operands = {{1, (uint64_t)call->words[1], .element_bytes = 4,
                                    .access = WRITES | OVERWRITES, .along = {{0, 4, count}}}}};
  if (call->function->action == SEQUENCE && count > 0 &&
      (count | own->offset) % WORDS_AT_ONCE == 0 && call_is_located(&whole) && note_call(own, call))
    return split(call, s, own, &whole);
  TRY(stop_following(call, own));
  return gathered_run(call, s);
}

static cudaError_t follow_setting(library_call *call, philox *own) {
  if (parameter_named(call->function, "offset") != ABSENT) {
    own->offset = call->words[1];
    own->made = 0;
    own->is_moved = false;
    own->calls.count = 0;
  } else if (parameter_named(call->function, "seed") != ABSENT) {
    own->seed = call->words[1];
    if (own->made) TRY(stop_following(call, own));
  } else {
    TRY(stop_following(call, own));
    free_philox(table_take(&philoxes, (uint64_t)call->words[0]));
  }
  return gathered_take(call);
}

static cudaError_t handle(library_call *call) {
  library_action action = call->function->action;
  philox *own = table_get(&philoxes, (uint64_t)call->words[0]);
  if (action == MODE && own) return follow_setting(call, own);
  if (action == DESTROY) free_philox(table_take(&philoxes, (uint64_t)call->words[0]));
  TRY(gathered_take(call));
  if (call->status || action != CREATE || call->words[1] != PHILOX) return cudaSuccess;
  own = calloc(1, sizeof *own); // without it, the generator's calls gather
  if (own && !table_put(&philoxes, *(uint64_t *)call->words[0], own)) free(own);
  return cudaSuccess;
}

static void unbind(void) {
  library_close_handles(generators, destroy);
  call_histories_forget(&histories);
}

static void close_devices(void) {
  unbind();
  memset(last_uses, 0, sizeof last_uses);
  table_clear(&philoxes, free_philox);
  gathered_close();
}

const library random_library = {.name = "cuRAND",
                                .host_symbol = "mgpu_curand_on_host",
                                .unavailable = INITIALIZATION_FAILED,
                                .out_of_memory = ALLOCATION_FAILED,
                                .failed = LAUNCH_FAILURE,
                                .handle = handle,
                                .run = run,
                                .close = close_devices,
                                .unbind = unbind};
