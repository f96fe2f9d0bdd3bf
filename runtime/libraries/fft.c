// The program's cuFFT plans, and the plans that each device runs its parts with.
#include "runtime/base/table.h"
#include "runtime/libraries/fft_arrays.h"
#include "runtime/libraries/library_op.h"

enum { INVALID_PLAN = 1, ALLOC_FAILED = 2, EXEC_FAILED = 6, SETUP_FAILED = 7 };

enum { DIRECTION = 3 }; // among the arguments of a complex transform
static const double seconds_to_make_a_plan = 0.001;

// The whole; slabs and then columns; columns and then slabs.
enum { WHOLE, SLABS_FIRST, COLUMNS_LAST, COLUMNS_FIRST, SLABS_LAST, STAGES };

typedef struct {
  int device;
  fft_shape shape;
  int64_t handle;
  ticket last_use; // its work area serves one transform at a time
} device_plan;

typedef struct {
  int64_t handle;
  cudaStream_t stream;
  fft_shape shape;    // with a rank of 0 until it is made
  bool lends_no_area; // the program has taken charge of its work area
  LIST(device_plan) device_plans;
  call_history history;
} user_plan;

typedef struct {
  library_op op; // first
  user_plan *plan;
  fft_shape shapes[STAGES];
  array_call arrays[STAGES];
} fft_op;

static table plans;

static struct { library_function *create, *destroy, *make, *set_stream; } real;

// The program's own plan will do where it was made in the device's context.
static bool can_borrow(const user_plan *u, int device, const fft_shape *shape) {
  return device == 0 && !devices.are_lanes && !u->lends_no_area &&
         memcmp(shape, &u->shape, sizeof *shape) == 0;
}

static cudaError_t make_plan(int device, fft_shape *s, int64_t *out) {
  int handle;
  size_t work_bytes;
  TRY(library_settle(device));
  TRY(LIBRARY_DO(real.create, (int64_t)&handle));
  *out = handle;
  cudaError_t status = LIBRARY_DO(
      real.make, handle, s->rank, (int64_t)s->n, s->in.given ? (int64_t)s->in.embed : 0,
      s->in.given ? s->in.stride : 1, s->in.distance, s->out.given ? (int64_t)s->out.embed : 0,
      s->out.given ? s->out.stride : 1, s->out.distance, s->type, s->batch, (int64_t)&work_bytes);
  if (status == cudaSuccess) status = library_settle(device);
  if (status != cudaSuccess) real.destroy->invoke(out);
  return status;
}

static cudaError_t find_plan(user_plan *u, int device, fft_shape shape, device_plan **out) {
  LIST_EACH (known, u->device_plans) {
    *out = known;
    if (known->device == device && memcmp(&known->shape, &shape, sizeof shape) == 0 &&
        (known->handle != u->handle || !u->lends_no_area))
      return cudaSuccess;
  }
  device_plan made = {.device = device, .shape = shape, .handle = u->handle};
  TRY(allocated(LIST_MAKE_ROOM(u->device_plans) && u->device_plans.items));
  if (!can_borrow(u, device, &shape)) TRY(make_plan(device, &shape, &made.handle));
  *out = &u->device_plans.items[u->device_plans.count++];
  **out = made;
  return cudaSuccess;
}

static cudaError_t run_part(library_op *j, library_part *p) {
  const fft_op *f = (const fft_op *)j;
  user_plan *u = f->plan;
  fft_shape shape = j->whole ? f->shapes[p->arrays - f->arrays] : u->shape;
  device_plan *own;
  if (p->share.axis == BATCH_AXIS) shape.batch = p->share.count;
  TRY(find_plan(u, p->queue->device, shape, &own));
  TRY(queue_await(p->queue, own->last_use));
  TRY(library_enter(p->queue, &p->stream));
  TRY(LIBRARY_DO(real.set_stream, own->handle, p->stream));
  p->words[0] = own->handle;
  j->call->status = j->call->function->invoke(p->words);
  own->last_use = queue_issue(p->queue);
  return own->handle == u->handle ? LIBRARY_DO(real.set_stream, u->handle, (int64_t)u->stream)
                                  : cudaSuccess;
}

// Starting with whichever dimension the devices hold whole leaves a single exchange. An inverse
// transform usually finds them as a forward one left them, so for it that order comes first.
static void offer_slabs(fft_op *f, uint64_t in, uint64_t out) {
  const fft_shape *whole = &f->shapes[WHOLE];
  if (!fft_factor(whole, &f->shapes[SLABS_FIRST], &f->shapes[COLUMNS_FIRST])) return;
  f->shapes[SLABS_LAST] = f->shapes[SLABS_FIRST];
  f->shapes[COLUMNS_LAST] = f->shapes[COLUMNS_FIRST];
  double bytes = (double)(fft_complex_bytes(whole) * whole->n[0] * f->shapes[COLUMNS_FIRST].batch);
  f->op.method_count = 0;
  f->op.why_indivisible = NULL;
  bool is_inverse = f->op.call->words[DIRECTION] > 0;
  for (int order = 0; order < 2; order++) {
    int first = order == is_inverse ? SLABS_FIRST : COLUMNS_FIRST;
    if (fft_describe(&f->shapes[first], in, out, &f->arrays[first]) &&
        fft_describe(&f->shapes[first + 1], out, out, &f->arrays[first + 1]))
      f->op.methods[f->op.method_count++] =
          (method){{{&f->arrays[first], BATCH_AXIS}, {&f->arrays[first + 1], BATCH_AXIS}}, bytes};
  }
}

