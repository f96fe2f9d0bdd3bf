#include "driver/predict/playback.h"

#include "driver/predict/places.h"
#include "runtime/base/table.h"
#include "runtime/execute/bounds.h"
#include "runtime/execute/timing.h"
#include "runtime/libraries/call_record.h"
#include "runtime/memory/move.h"
#include "runtime/memory/texture.h"
#include "runtime/order/replay.h"
#include "runtime/ptx/fatbin.h"

#include <math.h>
#include <sys/mman.h>

// What timing a launch adds to it, and a guess at the instructions of a thread that has no plan.
static const double timers_own = 3e-6, instructions_of_a_thread = 100;

// Past this pause, the runtime's watcher would have released what was held.
static const double longest_hold = 100e-6;

typedef struct {
  arena *memory;
  const record *record;
  table objects, textures; // by their ids, and by their addresses
  table functions;         // by name
  size_t operations;
  double host_seconds;
} player;

static uint64_t readied; // the devices that have run a library call

static void *object(const player *p, uint64_t id) {
  return table_get(&p->objects, id);
}

static cudaError_t keep(player *p, uint64_t id, void *made) {
  return allocated(made && table_put(&p->objects, id, made));
}

static cudaError_t add_module(player *p, const entry *e) {
  const void **containers = arena_allocate(p->memory, (e->parts.count + 1) * sizeof *containers);
  for (size_t i = 0; i < e->parts.count; i++) containers[i] = e->parts.at[i].bytes;
  containers[e->parts.count] = NULL;
  return keep(p, e->id, module_register(fatbin_wrap(containers)));
}

static cudaError_t pass_host_time(player *p, const recorded_host *host) {
  if (host->waited) TRY(queues_finish(BLOCK_LOCKED));
  model.now += fmin(host->seconds, longest_hold);
  if (host->seconds > longest_hold) replay_release();
  model.now += fmax(0, host->seconds - longest_hold);
  p->host_seconds += host->seconds;
  return cudaSuccess;
}

static void set_work(player *p, double instructions, double bytes) {
  const device_speeds *speeds = &devices.speeds;
  double estimate =
      fmax(instructions / speeds->instructions_per_second, bytes / speeds->memory_bytes_per_second);
  double measured = record_seconds(p->record, p->operations++);
  model.work =
      (model_work){p->record->is_interpreted ? estimate : fmax(measured - timers_own, measured / 4),
                   devices.are_lanes ? bytes / speeds->bus_bytes_per_second : 0, false};
  losses_begin();
}

static cudaError_t find_texture(player *p, const recorded_texture *t, uint64_t *handle) {
  table_key key = table_key_of(0, &t->addresses, sizeof t->addresses);
  texture_description linear = {.resource = {cudaResourceTypeLinear}};
  linear.resource.res.linear.devPtr = (void *)places_moved(t->addresses.begin);
  linear.resource.res.linear.sizeInBytes = t->addresses.end - t->addresses.begin;
  *handle = (uintptr_t)table_find(&p->textures, key);
  if (*handle && texture_describe(texture_find(*handle))->resource.res.linear.devPtr ==
                     linear.resource.res.linear.devPtr)
    return cudaSuccess;
  TRY(texture_new(&linear, handle));
  return allocated(table_set(&p->textures, key, (void *)*handle));
}

static cudaError_t play_launch(player *p, const entry *e) {
  static _Alignas(64) uint8_t arguments[MAX_VARIANT_ARGUMENT_BYTES];
  const record_part *parts = e->parts.at;
  const recorded_launch *l = parts[0].bytes;
  const recorded_texture *textures = parts[2].bytes;
  launch_request r = {object(p, e->id),
                      arguments,
                      .shared_bytes = l->shared_bytes,
                      .cooperative = l->stays_first,
                      .file = object(p, l->file),
                      .line = l->line};
  double threads = 1;
  for (int axis = 0; axis < 3; axis++)
    threads *= (double)(r.grid[axis] = l->grid[axis]) * (r.block[axis] = l->block[axis]);
  places_move_words(memcpy(arguments, parts[1].bytes, parts[1].size), parts[1].size);
  for (size_t i = 0; i < parts[2].size / sizeof *textures; i++) {
    uint64_t handle;
    TRY(find_texture(p, &textures[i], &handle));
    memcpy(arguments + textures[i].argument, &handle, sizeof handle);
  }
  set_work(p, l->instructions > 0 ? l->instructions : threads * instructions_of_a_thread, l->bytes);
  TRY(launch_kernel(stream_legacy(), &r));
  losses_end(p->memory, r.kernel->row, r.file, r.line, model.work.seconds);
  return cudaSuccess;
}

