#include "runtime/libraries/gathered.h"

#include <stdio.h>

// Past this, an object is taken to hold everything.
enum { MOST_HELD = 16, DEEPEST_OBJECT = 3 };

typedef struct {
  int count;
  uint64_t held[MOST_HELD]; // the starts of allocations, and other objects
} object;

static table handles, objects;

static int handle_index(const library_function *f) {
  int index = parameter_named(f, "handle");
  return index == ABSENT ? 0 : index;
}

gathered_handle *gathered_find(const library_call *call) {
  return table_get(&handles, (uint64_t)call->words[handle_index(call->function)]);
}

// The name of a function that has another word in the place of "Create".
static void name_partner(char name[32], const library_function *create, const char *word,
                         bool keeps_rest) {
  const char *verb = strstr(create->name, "Create");
  snprintf(name, 32, "%.*s%s%s", (int)(verb - create->name), create->name, word,
           keeps_rest ? verb + strlen("Create") : "");
}

static cudaError_t create(library_call *call) {
  library_forward(call);
  if (call->status) return cudaSuccess;
  int64_t real = *(int64_t *)call->words[0];
  gathered_handle *h = calloc(1, sizeof *h);
  if (h) name_partner(h->set_stream, call->function, "SetStream", false);
  if (h && table_put(&handles, (uint64_t)real, h)) return cudaSuccess;
  free(h);
  char destroy[32];
  name_partner(destroy, call->function, "Destroy", true);
  LIBRARY_DO(library_sibling(call->function, destroy), real);
  return cudaErrorMemoryAllocation;
}

static cudaError_t hold(uint64_t name, uint64_t word) {
  const allocation *a = allocation_at(word);
  object *o = table_get(&objects, name);
  if (!name || (!a && !table_get(&objects, word))) return cudaSuccess;
  if (!o && !((o = calloc(1, sizeof *o)) && table_put(&objects, name, o))) {
    free(o);
    return cudaErrorMemoryAllocation;
  }
  if (a) word = a->base;
  for (int i = 0; i < o->count && i < MOST_HELD; i++)
    if (o->held[i] == word) return cudaSuccess;
  if (o->count < MOST_HELD) o->held[o->count] = word;
  o->count += o->count <= MOST_HELD;
  return cudaSuccess;
}

static cudaError_t describe(library_call *call) {
  const library_function *f = call->function;
  library_forward(call);
  if (call->status) return cudaSuccess;
  bool is_new = f->parameters->kind < OBJECT;
  uint64_t name = is_new ? *(uint64_t *)call->words[0] : (uint64_t)call->words[0];
  if (is_new) free(table_take(&objects, name));
  for (int i = 1; i < f->parameter_count; i++)
    if (f->parameters[i].kind != VALUE) TRY(hold(name, (uint64_t)call->words[i]));
  return cudaSuccess;
}

static bool is_kept_by_objects(const char *parameter) {
  return strncmp(parameter, "externalBuffer", strlen("externalBuffer")) == 0 ||
         strcmp(parameter, "newValues") == 0 || strcmp(parameter, "states") == 0;
}

static cudaError_t note_buffers(const library_call *call) {
  const library_function *f = call->function;
  for (int buffer = 0; buffer < f->parameter_count && f->action == GATHER; buffer++)
    for (int i = 0; i < f->parameter_count && is_kept_by_objects(f->parameters[buffer].name); i++)
      if (f->parameters[i].kind >= OBJECT)
        TRY(hold((uint64_t)call->words[i], (uint64_t)call->words[buffer]));
  return cudaSuccess;
}

static bool add_held(array_call *all, uint64_t name, bool is_written, int depth) {
  const object *o = table_get(&objects, name);
  if (o && (o->count > MOST_HELD || depth > DEEPEST_OBJECT)) return false;
  for (int i = 0; o && i < o->count; i++)
    if (!library_op_add_address(all, o->held[i], is_written) ||
        !add_held(all, o->held[i], is_written, depth + 1))
      return false;
  return true;
}

cudaError_t gathered_run_part(library_op *j, library_part *p) {
  library_call *call = j->call;
  gathered_handle *h = gathered_find(call);
  int64_t real = call->words[handle_index(call->function)];
  const library_function *set_stream = library_sibling(call->function, h->set_stream);
  TRY(queue_await(p->queue, h->last_use));
  TRY(library_enter(p->queue, &p->stream));
  TRY(LIBRARY_DO(set_stream, real, p->stream));
  call->status = call->function->invoke(p->words);
  h->last_use = queue_issue(p->queue);
  return LIBRARY_DO(set_stream, real, (int64_t)h->stream);
}

cudaError_t gathered_run_because(library_call *call, stream *s, const reason *why) {
  const library_function *f = call->function;
  library_op j = {.call = call, .run = gathered_run_part};
  array_call all = {.granule = 1};
  bool is_bounded = f->action != GATHER_ALL && library_op_add_arguments(&j, UINT64_MAX, &all);
  for (int i = 0; i < f->parameter_count; i++)
    if (f->parameters[i].kind >= OBJECT)
      is_bounded = is_bounded &&
                   add_held(&all, (uint64_t)call->words[i], f->parameters[i].kind == OBJECT, 0);
  TRY(note_buffers(call));
  return library_op_gather_arrays(&j, s, is_bounded ? &all : NULL, why);
}

cudaError_t gathered_run(library_call *call, stream *s) {
  return gathered_run_because(call, s, WHY(NEVER_SPLIT));
}

cudaError_t gathered_take(library_call *call) {
  library_action action = call->function->action;
  char uncapturable[40];
  if (action == CREATE) return create(call);
  if (action == DESCRIBE) return describe(call);
  if (action == FORGET) free(table_take(&objects, (uint64_t)call->words[0]));
  gathered_handle *h = action == FORGET ? NULL : gathered_find(call);
  if (h && action >= GATHER) {
    snprintf(uncapturable, sizeof uncapturable, "%s in a graph", library_of(call->function)->name);
    return library_submit(call, h->stream, uncapturable);
  }
  if (h && action == DESTROY) {
    free(table_take(&handles, (uint64_t)call->words[0]));
    queues_finish(BLOCK_UNLOCKED);
  }
  library_forward(call);
  if (h && action == SET_STREAM && !call->status) h->stream = (cudaStream_t)call->words[1];
  return cudaSuccess;
}

void gathered_close(void) {
  table_clear(&handles, free);
  table_clear(&objects, free);
}

const library solver_library = {
    "cuSOLVER",  "mgpu_cusolver_on_host", .unavailable = 1,    .out_of_memory = 2,
    .failed = 6, .handle = gathered_take, .run = gathered_run, .close = gathered_close};

const library dnn_library = {
    "cuDNN",        "mgpu_cudnn_on_host",    .unavailable = 1001, .out_of_memory = 4004,
    .failed = 5000, .handle = gathered_take, .run = gathered_run, .close = gathered_close};
