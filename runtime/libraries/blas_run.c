// Runs cuBLAS calls with the devices' own handles, which all the program's handles share.
#include "runtime/base/table.h"
#include "runtime/libraries/blas.h"
#include "runtime/libraries/library_op.h"

#include <math.h>
#include <stdio.h>

enum { LARGEST_RESULT = 16 };

static const char *const mode_names[MAX_MODES] = {"PointerMode_v2",
                                                  "AtomicsMode",
                                                  "MathMode",
                                                  "EmulationStrategy",
                                                  "EmulationSpecialValuesSupport",
                                                  "FixedPointEmulationMantissaControl",
                                                  "FixedPointEmulationMaxMantissaBitCount",
                                                  "FixedPointEmulationMantissaBitOffset"};

static struct {
  library_function *create, *destroy, *set_stream, *norms[2];
  library_function *get_mode[MAX_MODES], *set_mode[MAX_MODES];
} real;

typedef struct {
  int64_t handle, stream;
  int modes[MAX_MODES];
} device_handle;

static int64_t handles[MAX_DEVICES];
static device_handle device_handles[MAX_DEVICES]; // the same, with their settings
static table histories;
static LIST(char *) spare_results; // pinned memory with room for a result from each device
static allocation *partial_norms;

typedef struct {
  library_op op; // first
  const array_call *last_norm;
  char *results; // where the parts leave what the host is to get
} blas_op;

static library_function *mode_function(const library_function *sibling, char verb, int mode) {
  char name[64];
  snprintf(name, sizeof name, "cublas%cet%s", verb, mode_names[mode]);
  return library_sibling(sibling, name);
}

static void find_real(const library_function *sibling) {
  if (real.create) return;
  for (int mode = 0; mode < MAX_MODES; mode++) {
    real.get_mode[mode] = mode_function(sibling, 'G', mode);
    real.set_mode[mode] = mode_function(sibling, 'S', mode);
  }
  real.create = library_sibling(sibling, "cublasCreate_v2");
  real.destroy = library_sibling(sibling, "cublasDestroy_v2");
  real.set_stream = library_sibling(sibling, "cublasSetStream_v2");
  real.norms[0] = library_sibling(sibling, "cublasSnrm2_v2");
  real.norms[1] = library_sibling(sibling, "cublasDnrm2_v2");
}

cudaError_t blas_read_modes(const library_function *sibling, int64_t handle, int modes[MAX_MODES]) {
  find_real(sibling);
  for (int mode = 0; mode < MAX_MODES; mode++)
    if (real.get_mode[mode]) TRY(LIBRARY_DO(real.get_mode[mode], handle, (int64_t)&modes[mode]));
  return cudaSuccess;
}

static cudaError_t set_up(device_handle *h, int64_t stream, const int modes[MAX_MODES]) {
  if (h->stream != stream) TRY(LIBRARY_DO(real.set_stream, h->handle, stream));
  h->stream = stream;
  for (int mode = 0; mode < MAX_MODES; mode++) {
    if (h->modes[mode] != modes[mode]) TRY(LIBRARY_DO(real.set_mode[mode], h->handle, modes[mode]));
    h->modes[mode] = modes[mode];
  }
  return cudaSuccess;
}

cudaError_t blas_run_directly(library_call *call, cudaStream_t handle) {
  device_handle own = {.handle = call->words[0]};
  TRY(blas_read_modes(call->function, own.handle, own.modes));
  TRY(LIBRARY_DO(library_sibling(call->function, "cublasGetStream_v2"), own.handle,
                 (int64_t)&own.stream));
  device_handle before = own;
  TRY(set_up(&own, (int64_t)handle, call->modes));
  library_forward(call);
  return set_up(&own, before.stream, before.modes);
}

static cudaError_t ready_handle(const library_part *p, const int modes[MAX_MODES],
                                int64_t *handle) {
  device_handle *h = &device_handles[p->queue->device];
  if (!h->handle) {
    TRY(LIBRARY_DO(real.create, (int64_t)handle));
    h->handle = handles[p->queue->device] = *handle;
    TRY(blas_read_modes(real.create, h->handle, h->modes));
  }
  *handle = h->handle;
  return set_up(h, p->stream, modes);
}

static cudaError_t run_part(library_op *j, library_part *p) {
  const blas_op *b = (const blas_op *)j;
  library_call *call = j->call;
  const blas_roles *roles = call->function->roles;
  int modes[MAX_MODES];
  memcpy(modes, call->modes, sizeof modes);
  if (b->results) {
    modes[POINTER_MODE] = ON_THE_DEVICE;
    p->words[roles->at[ROLE_RESULT]] =
        (int64_t)b->results + (int64_t)p->share.index * LARGEST_RESULT;
  }
  TRY(ready_handle(p, modes, &p->words[0]));
  if (p->arrays == b->last_norm) {
    const operand *partials = p->arrays->operands, *result = partials + 1;
    return LIBRARY_DO(real.norms[partials->element_bytes == 8], p->words[0], partials->along->count,
                      p->words[partials->argument], 1, p->words[result->argument]);
  }
  if (p->share.axis != NO_AXIS) p->words[roles->at[p->share.axis]] = p->share.count;
  call->status = call->function->invoke(p->words);
  return cudaSuccess;
}

