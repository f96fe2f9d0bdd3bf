// Modules, functions and launches.
#include "runtime/device/mpi/front_queue.h"
#include "runtime/device/mpi/image.h"
#include "runtime/device/mpi/job.h"
#include "runtime/device/mpi/launch_form.h"

// Programs set attributes before every launch, and that must not cost a round trip each time.
typedef struct {
  int device;
  void *object; // on its rank
  bool launched, limits_known;
  device_limits limits;
  struct {
    bool known;
    int value;
  } attributes[cudaFuncAttributeMax];
} front_function;

typedef struct {
  int device;
  void *object;
  LIST(front_function *) functions;
} front_module;

static answer ask_to_load(int device, const device_code *code) {
  int rank = rank_of(device);
  command c = {code->text ? ASK_LOAD_TEXT : ASK_LOAD_PROGRAM, .device = number_of(device)};
  if (code->text) {
    c.payload_bytes = strlen(code->text) + 1;
    return ask(rank, c, code->text);
  }
  if (rank == 0) return ask(rank, c, code);
  packet image = {0};
  answer a = {.status = cudaErrorInvalidKernelImage};
  if (image_pack(code->wrapper, &image)) {
    c.payload_bytes = image.count;
    a = ask(rank, c, image.items);
  }
  LIST_FREE(image);
  return a;
}

static cudaError_t load(int device, const device_code *code, device_module **out) {
  LOCKED;
  answer a = ask_to_load(device, code);
  TRY(a.status);
  front_module *m = job_allocate(sizeof *m);
  *m = (front_module){.device = device, .object = a.object};
  *out = (device_module *)m;
  return cudaSuccess;
}

static void unload(device_module *module) {
  LOCKED;
  front_module *m = (front_module *)module;
  tell(rank_of(m->device), (command){UNLOAD, .about.object = m->object}, NULL);
  LIST_EACH (f, m->functions) {
    free(*f);
  }
  LIST_FREE(m->functions);
  free(m);
}

// An agent has registered nothing, so it goes by the name alone.
static answer ask_for_name(command_kind kind, const front_module *m, const char *name,
                           const void *symbol) {
  int rank = rank_of(m->device);
  command c = {kind, .payload_bytes = strlen(name) + 1,
               .about = {m->object, rank == 0 ? (uintptr_t)symbol : 0}};
  return ask(rank, c, name);
}

static cudaError_t find_function(device_module *module, const char *name, const void *symbol,
                                 device_function **out) {
  LOCKED;
  front_module *m = (front_module *)module;
  answer a = ask_for_name(ASK_FUNCTION, m, name, symbol);
  TRY(a.status);
  front_function *f = job_allocate(sizeof *f);
  *f = (front_function){.device = m->device, .object = a.object};
  job_need(LIST_ADD(m->functions, f));
  *out = (device_function *)f;
  return cudaSuccess;
}

static cudaError_t find_variable(device_module *module, const char *name, const void *symbol,
                                 uint64_t *address) {
  LOCKED;
  answer a = ask_for_name(ASK_VARIABLE, (front_module *)module, name, symbol);
  if (a.status == cudaSuccess) *address = a.number;
  return a.status;
}

static answer ask_about(const front_function *f, command_kind kind, uint64_t number, int value) {
  return ask(rank_of(f->device), (command){kind, .about = {f->object, number, value}}, NULL);
}

static cudaError_t limits(device_function *function, device_limits *out) {
  LOCKED;
  front_function *f = (front_function *)function;
  if (!f->limits_known) {
    answer a = ask_about(f, ASK_LIMITS, 0, 0);
    TRY(a.status);
    f->limits = a.limits;
    f->limits_known = true;
  }
  *out = f->limits;
  return cudaSuccess;
}

static cudaError_t parameter(device_function *function, size_t index, ptx_parameter *out) {
  LOCKED;
  answer a = ask_about((front_function *)function, ASK_PARAMETER, index, 0);
  if (a.status == cudaSuccess) *out = a.parameter;
  return a.status;
}

// A new value must not overtake launches that are still in a backlog.
static cudaError_t set_attribute(device_function *function, enum cudaFuncAttribute attribute,
                                 int value) {
  LOCKED;
  front_function *f = (front_function *)function;
  if ((unsigned)attribute >= cudaFuncAttributeMax) return cudaErrorInvalidValue;
  if (f->attributes[attribute].known && f->attributes[attribute].value == value) return cudaSuccess;
  if (f->launched) TRY(front_finish_queues(f->device));
  TRY(ask_about(f, ASK_SET_ATTRIBUTE, attribute, value).status);
  f->launched = f->limits_known = false;
  f->attributes[attribute].known = true;
  f->attributes[attribute].value = value;
  return cudaSuccess;
}

static cudaError_t set_limit(enum cudaLimit limit, size_t value) {
  LOCKED;
  TRY(front_finish_queues(HOST));
  return front_ask_all((command){ASK_SET_LIMIT, .about = {NULL, limit, (int64_t)value}});
}

static cudaError_t launch(device_queue *queue, const device_launch *l) {
  LOCKED;
  static packet payload;
  front_function *f = (front_function *)l->function;
  payload.count = 0;
  command c = {DO_LAUNCH, .launch = launch_pack(l, &payload)};
  c.launch.function = f->object;
  c.payload_bytes = payload.count;
  f->launched = true;
  return front_issue(front_queue_of(queue), c, payload.items);
}

void front_add_code(device_backend *entries) {
  SET_CODE_ENTRIES(entries);
  entries->set_limit = set_limit;
}