static bool is_valid(const library_call *call, const fft_shape *shape) {
  return fft_is_run_by(shape, call->function->name + strlen("cufftExec")) &&
         (!fft_is_complex(shape) || llabs(call->words[DIRECTION]) == 1);
}

static void find_real(const library_function *sibling) {
  if (real.create) return;
  real.create = library_sibling(sibling, "cufftCreate");
  real.destroy = library_sibling(sibling, "cufftDestroy");
  real.make = library_sibling(sibling, "cufftMakePlanMany64");
  real.set_stream = library_sibling(sibling, "cufftSetStream");
}

static cudaError_t run(library_call *call, stream *s) {
  find_real(call->function);
  fft_op f = {.op = {.call = call, .run = run_part},
              .plan = table_get(&plans, (uint64_t)call->words[0])};
  if (!f.plan || !f.plan->shape.rank) {
    call->status = INVALID_PLAN;
    return cudaSuccess;
  }
  uint64_t in = (uint64_t)call->words[1], out = (uint64_t)call->words[2];
  const fft_shape *shape = &f.plan->shape;
  if (!is_valid(call, shape) || !fft_describe(shape, in, out, &f.arrays[WHOLE]))
    return library_op_gather(&f.op, s, ~0U, WHY(ODD_LAYOUT));
  if (!call_is_located(&f.arrays[WHOLE]))
    return library_op_gather(&f.op, s, ~0U, WHY(STRAY_OPERAND));
  f.shapes[WHOLE] = *shape;
  f.op.whole = &f.arrays[WHOLE];
  f.op.history = &f.plan->history;
  f.op.methods[f.op.method_count++] = (method){.stages = {{f.op.whole, BATCH_AXIS}}};
  if (shape->batch == 1) f.op.why_indivisible = WHY(ONE_TRANSFORM);
  offer_slabs(&f, in, out);
  if (f.plan->device_plans.count < 2)
    f.op.preparation = seconds_to_make_a_plan * machine_local_count(&devices) * f.op.method_count;
  return library_op_run(&f.op, s);
}

static void drop_device_plans(user_plan *u) {
  LIST_EACH (p, u->device_plans) {
    if (p->handle != u->handle && backend->enter(p->device) == cudaSuccess)
      real.destroy->invoke(&p->handle);
  }
  LIST_FREE(u->device_plans);
  call_history_forget(&u->history);
}

// cuFFT itself waits here, as it frees the work area.
static void await_transforms(const user_plan *u) {
  ticket_set pending = {0};
  bool listed = true;
  LIST_EACH (p, u->device_plans) {
    listed = listed && tickets_add(&pending, p->last_use);
  }
  if (listed)
    tickets_finish(&pending, BLOCK_UNLOCKED);
  else
    queues_finish(BLOCK_UNLOCKED);
  LIST_FREE(pending);
}

static cudaError_t create(library_call *call) {
  find_real(call->function);
  library_forward(call);
  if (call->status) return cudaSuccess;
  int64_t handle = *(int *)call->words[0];
  user_plan *u = calloc(1, sizeof *u);
  if (!u || !table_put(&plans, (uint64_t)handle, u)) {
    free(u);
    real.destroy->invoke(&handle);
    return cudaErrorMemoryAllocation;
  }
  u->handle = handle;
  if (call->function->parameter_count > 1) u->shape = fft_shape_of(call);
  return cudaSuccess;
}

static cudaError_t destroy(library_call *call, user_plan *u) {
  table_take(&plans, (uint64_t)u->handle);
  await_transforms(u);
  drop_device_plans(u);
  free(u);
  return library_forward(call);
}

static cudaError_t handle(library_call *call) {
  library_action action = call->function->action;
  if (action == CREATE) return create(call);
  user_plan *u = table_get(&plans, (uint64_t)call->words[0]);
  if (action == TRANSFORM) return library_submit(call, u ? u->stream : NULL, NULL);
  if (u && action == DESTROY) return destroy(call, u);
  if (u && action != SET_STREAM) await_transforms(u);
  library_forward(call);
  if (!u || call->status) return cudaSuccess;
  if (action == SET_STREAM) u->stream = (cudaStream_t)call->words[1];
  if (action == MODE) u->lends_no_area = true;
  if (action == MAKE_PLAN) {
    drop_device_plans(u);
    u->shape = fft_shape_of(call);
  }
  return cudaSuccess;
}

static cudaError_t run_directly(library_call *call, cudaStream_t handle) {
  const user_plan *u = table_get(&plans, (uint64_t)call->words[0]);
  const library_function *set_stream = library_sibling(call->function, "cufftSetStream");
  TRY(LIBRARY_DO(set_stream, call->words[0], (int64_t)handle));
  library_forward(call);
  return LIBRARY_DO(set_stream, call->words[0], u ? (int64_t)u->stream : 0);
}

static void close_devices(void) {
  for (size_t i = 0; i < plans.capacity; i++)
    if (plans.slots[i].value) drop_device_plans(plans.slots[i].value);
  memset(&real, 0, sizeof real);
}

const library fft_library = {.name = "cuFFT",
                             .host_symbol = "mgpu_cufft_on_host",
                             .unavailable = SETUP_FAILED,
                             .out_of_memory = ALLOC_FAILED,
                             .failed = EXEC_FAILED,
                             .handle = handle,
                             .run = run,
                             .run_directly = run_directly,
                             .close = close_devices,
                             .unbind = close_devices};
