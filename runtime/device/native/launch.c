// Compiles kernels as they are launched, and runs their blocks on a device's threads.
#include "runtime/device/native/compiler/compiler.h"
#include "runtime/device/native/compiler/context.h"
#include "runtime/device/native/native.h"

#include <dlfcn.h>
#include <fenv.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

// Blocks start in order, and never further ahead of an unfinished one than on a large GPU, because
// programs lean on that.
enum { RESIDENT_THREADS = 1 << 18 };
enum { SHARED_SPAN = 2 << NATIVE_SHARED_BITS }; // with room for offsets on both sides

struct cpu_compiled {
  struct cpu_compiled *other; // of the same kernel, for another shape of block
  uint32_t columns;
  native_code code;
  void *library;
  const native_entry *entry; // NULL if it is interpreted
};

// A thread's own. The interpreter's structures are there for the steps that are borrowed.
typedef struct {
  native_context context;
  const cpu_compiled *compiled;
  grid_run run;
  block *block; // with one warp
  frame *frame;
  char *shared_span, *room;
  uint64_t room_bytes;
  bool holds_output;
  _Atomic uint64_t begun; // its present block, or UINT64_MAX
} workplace;

typedef struct {
  _Atomic uint64_t next; // what follows keeps it apart from the fields that are read often
  uint32_t threads[3][MAX_BLOCK_THREADS];
  int device, members;
  const cpu_compiled *compiled;
  interpreter_module *module;
  const interpreter_launch *launch;
  uint64_t count, batch, window;
  interpreter_result result;
  _Atomic bool has_failed;
} job;

static workplace **workplaces[MAX_DEVICES];
static int workplace_counts[MAX_DEVICES];
static table reasons; // by name

const char *native_why_interpreted(const char *name) {
  return table_find(&reasons, table_key_of(0, name, strlen(name)));
}

static void note_reason(const char *name, const char *why) {
  char *kept = native_why_interpreted(name) ? NULL : strdup(name);
  if (kept && !table_set(&reasons, table_key_of(0, kept, strlen(kept)), (void *)why)) free(kept);
} // NOLINT(clang-analyzer-unix.Malloc): the table keeps its key

static const cpu_compiled *prepare(cpu_compiled **list, const interpreter_module *module,
                                   const interpreter_launch *launch) {
  uint32_t columns = native_columns(launch->block);
  cpu_compiled *c = *list;
  while (c && c->columns != columns) c = c->other;
  if (c) return c->entry ? c : NULL;
  if (!(c = calloc(1, sizeof *c))) return NULL;
  *c = (cpu_compiled){*list, .columns = columns};
  *list = c;
  const char *why_not = native_translate(module, launch->kernel, columns, &c->code);
  if (!why_not) c->library = cache_load(c->code.text, c->code.length, &why_not);
  if (c->library) c->entry = dlsym(c->library, "mgpu_native_entry");
  free(c->code.text);
  c->code.text = NULL;
  if (!c->entry) note_reason(launch->kernel->name, why_not);
  return c->entry ? c : NULL;
}

static void release(cpu_compiled *list) {
  for (cpu_compiled *other; list; list = other) {
    other = list->other;
    if (list->library) dlclose(list->library);
    native_code_free(&list->code);
    free(list);
  }
}

static void release_output(workplace *own) {
  if (own->holds_output) funlockfile(stdout);
  own->holds_output = false;
}

