// cuBLASLt's products are split as cuBLAS's are. Each part gets descriptors of its own.
#include "runtime/libraries/library_op.h"
#include "runtime/libraries/lt_problem.h"

enum { NOT_INITIALIZED = 1, ALLOC_FAILED = 3, EXECUTION_FAILED = 13 };

static int64_t handles[MAX_DEVICES];
static const library_function *destroy;
static table histories, substitutes;

typedef struct {
  library_op op; // first
  lt_problem problem;
} lt_op;

// An algorithm that a lane can run, for a share whose first choice needs larger clusters.
typedef struct {
  struct {
    lt_problem problem;
    int64_t axis, count;
  } key;
  int64_t algorithm[8];
} substitute;

// Each is tried as it is, and then without clusters.
static int try_other_algorithms(const library_function *f, int64_t *words, substitute *found) {
  enum { MOST = 32, MAX_WORKSPACE_BYTES = 1, CLUSTER_SHAPE = 8, ONE_BLOCK = 2 };
  int64_t results[MOST][12], preference; // each begins with its algorithm
  int count = 0, status = EXECUTION_FAILED;
  if (LIBRARY_CALL(f, "cublasLtMatmulPreferenceCreate", (int64_t)&preference)) return status;
  LIBRARY_CALL(f, "cublasLtMatmulPreferenceSetAttribute", preference, MAX_WORKSPACE_BYTES,
               (int64_t)&words[LT_WORKSPACE_BYTES], sizeof *words);
  LIBRARY_CALL(f, "cublasLtMatmulAlgoGetHeuristic", words[LT_HANDLE], words[LT_DESCRIPTOR],
               words[LT_A + 1], words[LT_B + 1], words[LT_C + 1], words[LT_D + 1], preference, MOST,
               (int64_t)results, (int64_t)&count);
  LIBRARY_CALL(f, "cublasLtMatmulPreferenceDestroy", preference);
  words[LT_ALGORITHM] = (int64_t)found->algorithm;
  for (int i = 0; i < 2 * count && status; i++) {
    memcpy(found->algorithm, results[i / 2], sizeof found->algorithm);
    if (i % 2)
      LIBRARY_CALL(f, "cublasLtMatmulAlgoConfigSetAttribute", words[LT_ALGORITHM], CLUSTER_SHAPE,
                   (int64_t) & (uint16_t){ONE_BLOCK}, sizeof(uint16_t));
    status = f->invoke(words);
  }
  return status;
}

static int invoke_on_a_lane(const library_function *f, const lt_problem *problem, share part,
                            int64_t *words) {
  substitute sought = {.key = {lt_without_addresses(problem), part.axis, part.count}};
  substitute *known = table_find(&substitutes, table_key_of(0, &sought.key, sizeof sought.key));
  words[LT_ALGORITHM] = known ? (int64_t)known->algorithm : 0;
  int status = f->invoke(words);
  if (known ? !status : status != EXECUTION_FAILED) return status;
  status = try_other_algorithms(f, words, &sought);
  words[LT_ALGORITHM] = 0;
  if (status || known || !(known = malloc(sizeof *known))) return status;
  *known = sought;
  if (!table_set(&substitutes, table_key_of(0, &known->key, sizeof known->key), known)) free(known);
  return status;
}

// The program's algorithm was chosen for the whole problem on the whole first GPU. Elsewhere the
// library chooses.
static cudaError_t run_part(library_op *j, library_part *p) {
  const library_function *f = j->call->function;
  const lt_problem *problem = &((const lt_op *)j)->problem;
  int64_t *handle = &handles[p->queue->device], *words = p->words;
  if (!*handle) TRY(LIBRARY_DO(library_sibling(f, "cublasLtCreate"), (int64_t)handle));
  destroy = library_sibling(f, "cublasLtDestroy");
  words[LT_HANDLE] = *handle;
  words[LT_STREAM] = p->stream;
  if (p->share.axis != NO_AXIS || p->queue->device) words[LT_ALGORITHM] = 0;
  if (!lt_reads_c_apart(p->arrays) && words[LT_C] == j->call->words[LT_D])
    words[LT_C] = words[LT_D];
  j->call->status = lt_make(f, problem, p->share, words);
  if (!j->call->status)
    j->call->status =
        devices.are_lanes ? invoke_on_a_lane(f, problem, p->share, words) : f->invoke(words);
  lt_free(f, words);
  return cudaSuccess;
}

static cudaError_t run_as_given(library_op *j, library_part *p) {
  p->words[parameter_named(j->call->function, "stream")] = p->stream;
  if (devices.are_lanes && j->call->function->action == GEMM) p->words[LT_ALGORITHM] = 0;
  j->call->status = j->call->function->invoke(p->words);
  return cudaSuccess;
}

static cudaError_t gather(library_call *call, stream *s, const lt_problem *problem,
                          const reason *why) {
  library_op j = {.call = call, .run = run_as_given};
  array_call all = {.granule = 1};
  bool is_bounded =
      library_op_add_arguments(&j, UINT64_MAX, &all) && (!problem || lt_add_held(problem, &all));
  return library_op_gather_arrays(&j, s, is_bounded ? &all : NULL, why);
}

static cudaError_t run(library_call *call, stream *s) {
  lt_op lt = {.op = {.call = call, .run = run_part}};
  library_op *j = &lt.op;
  array_call whole;
  if (call->function->action == GATHER) return gather(call, s, NULL, WHY(NEVER_SPLIT));
  if (!lt_read(call, &lt.problem) || !lt_describe(call, &lt.problem, &whole))
    return gather(call, s, &lt.problem, WHY(ODD_ARGUMENTS));
  if (!call_is_located(&whole)) return gather(call, s, &lt.problem, WHY(STRAY_OPERAND));
  j->whole = &whole;
  j->preparation = library_preparation(handles);
  TRY(allocated((j->history = call_history_in(&histories, call, &whole))));
  for (int axis = 0; axis < AXES; axis++)
    if (lt_can_cut(&lt.problem, &whole, axis))
      j->methods[j->method_count++] = (method){.stages = {{&whole, axis}}};
  return library_op_run(j, s);
}

static cudaError_t handle(library_call *call) {
  cudaStream_t given = (cudaStream_t)call->words[parameter_named(call->function, "stream")];
  return library_submit(call, given, "cuBLASLt in a graph");
}

static void close_devices(void) {
  library_close_handles(handles, destroy);
  call_histories_forget(&histories);
  table_clear(&substitutes, free);
}

const library lt_library = {.name = "cuBLASLt",
                            .host_symbol = "mgpu_cublas_on_host",
                            .unavailable = NOT_INITIALIZED,
                            .out_of_memory = ALLOC_FAILED,
                            .failed = EXECUTION_FAILED,
                            .handle = handle,
                            .run = run,
                            .close = close_devices,
                            .unbind = close_devices};
