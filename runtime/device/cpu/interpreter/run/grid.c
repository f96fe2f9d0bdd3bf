// Runs a grid. Blocks start in order, and usually run one at a time. When every running block has
// yielded, and so may be waiting for one that has not started, another joins them.
#include "runtime/device/cpu/interpreter/machine/machine.h"
#include <fenv.h>
#include <stdio.h>

// As many as a large GPU holds: a grid that needs more at once hangs there too.
enum { MAX_RESIDENT_BLOCKS = 4096 };

static block *spare_block(grid_run *run) {
  if (run->resident < run->blocks.count) return run->blocks.items[run->resident];
  block *b = calloc(1, sizeof *b + run->block_warps * sizeof(warp));
  if (!b || !LIST_ADD(run->blocks, b)) {
    free(b);
    machine_out_of_memory(run);
  }
  b->shared = malloc(run->shared_bytes);
  if (!b->shared) machine_out_of_memory(run);
  return b;
}

static void start_block(grid_run *run, uint64_t number) {
  const uint32_t *grid = run->launch->grid;
  block *b = spare_block(run);
  run->resident++;
  b->number = number;
  b->place[0] = (uint32_t)(number % grid[0]);
  b->place[1] = (uint32_t)(number / grid[0] % grid[1]);
  b->place[2] = (uint32_t)(number / grid[0] / grid[1]);
  b->live_warps = run->block_warps;
  memset(b->barriers, 0, sizeof b->barriers);
  memset(b->shared, 0, run->shared_bytes);
  for (uint32_t i = 0; i < run->block_warps; i++) {
    warp *w = &b->warps[i];
    uint32_t threads = run->block_threads - i * WARP_SIZE;
    w->run = run;
    w->block = b;
    w->index = i;
    w->alive = threads >= WARP_SIZE ? UINT32_MAX : (UINT32_C(1) << threads) - 1;
    w->started = false;
  }
}

static bool can_run(const warp *w) {
  if (!w->started) return true;
  for (uint32_t i = 0; i < w->strand_count; i++)
    if (w->strands[i].state == RUNNABLE) return true;
  return false;
}

static _Noreturn void report_deadlock(const block *b) {
  const warp *w = b->warps;
  while (!w->alive) w++;
  machine_fault(w, w->strands[0].at, (uint32_t)__builtin_ctz(w->strands[0].threads),
                INTERPRETER_TRAP, "deadlock: it waits for threads that will never arrive");
}

// Until it has ended, a warp has yielded, or it has passed so many barriers that it may be polling.
static void run_block(const grid_run *run, block *b) {
  enum { MOST_ROUNDS = 1 << 12 };
  bool yielded = false;
  for (int round = 0; b->live_warps && !yielded && round < MOST_ROUNDS; round++) {
    bool ran = false;
    for (warp *w = b->warps; w < b->warps + run->block_warps; w++) {
      if (!can_run(w)) continue;
      ran = true;
      yielded |= warp_run(w);
    }
    if (!ran) report_deadlock(b);
  }
}

static void run_resident_blocks(grid_run *run) {
  size_t kept = 0;
  for (size_t i = 0; i < run->resident; i++) {
    block *b = run->blocks.items[i];
    run_block(run, b);
    if (!b->live_warps) continue;
    run->blocks.items[i] = run->blocks.items[kept];
    run->blocks.items[kept++] = b;
  }
  run->resident = kept;
}

static void run_blocks(grid_run *run) {
  const interpreter_launch *launch = run->launch;
  uint64_t count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2], started = 0;
  while (launch->cooperative && started < count) start_block(run, started++);
  while (started < count || run->resident) {
    if (started < count && run->resident < MAX_RESIDENT_BLOCKS)
      start_block(run, started++);
    else if (launch->world.yield)
      launch->world.yield();
    run_resident_blocks(run);
  }
}

static void place_threads(grid_run *run) {
  const uint32_t *size = run->launch->block;
  for (uint32_t i = 0; i < run->block_threads; i++) {
    row *places = run->thread_places[i / WARP_SIZE];
    places[0][i % WARP_SIZE] = i % size[0];
    places[1][i % WARP_SIZE] = i / size[0] % size[1];
    places[2][i % WARP_SIZE] = i / size[0] / size[1];
  }
}

static void copy_arguments(grid_run *run) {
  const ptx_function *kernel = run->launch->kernel;
  size_t count = kernel->parameter_count;
  if (!count) return;
  run->argument_bytes = ptx_parameter_bytes(kernel, count);
  run->arguments = malloc(run->argument_bytes + 1);
  if (!run->arguments) machine_out_of_memory(run);
  memcpy(run->arguments, run->launch->arguments, run->argument_bytes);
}

static const char *prepare(grid_run *run) {
  const interpreter_launch *launch = run->launch;
  const ptx_function *kernel = launch->kernel;
  run->image = image_of(run->module, kernel);
  if (!run->image) machine_out_of_memory(run);
  uint64_t threads = 1;
  for (int axis = 0; axis < 3; axis++) threads *= lesser(launch->block[axis], UINT16_MAX);
  if (!threads || threads > MAX_BLOCK_THREADS) return "a block must have 1 to 1024 threads";
  run->block_threads = (uint32_t)threads;
  run->block_warps = (run->block_threads + WARP_SIZE - 1) / WARP_SIZE;
  run->shared_bytes = run->image->dynamic_shared_offset + launch->shared_bytes;
  if (run->shared_bytes > MAX_SHARED_BYTES) return "a block has too much shared memory";
  copy_arguments(run);
  place_threads(run);
  return kernel->unknown;
}

static void attempt(grid_run *run) {
  if (setjmp(run->escape)) return;
  const char *obstacle = prepare(run);
  if (obstacle) {
    run->result.status = INTERPRETER_UNSUPPORTED;
    snprintf(run->result.message, sizeof run->result.message, "CPU devices cannot run this: %s",
             obstacle);
    return;
  }
  run_blocks(run);
}

static void release(grid_run *run) {
  frames_free(run);
  LIST_EACH (b, run->blocks) {
    for (uint32_t i = 0; i < run->block_warps; i++) free((*b)->warps[i].stacks);
    free((*b)->shared);
    free(*b);
  }
  LIST_FREE(run->blocks);
  free(run->arguments);
  free(run);
}

interpreter_result interpreter_run(interpreter_module *module, const interpreter_launch *launch) {
  grid_run *run = calloc(1, sizeof *run);
  if (!run) return (interpreter_result){INTERPRETER_NO_MEMORY, "out of memory", 0};
  uint64_t workspace[GRID_WORKSPACE_WORDS] = {0};
  run->grid_workspace = workspace;
  run->module = module;
  run->launch = launch;
  module->launches++;
  // The program may have changed the rounding, unmasked exceptions, or be flushing subnormals.
  fenv_t callers;
  fegetenv(&callers);
  fesetenv(FE_DFL_ENV);
  attempt(run);
  fesetenv(&callers);
  interpreter_result result = run->result;
  release(run);
  return result;
}
