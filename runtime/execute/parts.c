// Launches a kernel's parts, each with the offsets, pointers and handles of its device.
#include "runtime/execute/launch_op.h"

#include <math.h>

#include "runtime/execute/access_bounds.h"
#include "runtime/execute/scene.h"
#include "runtime/memory/texture.h"
#include "runtime/memory/window.h"
#include "runtime/mgpu.h"

// The original is loaded even for a variant, which uses its variables.
cudaError_t parts_load(operation *o, int device) {
  const launch_op *l = (const launch_op *)o;
  device_function *function;
  TRY(kernel_function(l->running_request->kernel, AS_COMPILED, device, &function));
  if (l->running && l->running->plan.counted->allocation)
    TRY(kernel_function(l->running_request->kernel, counting_form(l->form), device, &function));
  return kernel_function(l->running_request->kernel, l->form, device, &function);
}

cudaError_t parts_prepare(operation *o, queue *q) {
  const launch_op *l = (const launch_op *)o;
  uint64_t handle;
  if (l->running->samples_any) return textures_prepare_all(q);
  LIST_EACH (sampled, l->running->textures) {
    TRY(texture_prepare(texture_find(sampled->handle), q, &handle));
  }
  return cudaSuccess;
}

static cudaError_t translate_words(const launch_op *l, queue *q, uint8_t *arguments) {
  LIST_EACH (word, l->running->words) {
    uint64_t value, base;
    memcpy(&value, arguments + word->offset, sizeof value);
    if (word->kind == WORD_TEXTURE) {
      TRY(texture_prepare(texture_find(value), q, &value));
    } else if (!(l->form & WITH_REBASE)) {
      allocation *a = word->target.identity;
      TRY(allocation_address(word->kind == WORD_OBJECTS ? scene_copy_of(a, q->device) : a,
                             q->device, &base));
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

cudaError_t parts_write_variables(const kernel *k, const ptx_variant *variant, int device,
                                  uint8_t *arguments) {
  for (size_t i = 0; i < variant->variable_count; i++) {
    allocation *a;
    uint64_t address;
    TRY(module_allocation(k->module, k->program, variant->variables[i], &a));
    TRY(allocation_address(a, device, &address));
    memcpy(arguments + variant->variables_offset + i * sizeof address, &address, sizeof address);
  }
  return cudaSuccess;
}

static kernel_form form_now(const launch_op *l) {
  return l->operation.is_counting ? counting_form(l->form) : l->form;
}

static cudaError_t write_notes(const launch_op *l, int device, uint8_t *at) {
  const operation *o = &l->operation;
  const noted_range *own = o->is_counting ? l->running->plan.counted : l->running->plan.marked;
  uint64_t start, base;
  TRY(allocation_address(o->notes.allocation, device, &start));
  ptx_noted_range ranges[PTX_NOTED_RANGES] = {{.begin = start + o->notes.offset}};
  for (int i = 0; i < PTX_NOTED_RANGES && own[i].allocation; i++) {
    TRY(allocation_address(own[i].allocation, device, &base));
    ranges[i] = (ptx_noted_range){base + own[i].bytes.begin, own[i].bytes.end - own[i].bytes.begin,
                                  start + o->notes.offset + own[i].place,
                                  (uint64_t)__builtin_ctz(own[i].unit)};
  }
  memcpy(at, ranges, sizeof ranges);
  return cudaSuccess;
}

static cudaError_t complete_variant(const launch_op *l, const part *p, uint8_t *arguments) {
  kernel *k = l->running_request->kernel;
  const ptx_variant *variant = &k->code[form_now(l)]->variant;
  write_part(arguments + variant->part_offset, p, l->running_request->grid);
  byte_range window = window_first();
  ptx_rebase rebase = {window.begin, window.end - window.begin, window_shift(p->device)};
  if (l->form & WITH_REBASE) memcpy(arguments + variant->rebase_offset, &rebase, sizeof rebase);
  if (l->running && variant->notes_offset)
    TRY(write_notes(l, p->device, arguments + variant->notes_offset));
  return parts_write_variables(k, variant, p->device, arguments);
}

static cudaError_t make_arguments(const launch_op *l, const part *p, queue *q, device_launch *out) {
  static _Alignas(64) uint8_t arguments[MAX_VARIANT_ARGUMENT_BYTES];
  const kernel *k = l->running_request->kernel;
  const ptx_signature *signature = &k->signature;
  bool is_variant = form_now(l) != AS_COMPILED;
  out->arguments = l->running_request->arguments;
  out->argument_bytes = is_variant ? k->code[form_now(l)]->variant.bytes : signature->bytes;
  bool is_whole = memcmp(p->count, l->running_request->grid, sizeof p->count) == 0;
  if (is_whole && !is_variant && p->device == 0 && !p->group.count) return cudaSuccess;
  if (out->argument_bytes > sizeof arguments) return cudaErrorInvalidValue;
  out->arguments = arguments;
  if (signature->bytes) memcpy(arguments, l->running_request->arguments, signature->bytes);
  if (l->running) TRY(translate_words(l, q, arguments));
  if (is_variant) return complete_variant(l, p, arguments);
  if (p->group.count) launch_write_group(k, &p->group, arguments);
  if (!signature->has_part) return cudaSuccess;
  uint32_t offset = kernel_is_derived(k) ? k->trips->variant.part_offset
                                         : signature->parameters[signature->count - 1].offset;
  write_part(arguments + offset, p, l->running_request->grid);
  return cudaSuccess;
}

static double blocks_of(const uint32_t count[3]) {
  return (double)count[0] * count[1] * count[2];
}

static double share_of(const launch_op *l, const part *p) {
  double instructions = 0, blocks = 0;
  if (l->operation.is_sequel) return 0;
  if (!l->running) return blocks_of(p->count) / blocks_of(l->request->grid);
  LIST_EACH (each, l->running->plan.parts) {
    instructions += each->instructions;
    blocks += blocks_of(each->count);
  }
  double share = p->instructions / fmax(instructions, 1);
  if (l->running->by_trips) return share;
  return fmax(share * blocks / blocks_of(l->request->grid),
              p->is_edge ? 0 : launch_least_share(l->request, THREADS_TO_FILL));
}

cudaError_t parts_launch(operation *o, const part *p, queue *q) {
  const launch_op *l = (const launch_op *)o;
  const launch_request *r = l->running_request;
  part rest = slice_rest_of(l, l->running ? *p : part_whole(r));
  if (blocks_of(rest.count) == 0) return cudaSuccess;
  p = &rest;
  device_launch launch = {.function = r->kernel->code[form_now(l)]->functions[p->device],
                          .grid = {p->count[0], p->count[1], p->count[2]},
                          .block = {r->block[0], r->block[1], r->block[2]},
                          .shared_bytes = (uint32_t)r->shared_bytes,
                          .cooperative = r->cooperative,
                          .attributes = r->attributes,
                          .attribute_count = r->attribute_count};
  if (backend->time_of) launch.seconds = backend->time_of(share_of(l, p));
  TRY(make_arguments(l, p, q, &launch));
  access_list bounds = {0};
  cudaError_t status =
      access_bounds_make(&bounds, r->kernel, l->running ? &l->running->plan : NULL, p->device);
  if (status == cudaSuccess && o->notes.allocation)
    status = access_bounds_add_all(&bounds, o->notes.allocation, p->device);
  launch.bounds = bounds.items;
  launch.bounds_count = bounds.count;
  if (status == cudaSuccess) status = queue_launch(q, &launch);
  access_bounds_free(&bounds);
  return status;
}

cudaError_t parts_run(launch_op *l, launch_plan *planned, kernel_form form, unsigned flags) {
  if (planned && planned->scene_epoch) TRY(scene_catch_up(&l->operation, planned->plan.devices));
  l->running = planned;
  l->running_request = request_for(l, planned);
  l->form = form;
  cudaError_t status = run_plan(&l->operation, planned ? &planned->plan : NULL, flags);
  l->running = NULL;
  return status;
}
