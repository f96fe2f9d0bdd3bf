// The program's cuBLAS handles, and its calls that copy.
#include "runtime/libraries/blas.h"

#include "runtime/api/copy.h"
#include "runtime/base/table.h"
#include "runtime/memory/allocation.h"

enum { NOT_INITIALIZED = 1, ALLOC_FAILED = 3, MAPPING_ERROR = 11, EXECUTION_FAILED = 13 };

typedef struct {
  cudaStream_t stream;
  int modes[MAX_MODES];
} user_handle;

static table handles;

static cudaError_t create(library_call *call) {
  user_handle *h = calloc(1, sizeof *h);
  TRY(allocated(h));
  library_forward(call);
  if (call->status) {
    free(h);
    return cudaSuccess;
  }
  int64_t real = *(int64_t *)call->words[0];
  cudaError_t status = blas_read_modes(call->function, real, h->modes);
  if (status == cudaSuccess && table_put(&handles, (uint64_t)real, h)) return cudaSuccess;
  free(h);
  LIBRARY_DO(library_sibling(call->function, "cublasDestroy_v2"), real);
  return status ? status : cudaErrorMemoryAllocation;
}

// The arguments are: rows and columns or else a count, the size of an element, each end with its
// spacing, and perhaps a stream. Whatever is not plainly a copy gets the library's own answer.
static cudaError_t transfer_elements(library_call *call) {
  bool is_matrix = parameter_named(call->function, "cols") != ABSENT;
  const int64_t *rest = call->words + (is_matrix ? 2 : 1);
  int64_t height = is_matrix ? call->words[0] : 1, count = call->words[is_matrix ? 1 : 0];
  if (height <= 0 || count <= 0 || rest[0] <= 0 || rest[2] <= 0 || rest[4] <= 0)
    return library_forward(call);
  size_t size = (size_t)rest[0], width = (size_t)height * size, rows = (size_t)count;
  size_t from_pitch = (size_t)rest[2] * size, to_pitch = (size_t)rest[4] * size;
  struct cudaMemcpy3DParms copy = {.srcPtr = {(void *)rest[1], from_pitch, width, rows},
                                   .dstPtr = {(void *)rest[3], to_pitch, width, rows},
                                   .extent = {width, rows, 1},
                                   .kind = cudaMemcpyDefault};
  if (rows == 1 || (from_pitch == width && to_pitch == width))
    copy = copy_of_bytes((void *)rest[3], (void *)rest[1], width * rows, cudaMemcpyDefault);
  bool is_async = parameter_named(call->function, "stream") != ABSENT;
  if (copy_submit(&copy, is_async ? (cudaStream_t)rest[5] : NULL, is_async ? ASYNC : SYNC))
    call->status = MAPPING_ERROR;
  return cudaSuccess;
}

// A scalar of the Ex functions has no declared size, but none of them straddles a page.
static size_t scalar_size(const library_parameter *p, int64_t address) {
  enum { PAGE = 4096, LARGEST = 16 };
  if (type_bytes(p->type)) return (size_t)type_bytes(p->type);
  return lesser(LARGEST, PAGE - (uint64_t)address % PAGE);
}

// A graph keeps the values that the host's scalars have now. Returns what it cannot hold, if any.
static const char *keep_for_graph(library_call *call, const blas_roles *roles) {
  const library_function *f = call->function;
  bool on_host = call->modes[POINTER_MODE] == ON_THE_HOST;
  if (on_host && roles->at[ROLE_RESULT] != ABSENT)
    return "a result from cuBLAS to the host in a graph";
  for (int i = 1, kept = 0; i < f->parameter_count; i++) {
    if (f->parameters[i].kind == VALUE || !call->words[i]) continue;
    if (on_host && roles->scalars >> i & 1 && kept < MAX_SCALARS) {
      call->scalars[kept].argument = i;
      memcpy(call->scalars[kept++].value, (void *)call->words[i],
             scalar_size(&f->parameters[i], call->words[i]));
    } else if (!allocation_at((uint64_t)call->words[i])) {
      return "an array of the host's for cuBLAS in a graph";
    }
  }
  return NULL;
}

static cudaError_t compute(library_call *call, const user_handle *h) {
  const blas_roles *roles = blas_roles_of(call->function);
  TRY(allocated(roles));
  memcpy(call->modes, h->modes, sizeof call->modes);
  const char *uncapturable = library_is_captured(h->stream) ? keep_for_graph(call, roles) : NULL;
  return library_submit(call, h->stream, uncapturable);
}

static cudaError_t handle(library_call *call) {
  library_action action = call->function->action;
  if (action == CREATE) return create(call);
  if (action == TRANSFER) return transfer_elements(call);
  user_handle *h = table_get(&handles, (uint64_t)call->words[0]);
  if (!h) {
    call->status = NOT_INITIALIZED;
    return cudaSuccess;
  }
  if (action >= GATHER) return compute(call, h);
  if (action == DESTROY) {
    free(table_take(&handles, (uint64_t)call->words[0]));
    queues_finish(BLOCK_UNLOCKED); // as cuBLAS documents
    return library_forward(call);
  }
  library_forward(call);
  if (action == SET_STREAM && !call->status) h->stream = (cudaStream_t)call->words[1];
  return action == MODE ? blas_read_modes(call->function, call->words[0], h->modes) : cudaSuccess;
}

const library blas_library = {.name = "cuBLAS",
                              .host_symbol = "mgpu_cublas_on_host",
                              .unavailable = NOT_INITIALIZED,
                              .out_of_memory = ALLOC_FAILED,
                              .failed = EXECUTION_FAILED,
                              .handle = handle,
                              .run = blas_run,
                              .run_directly = blas_run_directly,
                              .close = blas_close_devices,
                              .unbind = blas_close_devices};
