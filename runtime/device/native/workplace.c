#include "runtime/device/native/workplace.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

enum { SHARED_SPAN = 2 << NATIVE_SHARED_BITS }; // with room for offsets on both sides

static void release_output(workplace *own) {
  if (own->holds_output) funlockfile(stdout);
  own->holds_output = false;
}

static _Noreturn void fail(const warp *w, uint32_t fault) {
  uint32_t t = (uint32_t)__builtin_ctz(w->mask);
  if (fault == NATIVE_ABSENT)
    machine_fault(w, NULL, t, INTERPRETER_UNSUPPORTED,
                  "a shuffle or vote names threads that took another branch; cpu:N waits for them");
  machine_fault(w, NULL, t, INTERPRETER_ILLEGAL_ADDRESS,
                fault == NATIVE_OVERFLOW ? "stack overflow"
                                         : "a call leads to no function of its type");
}

static void borrow(native_context *context, uint32_t number, uint32_t mask, uint32_t warp_index,
                   uint32_t x, uint32_t y, uint32_t z) {
  workplace *own = (workplace *)context;
  const native_code *code = own->code;
  warp *w = own->block->warps;
  w->mask = w->active = w->alive = mask;
  w->index = warp_index;
  w->stacks = (uint8_t *)context->stacks + (uint64_t)warp_index * WARP_SIZE * code->stack_bytes;
  memcpy(own->block->place, (uint32_t[]){x, y, z}, sizeof own->block->place);
  own->block->number = x + context->grid[0] * (y + (uint64_t)context->grid[1] * z);
  for (int axis = 0; axis < 3; axis++)
    for (uint32_t t = 0; t < WARP_SIZE; t++)
      own->run.thread_places[warp_index][axis][t] =
          context->threads[axis][warp_index * WARP_SIZE + t];
  if (number >= NATIVE_ABSENT) fail(w, number);
  const borrowed_step *lent = &code->borrowed.items[number];
  own->frame->routine = lent->routine;
  own->frame->stack_base = context->stack_base + lent->stack_base;
  if (!lent->is_meeting) {
    own->holds_output = lent->step.origin->opcode == PTX_OP_CALL; // a printf comes out whole
    if (own->holds_output) flockfile(stdout);
    lent->step.run(w, &lent->step);
    release_output(own);
    return;
  }
  collective_at_once(w, &lent->step);
  memcpy(context->rows[STEP_INPUTS], own->frame->rows[STEP_INPUTS], STEP_OUTPUTS * sizeof(row));
}

void workplaces_free(workplace *list) {
  for (workplace *next; list; list = next) {
    next = list->next;
    if (list->room) munmap(list->room, list->room_bytes);
    free(list->block);
    free(list->frame);
    free(list);
  }
}

static workplace *new_workplace(void) {
  workplace *own = calloc(1, sizeof *own);
  if (!own) return NULL;
  own->block = calloc(1, sizeof(block) + sizeof(warp));
  own->frame = calloc(1, sizeof(frame) + sizeof own->context.rows);
  if (own->block && own->frame) return own;
  workplaces_free(own);
  return NULL;
}

// Most of it is never touched, so it must not get large pages.
static bool make_room(workplace *own, const native_grid *grid) {
  const uint32_t *size = grid->launch->block;
  uint64_t threads = round_up((uint64_t)size[0] * size[1] * size[2], WARP_SIZE);
  uint64_t strands = round_up(threads * grid->entry->strand_bytes, 64);
  uint64_t bytes = SHARED_SPAN + strands + threads * grid->code->stack_bytes;
  if (bytes > own->room_bytes) {
    char *room = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED) return false;
    madvise(room, bytes, MADV_NOHUGEPAGE);
    if (own->room) munmap(own->room, own->room_bytes);
    own->room = room;
    own->room_bytes = bytes;
  }
  own->context.shared = own->room + SHARED_SPAN / 2;
  own->context.strands = own->room + SHARED_SPAN;
  own->context.stacks = own->room + SHARED_SPAN + strands;
  return true;
}

// Calls may take three quarters of the thread's stack. The rest is for the last one's frame.
static const char *host_stack_floor(void) {
  static _Thread_local const char *floor;
  pthread_attr_t attributes;
  void *lowest;
  size_t bytes;
  if (floor || pthread_getattr_np(pthread_self(), &attributes)) return floor;
  if (!pthread_attr_getstack(&attributes, &lowest, &bytes)) floor = (char *)lowest + bytes / 4;
  pthread_attr_destroy(&attributes);
  return floor;
}

static void furnish(workplace *own, const native_grid *grid) {
  const interpreter_launch *launch = grid->launch;
  const native_code *code = grid->code;
  const ptx_function *kernel = launch->kernel;
  native_context *context = &own->context;
  own->code = code;
  own->entry = grid->entry;
  context->arguments = (const char *)launch->arguments;
  context->addresses = code->addresses.items;
  context->threads = grid->threads;
  context->host_stack_floor = host_stack_floor();
  context->is_resting = false;
  context->borrow = borrow;
  memcpy(context->grid, launch->grid, sizeof context->grid);
  memcpy(context->block, launch->block, sizeof context->block);

  grid_run *run = &own->run;
  memset(run, 0, offsetof(grid_run, by_step));
  run->module = grid->module;
  run->launch = launch;
  run->grid_workspace = grid->workspace;
  run->shared_bytes = code->image.dynamic_shared_offset + launch->shared_bytes;
  run->arguments = (uint8_t *)launch->arguments;
  run->argument_bytes = ptx_parameter_bytes(kernel, kernel->parameter_count);
  own->block->shared = (uint8_t *)context->shared;
  own->frame->stack_top = code->stack_bytes;
  warp *w = own->block->warps;
  w->banks[0] = context->rows;
  w->frame = own->frame;
  w->block = own->block;
  w->run = run;
  w->stack_stride = code->stack_bytes;
}

workplace *workplace_for(const native_grid *grid, workplace **spare) {
  if (!*spare) *spare = new_workplace();
  workplace *own = *spare;
  if (!own || !make_room(own, grid)) return NULL;
  *spare = own->next;
  furnish(own, grid);
  return own;
}

bool workplace_run(workplace *own) {
  if (setjmp(own->run.escape)) {
    release_output(own);
    return false;
  }
  own->entry->run(&own->context, own->first_block, own->end_block);
  return true;
}