// A small download really writes its destination. A copy that failed in the program fails again.
static cudaError_t play_copy(const recorded_copy *c) {
  transfer t = c->transfer;
  size_t size = (t.rows - 1) * t.to_pitch + t.width;
  t.to = places_moved(t.to);
  t.from = places_moved(t.from);
  model.work = (model_work){.is_on_the_host = c->is_pageable};
  void *host = allocation_at(t.to) ? NULL
                                   : mmap(NULL, size, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (host == MAP_FAILED) return cudaSuccess;
  if (host) t.to = (uintptr_t)host;
  cudaError_t status =
      t.from ? transfer_copy(stream_legacy(), &t)
             : transfer_fill(stream_legacy(), (byte_rect){t.to, t.width, t.to_pitch, t.rows},
                             c->value);
  if (host) munmap(host, size);
  return status == cudaErrorInvalidValue ? cudaSuccess : status;
}

static cudaError_t compute(library_op *j, library_part *part) {
  const share *own = &part->share;
  double of_the_call = j->whole && j->whole->instructions > 0
                           ? part->arrays->instructions / j->whole->instructions
                           : 1;
  double of_the_stage =
      own->axis == NO_AXIS ? 1 : (double)own->count / (double)part->arrays->extent[own->axis];
  if (part->queue->device > 0 && !(readied & set_of(part->queue->device))) {
    model.now += SECONDS_TO_READY_A_LIBRARY;
    model.starting += SECONDS_TO_READY_A_LIBRARY;
  }
  readied |= set_of(part->queue->device);
  model_compute((device_queue *)part->stream, of_the_call * of_the_stage);
  return cudaSuccess;
}

static library_function *function_named(player *p, const record_part *name) {
  table_key key = table_key_of(0, name->bytes, name->size);
  library_function *f = table_find(&p->functions, key);
  if (f) return f;
  *(f = arena_allocate(p->memory, sizeof *f)) = (library_function){.name = name->bytes};
  return table_set(&p->functions, key, f) ? f : NULL;
}

static double move_operands(array_call *arrays) {
  double bytes = 0;
  for (operand *o = arrays->operands; o < arrays->operands + arrays->operand_count; o++) {
    double own = (double)o->element_bytes;
    for (const dimension *d = o->along; d < o->along + AXES && d->count; d++)
      own *= (double)d->count;
    o->address = places_moved(o->address);
    bytes += own;
  }
  return bytes;
}

static cudaError_t play_call(player *p, const entry *e) {
  const recorded_call *made = e->parts.at[0].bytes;
  const reason *why = made->why ? &reasons[made->why - 1] : NULL;
  array_call arrays[2 + AXES * MAX_STAGES] = {0}; // the first stands for none
  library_call call = {.function = function_named(p, &e->parts.at[1])};
  library_op j = {{.visible = made->visible},
                  &call,
                  compute,
                  .method_count = made->method_count,
                  .is_entrywise = made->is_entrywise};
  double bytes = 0;
  TRY(allocated(call.function));
  for (size_t i = e->parts.count - 2; i > 0; i--) {
    arrays[i] = *(const array_call *)e->parts.at[i + 1].bytes;
    bytes = move_operands(&arrays[i]);
  }
  for (int i = 0; i < j.method_count; i++) {
    j.methods[i].exchanged_bytes = made->methods[i].exchanged_bytes;
    for (int at = 0; at < MAX_STAGES && made->methods[i].arrays[at]; at++)
      j.methods[i].stages[at] =
          (stage){&arrays[made->methods[i].arrays[at]], made->methods[i].axes[at]};
  }
  set_work(p, arrays[1].instructions, bytes);
  if (e->id) {
    if (!object(p, e->id)) TRY(keep(p, e->id, calloc(1, sizeof(call_history))));
    j.history = object(p, e->id);
    j.whole = &arrays[1];
    j.why_indivisible = why;
    j.preparation =
        SECONDS_TO_READY_A_LIBRARY * size_of(set_below(devices.count) & ~readied & ~set_of(0));
  }
  TRY(e->id ? library_op_run(&j, stream_legacy())
            : library_op_gather_arrays(&j, stream_legacy(), e->parts.count > 2 ? &arrays[1] : NULL,
                                       why));
  losses_end(p->memory, j.operation.row, NULL, 0, model.work.seconds);
  return cudaSuccess;
}

static cudaError_t play(player *p, const entry *e) {
  const void *first = e->parts.at[0].bytes;
  switch (e->kind) {
  case RECORDED_MODULE: return add_module(p, e);
  case RECORDED_KERNEL:
    return keep(p, e->id, kernel_new(object(p, *(const uint64_t *)first), e->parts.at[1].bytes));
  case RECORDED_FILE: return keep(p, e->id, (void *)first);
  case RECORDED_ALLOCATION:
    return places_add(p->memory, e, object(p, ((const recorded_allocation *)first)->module));
  case RECORDED_FREE: places_free(e->id); return cudaSuccess;
  case RECORDED_BOUNDS: places_note_bounds(p->memory, e->id, first); return cudaSuccess;
  case RECORDED_HOST: return pass_host_time(p, first);
  case RECORDED_LAUNCH: return play_launch(p, e);
  case RECORDED_COPY: return play_copy(first);
  case RECORDED_CALL: return play_call(p, e);
  default: return cudaSuccess;
  }
}

cudaError_t play_back(arena *memory, const record *r, const model_machine *on, prediction *out) {
  player p = {memory, .record = r};
  entry e = {0};
  model_open(on);
  program_policy.machine = &devices;
  program_policy.mode = settings.split;
  bounds_stand_in = places_find_bounds;
  double start = model.now;
  for (const char *at = r->begin; record_next(memory, r, &at, &e);) TRY(play(&p, &e));
  TRY(queues_finish(BLOCK_LOCKED));
  *out = (prediction){model.now - start, p.host_seconds,
                      .bytes_between_devices = bytes_moved.between_devices};
  losses_find_largest(out->losses);
  return cudaSuccess;
}
