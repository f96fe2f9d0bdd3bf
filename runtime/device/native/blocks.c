// Deals a launch's blocks to a device's threads. While a thread's blocks all rest, and so may be
// waiting for one that has not started, more join them.
#include "runtime/device/native/native.h"
#include "runtime/device/native/workplace.h"

#include <fenv.h>
#include <stdatomic.h>

// Blocks start in order, and never further ahead of a running one than on a large GPU, because
// programs lean on that. As many may rest: a grid that needs more at once hangs there too.
enum { RESIDENT_THREADS = 132 * 2048, LEAST_THREADS = 64 };

// Turns in which none of a thread's blocks ends.
enum { TURNS_BEFORE_MORE = 4, TURNS_BEFORE_RECESS = 64 };

// One thread's part in a launch.
typedef struct {
  _Alignas(64) _Atomic uint64_t begun; // the block that it is starting, or UINT64_MAX
  uint64_t oldest;                     // no other's is earlier
  workplace **spare, *ready, *resting; // the last from the newest to the oldest
  uint64_t resting_count;
} seat;

typedef struct {
  _Alignas(64) _Atomic uint64_t next;
  _Alignas(64) const native_grid *grid;
  int members;
  seat *seats;
  uint64_t count, batch, window;
  _Atomic uint64_t resting;
  _Atomic bool has_failed, is_in_recess; // in a recess, the device's other queues get a turn
  interpreter_result result;
} job;

static const interpreter_result no_memory = {INTERPRETER_NO_MEMORY, "out of memory", 0};
static workplace **spares[MAX_DEVICES]; // a list for each of its threads

static void push(workplace **list, workplace *added) {
  added->next = *list;
  *list = added;
}

static void fail(job *j, const interpreter_result *result) {
  if (!atomic_exchange(&j->has_failed, true)) j->result = *result;
}

static uint64_t oldest_block(const job *j) {
  uint64_t oldest = UINT64_MAX;
  for (int i = 0; i < j->members; i++) oldest = lesser(oldest, j->seats[i].begun);
  return oldest;
}

static bool can_start(const job *j) {
  return j->next < j->count && j->resting < j->window && !j->has_failed;
}

static void run_batch(job *j, seat *own) {
  workplace *place = own->ready ? own->ready : workplace_for(j->grid, own->spare);
  if (!(own->ready = place)) {
    fail(j, &no_memory);
    return;
  }
  atomic_store_explicit(&own->begun, j->next, memory_order_release);
  uint64_t first = atomic_fetch_add(&j->next, j->batch);
  atomic_store_explicit(&own->begun, first, memory_order_release);
  if (first > own->oldest + j->window)
    while (first > (own->oldest = oldest_block(j)) + j->window) sched_yield();
  place->first_block = first;
  place->end_block = lesser(first + j->batch, j->count);
  if (!workplace_run(place)) fail(j, &place->run.result);
  atomic_store_explicit(&own->begun, UINT64_MAX, memory_order_release);
  if (!place->context.is_resting) return;
  own->ready = NULL;
  push(&own->resting, place);
  own->resting_count++;
  j->resting++;
}

// The oldest goes first, since the others may be waiting for it. True if any has ended.
static bool give_turns(job *j, seat *own) {
  uint64_t before = own->resting_count;
  workplace *in_order = NULL, *next;
  for (workplace *place = own->resting; place; place = next) {
    next = place->next;
    push(&in_order, place);
  }
  own->resting = NULL;
  for (workplace *place = in_order; place; place = next) {
    next = place->next;
    if (!j->has_failed && !workplace_run(place)) fail(j, &place->run.result);
    bool rests = place->context.is_resting && !j->has_failed;
    push(rests ? &own->resting : own->spare, place);
    own->resting_count -= !rests;
  }
  if (own->resting_count < before) j->resting -= before - own->resting_count;
  return own->resting_count < before;
}

static void work(void *data, int member) {
  job *j = data;
  seat *own = &j->seats[member];
  fesetenv(FE_DFL_ENV); // threads inherit the program's rounding
  for (int vain = 0; !j->is_in_recess && (own->resting || can_start(j));) {
    vain = !own->resting || give_turns(j, own) ? 0 : vain + 1;
    if (vain) sched_yield();
    if (own->resting && vain < TURNS_BEFORE_MORE) continue;
    for (uint64_t more = 1 + own->resting_count / 2; more && can_start(j); more--, vain = 0)
      run_batch(j, own);
    if (vain == TURNS_BEFORE_RECESS) j->is_in_recess = true;
  }
}

static void leave_seat(seat *own) {
  enum { MOST_SPARE = 32 };
  if (own->ready) push(own->spare, own->ready);
  workplace **end = own->spare;
  for (int i = 0; i < MOST_SPARE && *end; i++) end = &(*end)->next;
  workplaces_free(*end);
  *end = NULL;
}

static void place_threads(native_grid *grid, uint32_t count) {
  const uint32_t *size = grid->launch->block;
  uint32_t place[3] = {0};
  for (uint32_t i = 0; i < round_up(count, WARP_SIZE); i++) {
    for (int axis = 0; axis < 3; axis++) grid->threads[axis][i] = place[axis];
    for (int axis = 0; axis < 3 && ++place[axis] == size[axis]; axis++) place[axis] = 0;
  }
}

// A block that rests must not keep later ones from starting.
static uint64_t batch_for(const job *j) {
  enum { BATCHES_FOR_BALANCE = 32 }; // of each member
  uint64_t members = (uint64_t)j->members;
  uint64_t batch = lesser(j->window / (2 * members), j->count / (BATCHES_FOR_BALANCE * members));
  return j->grid->code->may_wait ? 1 : greater(batch, 1);
}

interpreter_result blocks_run(int device, native_grid *grid) {
  const interpreter_launch *launch = grid->launch;
  uint32_t threads = launch->block[0] * launch->block[1] * launch->block[2];
  if (!spares[device]) spares[device] = calloc((size_t)team_size(device), sizeof(workplace *));
  if (!spares[device]) return no_memory;
  job j = {.grid = grid, .count = (uint64_t)launch->grid[0] * launch->grid[1] * launch->grid[2]};
  j.members = (int)lesser((uint64_t)team_size(device), j.count);
  j.window = greater(RESIDENT_THREADS / greater(threads, LEAST_THREADS), 2 * (uint64_t)j.members);
  j.batch = batch_for(&j);
  seat seats[j.members];
  j.seats = seats;
  for (int i = 0; i < j.members; i++) seats[i] = (seat){UINT64_MAX, .spare = &spares[device][i]};
  place_threads(grid, threads);
  for (bool goes_on = true; goes_on;) {
    team_run(device, j.members, work, &j);
    goes_on = atomic_exchange(&j.is_in_recess, false);
    if (goes_on) launch->world.yield();
  }
  for (int i = 0; i < j.members; i++) leave_seat(&seats[i]);
  return j.result;
}

void blocks_close(void) {
  for (int device = 0; device < MAX_DEVICES; device++) {
    for (int i = 0; spares[device] && i < team_size(device); i++)
      workplaces_free(spares[device][i]);
    free(spares[device]);
    spares[device] = NULL;
  }
}
