#include "runtime/launch/parts.h"

#include "runtime/launch/permits.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"
#include "runtime/mgpu.h"

// CUDA's limit on a kernel's arguments, and room for what a variant adds.
enum { MAX_ARGUMENT_BYTES = 64 << 10 };

typedef struct {
  const launch_request *request;
  const launch_choice *choice;
} context;

part part_whole(const launch_request *request) {
  return (part){.count = {request->grid[0], request->grid[1], request->grid[2]}};
}

// The original is loaded even for a variant, which uses its variables.
static cudaError_t load(void *data, int device) {
  const context *c = data;
  device_function *function;
  TRY(kernel_function(c->request->kernel, AS_COMPILED, device, &function));
  return kernel_function(c->request->kernel, c->choice->form, device, &function);
}

static cudaError_t prepare_textures(void *data, queue *q) {
  const context *c = data;
  uint64_t handle;
  LIST_EACH (sampled, c->choice->survey->textures) {
    TRY(texture_prepare(texture_find(sampled->handle), q, &handle));
  }
  return cudaSuccess;
}

static cudaError_t translate_words(const context *c, queue *q, uint8_t *arguments) {
  LIST_EACH (word, c->choice->survey->words) {
    uint64_t value, base;
    memcpy(&value, arguments + word->offset, sizeof value);
    if (word->kind == WORD_TEXTURE) {
      TRY(texture_prepare(texture_find(value), q, &value));
    } else if (c->choice->form != WITH_REBASE) {
      TRY(allocation_address(word->target.identity, q->device, &base));
      value += base - word->target.base;
    }
    memcpy(arguments + word->offset, &value, sizeof value);
  }
  return cudaSuccess;
}

static void write_part(uint8_t *at, const part *p, const uint32_t grid[3]) {
  struct mgpu_part offsets;
  for (int axis = 0; axis < 3; axis++) {
    offsets.first[axis] = p->first[axis];
    offsets.elsewhere[axis] = grid[axis] - p->count[axis];
  }
  memcpy(at, &offsets, sizeof offsets);
}

static cudaError_t complete_variant(const context *c, const part *p, uint8_t *arguments) {
  kernel *k = c->request->kernel;
  const ptx_variant *variant = &k->code[c->choice->form]->variant;
  write_part(arguments + variant->part_offset, p, c->request->grid);
  byte_range window = window_first();
  ptx_rebase rebase = {window.begin, window.end - window.begin, window_shift(p->device)};
  if (c->choice->form == WITH_REBASE)
    memcpy(arguments + variant->rebase_offset, &rebase, sizeof rebase);
  for (size_t i = 0; i < variant->variable_count; i++) {
    allocation *a;
    uint64_t address;
    TRY(module_allocation(k->module, k->program, variant->variables[i], &a));
    TRY(allocation_address(a, p->device, &address));
    memcpy(arguments + variant->variables_offset + i * sizeof address, &address, sizeof address);
  }
  return cudaSuccess;
}

static cudaError_t make_arguments(const context *c, const part *p, queue *q, device_launch *out) {
  static _Alignas(64) uint8_t arguments[MAX_ARGUMENT_BYTES];
  const kernel *k = c->request->kernel;
  const ptx_signature *signature = &k->signature;
  bool is_variant = c->choice->form != AS_COMPILED;
  out->arguments = c->request->arguments;
  out->argument_bytes = is_variant ? k->code[c->choice->form]->variant.bytes : signature->bytes;
  if (c->choice->why_not && p->device == 0) return cudaSuccess;
  if (out->argument_bytes > sizeof arguments) return cudaErrorInvalidValue;
  out->arguments = arguments;
  if (signature->bytes) memcpy(arguments, c->request->arguments, signature->bytes);
  TRY(translate_words(c, q, arguments));
  if (is_variant) return complete_variant(c, p, arguments);
  if (signature->has_part)
    write_part(arguments + signature->parameters[signature->count - 1].offset, p, c->request->grid);
  return cudaSuccess;
}

static cudaError_t launch_part(void *data, const part *p, queue *q) {
  const context *c = data;
  const launch_request *r = c->request;
  device_launch launch = {.function = r->kernel->code[c->choice->form]->functions[p->device],
                          .grid = {p->count[0], p->count[1], p->count[2]},
                          .block = {r->block[0], r->block[1], r->block[2]},
                          .shared_bytes = (uint32_t)r->shared_bytes,
                          .cooperative = r->cooperative,
                          .attributes = r->attributes,
                          .attribute_count = r->attribute_count};
  TRY(make_arguments(c, p, q, &launch));
  permit_list permits = {0};
  const plan *planned = c->choice->survey ? &c->choice->survey->plan : NULL;
  cudaError_t status =
      devices.strict ? permits_make(&permits, r->kernel, planned, p->device) : cudaSuccess;
  launch.permits = permits.items;
  launch.permit_count = permits.count;
  if (status == cudaSuccess) status = devices.backend->launch(q->handle, &launch);
  permits_free(&permits);
  return status;
}

cudaError_t parts_launch(stream *s, const launch_request *request, const launch_choice *choice) {
  context c = {request, choice};
  const kernel *k = request->kernel;
  bool samples = choice->survey && choice->survey->textures.count;
  work w = {.name = k->row->name,
            .context = &c,
            .load = load,
            .prepare = samples ? prepare_textures : NULL,
            .run = launch_part,
            .row = choice->is_extra ? NULL : k->row,
            .timers = choice->timers,
            .holds = k->traits.may_wait  ? HOLD
                     : k->traits.lingers ? DELAY
                                         : NO_HOLD,
            .prints = k->traits.prints,
            .may_decline = choice->may_decline};
  part whole = part_whole(request);
  return choice->survey ? run_plan(s, &choice->survey->plan, &w) : run_opaque(s, &whole, &w);
}