static void borrow(native_context *context, uint32_t number, uint32_t mask, uint32_t warp_index,
                   uint32_t x, uint32_t y, uint32_t z) {
  workplace *own = (workplace *)context;
  const native_code *code = &own->compiled->code;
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
  if (number == NATIVE_ABSENT)
    machine_fault(w, NULL, (uint32_t)__builtin_ctz(mask), INTERPRETER_UNSUPPORTED,
                  "a shuffle or vote names threads that took another branch; cpu:N waits for them");
  const borrowed_step *lent = &code->borrowed.items[number];
  own->frame->routine = lent->routine;
  own->frame->stack_base = lent->stack_base;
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

static void free_workplace(workplace *own) {
  if (!own) return;
  if (own->shared_span != MAP_FAILED) munmap(own->shared_span, SHARED_SPAN);
  free(own->block);
  free(own->frame);
  free(own->room);
  free(own);
}

static workplace *new_workplace(void) {
  workplace *own = calloc(1, sizeof *own);
  if (!own) return NULL;
  own->block = calloc(1, sizeof(block) + sizeof(warp));
  own->frame = calloc(1, sizeof(frame) + sizeof own->context.rows);
  own->shared_span =
      mmap(NULL, SHARED_SPAN, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (own->block && own->frame && own->shared_span != MAP_FAILED) return own;
  free_workplace(own);
  return NULL;
}

static bool make_room(workplace *own, const job *j) {
  const interpreter_launch *launch = j->launch;
  uint64_t threads =
      round_up((uint64_t)launch->block[0] * launch->block[1] * launch->block[2], WARP_SIZE);
  uint64_t strands = round_up(threads * j->compiled->entry->strand_bytes, 64);
  uint64_t bytes = round_up(strands + threads * j->compiled->code.stack_bytes, 64);
  if (bytes > own->room_bytes) {
    free(own->room);
    own->room = aligned_alloc(64, bytes);
    own->room_bytes = own->room ? bytes : 0;
  }
  own->context.strands = own->room;
  own->context.stacks = own->room ? own->room + strands : NULL;
  own->begun = UINT64_MAX;
  return own->room;
}

static bool make_workplaces(const job *j) {
  workplace ***all = &workplaces[j->device];
  if (!*all)
    *all = calloc((size_t)(workplace_counts[j->device] = team_size(j->device)), sizeof(void *));
  for (int i = 0; *all && i < j->members; i++)
    if ((!(*all)[i] && !((*all)[i] = new_workplace())) || !make_room((*all)[i], j)) return false;
  return *all;
}

static void furnish(workplace *own, const job *j) {
  const interpreter_launch *launch = j->launch;
  const native_code *code = &j->compiled->code;
  const ptx_function *kernel = launch->kernel;
  native_context *context = &own->context;
  own->compiled = j->compiled;
  context->arguments = (const char *)launch->arguments;
  context->addresses = code->addresses.items;
  context->threads = j->threads;
  context->shared = own->shared_span + SHARED_SPAN / 2;
  context->borrow = borrow;
  memcpy(context->grid, launch->grid, sizeof context->grid);
  memcpy(context->block, launch->block, sizeof context->block);

  grid_run *run = &own->run;
  memset(run, 0, offsetof(grid_run, by_step));
  run->module = j->module;
  run->launch = launch;
  run->shared_bytes = code->image.dynamic_shared_offset + launch->shared_bytes;
  run->arguments = (uint8_t *)launch->arguments;
  size_t last = kernel->parameter_count - 1;
  if (kernel->parameter_count)
    run->argument_bytes =
        ptx_parameter_offset(kernel, last) + (uint32_t)kernel->parameters[last]->size;
  own->block->shared = (uint8_t *)context->shared;
  own->frame->stack_top = code->stack_bytes;
  warp *w = own->block->warps;
  w->banks[0] = context->rows;
  w->frame = own->frame;
  w->block = own->block;
  w->run = run;
  w->stack_stride = code->stack_bytes;
}

static uint64_t oldest_block(const job *j) {
  uint64_t oldest = UINT64_MAX;
  for (int i = 0; i < j->members; i++) oldest = lesser(oldest, workplaces[j->device][i]->begun);
  return oldest;
}

static void run_batches(workplace *own, job *j) {
  uint64_t oldest = 0, first;
  for (own->begun = j->next;
       (first = atomic_fetch_add(&j->next, j->batch)) < j->count && !j->has_failed;) {
    atomic_store_explicit(&own->begun, first, memory_order_release);
    if (first > oldest + j->window)
      while (first > (oldest = oldest_block(j)) + j->window) sched_yield();
    j->compiled->entry->run(&own->context, first, lesser(first + j->batch, j->count));
  }
}

static void work(void *data, int member) {
  job *j = data;
  workplace *own = workplaces[j->device][member];
  furnish(own, j);
  fesetenv(FE_DFL_ENV); // threads inherit the program's rounding
  if (!setjmp(own->run.escape))
    run_batches(own, j);
  else if (!atomic_exchange(&j->has_failed, true))
    j->result = own->run.result;
  release_output(own);
  own->begun = UINT64_MAX;
}

static void place_threads(job *j, uint32_t count) {
  const uint32_t *size = j->launch->block;
  uint32_t place[3] = {0};
  for (uint32_t i = 0; i < round_up(count, WARP_SIZE); i++) {
    for (int axis = 0; axis < 3; axis++) j->threads[axis][i] = place[axis];
    for (int axis = 0; axis < 3 && ++place[axis] == size[axis]; axis++) place[axis] = 0;
  }
}

static interpreter_result run(int device, const cpu_compiled *compiled, interpreter_module *module,
                              const interpreter_launch *launch) {
  enum { BATCHES_FOR_BALANCE = 32 }; // of each member
  uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  job j = {.device = device, .compiled = compiled, .module = module, .launch = launch};
  j.count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2];
  uint64_t members = lesser((uint64_t)team_size(device), j.count);
  j.members = (int)members;
  j.window = greater(RESIDENT_THREADS / greater(threads, 64), 2 * members);
  j.batch = greater(lesser(j.window / (2 * members), j.count / (BATCHES_FOR_BALANCE * members)), 1);
  if (!make_workplaces(&j)) return (interpreter_result){INTERPRETER_NO_MEMORY, "out of memory", 0};
  place_threads(&j, threads);
  team_run(device, j.members, work, &j);
  return j.result;
}

const cpu_engine native_engine = {prepare, run, release};

void launches_close(void) {
  for (int device = 0; device < MAX_DEVICES; device++) {
    for (int i = 0; workplaces[device] && i < workplace_counts[device]; i++)
      free_workplace(workplaces[device][i]);
    free(workplaces[device]);
    workplaces[device] = NULL;
  }
}