// In long double, whose range holds the square of any double.
static void combine_results(const blas_op *b) {
  const library_call *call = b->op.call;
  int type = blas_type_of(call, ROLE_RESULT);
  bool is_norm = call->function->action == NORM && b->op.parts_run > 1;
  int64_t size = real_bytes(type);
  void *result = (void *)call->words[((const blas_roles *)call->function->roles)->at[ROLE_RESULT]];
  for (int64_t half = 0; half < type_bytes(type) / size; half++) {
    long double total = -0.0L;
    for (int64_t i = 0; i < b->op.parts_run; i++) {
      const void *partial = b->results + i * LARGEST_RESULT;
      long double value =
          size == 4 ? ((const float *)partial)[half] : ((const double *)partial)[half];
      total += is_norm ? value * value : value;
    }
    if (is_norm) total = sqrtl(total);
    if (size == 4)
      ((float *)result)[half] = (float)total;
    else
      ((double *)result)[half] = (double)total;
  }
}

// The host waits once for all the parts, and without the lock.
static cudaError_t run_for_host(blas_op *b, stream *s) {
  if (spare_results.count)
    b->results = spare_results.items[--spare_results.count];
  else
    TRY(backend->pin((uint64_t)MAX_DEVICES * LARGEST_RESULT, (void **)&b->results));
  cudaError_t status = library_op_run(&b->op, s), finished = stream_finish(s, BLOCK_UNLOCKED);
  if (!status && !finished && !b->op.call->status) combine_results(b);
  if (!LIST_ADD(spare_results, b->results)) backend->unpin(b->results);
  return status ? status : finished;
}

// A norm is the norm of its parts' norms.
static cudaError_t run_norm_on_device(blas_op *b, stream *s) {
  if (!partial_norms)
    TRY(allocation_new(MAX_DEVICES * sizeof(double), BY_THE_RUNTIME, &partial_norms));
  array_call first = *b->op.whole, last = {.granule = 1, .operand_count = 2};
  operand *result = &first.operands[1];
  int64_t size = result->element_bytes,
          width = (int64_t)greater(1, array_call_width(&devices, &first, ROLE_N));
  last.operands[0] = (operand){.argument = first.operands[0].argument,
                               .address = partial_norms->base,
                               .element_bytes = size,
                               .access = READS,
                               .along = {{NO_AXIS, size, width}}};
  last.operands[1] = *result;
  result->address = partial_norms->base;
  result->access = WRITES | OVERWRITES;
  result->along[0] = (dimension){EACH_PART, size, width};
  b->last_norm = &last;
  b->op.methods[0] = (method){.stages = {{&first, ROLE_N}, {&last, NO_AXIS}}};
  b->op.method_count = 1;
  cudaError_t status = library_op_run(&b->op, s);
  b->last_norm = NULL;
  b->op.methods[0] = (method){0};
  return status;
}

cudaError_t blas_run(library_call *call, stream *s) {
  const blas_roles *roles = call->function->roles;
  bool on_device = call->modes[POINTER_MODE] == ON_THE_DEVICE;
  blas_op b = {.op = {.call = call, .run = run_part}};
  array_call whole;
  const reason *why_not = NULL;
  find_real(call->function);
  if (call->function->action == GATHER || !roles->complete)
    why_not = WHY(NEVER_SPLIT);
  else if (!blas_describe(call, on_device, &whole))
    why_not = WHY(ODD_ARGUMENTS);
  else if (!call_is_located(&whole))
    why_not = WHY(STRAY_OPERAND);
  if (why_not)
    return library_op_gather(&b.op, s, on_device ? UINT64_MAX : ~(uint64_t)roles->scalars, why_not);
  b.op.whole = &whole;
  b.op.is_entrywise = call->function->action == ENTRYWISE;
  b.op.preparation = library_preparation(handles);
  TRY(allocated((b.op.history = call_history_in(&histories, call, &whole))));
  for (int axis = 0; axis < AXES; axis++)
    if (roles->at[axis] != ABSENT)
      b.op.methods[b.op.method_count++] = (method){.stages = {{&whole, axis}}};
  if (roles->at[ROLE_RESULT] != ABSENT && !on_device) return run_for_host(&b, s);
  return call->function->action == NORM ? run_norm_on_device(&b, s) : library_op_run(&b.op, s);
}

void blas_close_devices(void) {
  library_close_handles(handles, real.destroy);
  memset(device_handles, 0, sizeof device_handles);
  call_histories_forget(&histories);
  LIST_EACH (results, spare_results) {
    backend->unpin(*results);
  }
  LIST_FREE(spare_results);
  if (partial_norms) allocation_free(partial_norms);
  partial_norms = NULL;
  memset(&real, 0, sizeof real);
}
