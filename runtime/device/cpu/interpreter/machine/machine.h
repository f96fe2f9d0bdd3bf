// The interpreter's model of a GPU. A function is decoded into a routine of steps, and each step
// acts on rows: one value for each thread of a warp. A value narrower than 64 bits has anything in
// its upper bits; a predicate is the lowest bit.
//
// A warp's threads are divided into strands, each at one step of one frame. The strand that is
// deepest in calls and earliest in its routine runs, so strands meet again where paths join.
#pragma once
#include "runtime/base/list.h"
#include "runtime/base/numbers.h"
#include "runtime/base/table.h"
#include "runtime/device/cpu/interpreter/interpreter.h"
#include "runtime/ptx/ir.h"
#include <setjmp.h>

enum { WARP_SIZE = 32, MAX_BLOCK_THREADS = 1024, BARRIERS = 16 };
enum { RESERVED_SHARED_BYTES = 1024, MAX_SHARED_BYTES = 1 << 20, MAX_STACK_BYTES = 512 * 1024 };

// Generic addresses that no host pointer has. An address in the shared or the local space is an
// offset from its aperture; one in the global, constant or kernel parameter space is generic too.
#define APERTURE_BYTES (UINT64_C(1) << 32)
#define SHARED_APERTURE (UINT64_C(1) << 60)
#define LOCAL_APERTURE (SHARED_APERTURE + APERTURE_BYTES)
#define ARGUMENT_APERTURE (LOCAL_APERTURE + APERTURE_BYTES)
#define FUNCTION_APERTURE (ARGUMENT_APERTURE + APERTURE_BYTES)

#define EACH_THREAD(t, threads)                                                                    \
  for (uint32_t rest_ = (threads), (t); rest_ && ((t) = (uint32_t)__builtin_ctz(rest_), true);     \
       rest_ &= rest_ - 1)

typedef uint64_t row[WARP_SIZE];
typedef uint32_t row_id; // twice a row's index: in the frame, or if odd among the constants

// The rows that every frame begins with.
enum { STACK_BASE_ROW = 0, CARRY_ROW = 2, SINK_ROW = 4, FIRST_TEMPORARY_ROW = 6 };

typedef struct warp warp;
typedef struct step step;
typedef void step_action(warp *w, const step *s);
typedef uint64_t scalar_action(const step *s, uint64_t a, uint64_t b, uint64_t c);
typedef void collective_action(const warp *w, const step *s, uint32_t t, uint64_t results[2]);

enum { STEP_INPUTS = 6, STEP_OUTPUTS = 4 };

// What the native back end cannot tell from a step's instruction.
typedef enum {
  STEP_PLAIN,
  STEP_IDLE,
  STEP_REFUSAL,
  STEP_JUMP,
  STEP_SPECIAL,
  STEP_ACTIVE
} step_role;

struct step {
  step_action *run;
  uint16_t length; // in an instruction's first step, how many it has; else 0
  bool counted;    // it begins an instruction of the source
  bool guard_negated;
  row_id guard; // 0 for none
  row_id in[STEP_INPUTS], out[STEP_OUTPUTS];
  uint64_t mask, sign; // the bits of the type, and its sign bit if it is signed
  uint64_t offset;     // added to an address
  // What only some actions need. None uses two members of one union.
  union {
    uint32_t cache_slot; // an access: where in `by_step` its last range is kept
    uint32_t target;     // a branch: the instruction
    uint32_t outcomes;   // a comparison: those for which it holds
    uint32_t alignment;  // alloca
    ptx_opcode opcode;   // an action that serves several
    ptx_modifier mode;   // likewise: a shuffle, a vote, a match or testp
    ptx_special special;
    bool subtracts, gives_shift, layered;
  };
  union {
    uint32_t shift;      // in bits
    uint32_t axis;       // of a special register
    uint32_t channel;    // that tld4 gathers
    uint32_t first_type; // which of a packed instruction's types is its first input's
  };
  uint8_t bytes, count;
  bool flush, saturate, relu, polls;
  step_role role;
  ptx_space space;
  ptx_type type, source_type;
  ptx_modifier rounding;
  union {
    scalar_action *scalar;
    collective_action *collective;
  };
  const ptx_instruction *origin;
};

typedef struct {
  const ptx_function *function;
  LIST(step) steps;
  LIST(uint64_t) constants; // whole rows
  LIST(row_id) addresses;   // those of them that differ from one process to another
  uint32_t *starts;         // each instruction's first step
  uint32_t *offsets;        // within the stack frame: parameters, results, then variables
  uint32_t row_count;
  uint64_t stack_bytes, stack_alignment;
  struct frame *spare_frames;
} routine;

// A kernel's layout of shared memory, and the routines decoded for that layout.
typedef struct {
  table shared_offsets; // from variable to offset
  uint64_t static_shared_end, dynamic_shared_offset;
  table routines;   // by function
  bool is_compiled; // its steps must keep the actions by which their meanings are known
} kernel_image;

struct interpreter_module {
  ptx_program *program;
  uint64_t code; // its first function's address, which no other module's has
  uint8_t **variables;
  uint8_t *storage; // of the variables that were not placed
  uint64_t storage_bytes;
  table images; // by kernel
  uint64_t launches;
};

// One call of a routine by some of a warp's threads.
typedef struct frame {
  routine *routine;
  struct frame *caller; // or the next spare frame
  struct frame *older;  // among all of the launch's
  const step *call;
  uint32_t threads; // that have not left it
  uint32_t depth;
  uint64_t stack_base, stack_top;
  row rows[];
} frame;

typedef enum { RUNNABLE, YIELDED, AT_COLLECTIVE, AT_BARRIER } strand_state;

typedef struct {
  uint32_t threads;
  strand_state state;
  frame *frame;
  const step *at; // the next step, or the one that it waits in
} strand;

// What threads bring to a shuffle, a vote or the like.
typedef struct {
  uint32_t threads, truths;
  uint32_t members[WARP_SIZE], selector[WARP_SIZE], bounds[WARP_SIZE];
  row values;
} meeting;

enum { POLLS_REMEMBERED = 4 };

struct warp {
  // The running strand.
  row *banks[2];   // the frame's rows, and the routine's constants
  uint32_t mask;   // its threads that the guard lets run this instruction
  uint32_t active; // all its threads
  const step *next;
  uintptr_t limit; // it runs while `next` is below this
  frame *frame;
  int32_t patience; // it yields at a backward branch once this is used up

  uint32_t alive, index;
  bool started, arrived; // arrived: it is counted at a barrier
  struct block *block;
  struct grid_run *run;
  uint8_t *stacks;
  uint64_t stack_stride;
  uint64_t recent_polls[POLLS_REMEMBERED];
  uint32_t strand_count;
  strand strands[WARP_SIZE];
  meeting meeting;
};

typedef struct {
  uint32_t warps, expected; // expected is 0 for all that are alive
  uint32_t threads, truths;
} barrier;

typedef struct block {
  uint32_t place[3];
  uint64_t number;
  uint32_t live_warps;
  barrier barriers[BARRIERS];
  uint8_t *shared;
  warp warps[];
} block;

typedef struct {
  uint64_t begin, size;
} permitted_range;

static inline bool covers(permitted_range range, uint64_t address, uint64_t bytes) {
  uint64_t offset = address - range.begin;
  return offset < range.size && range.size - offset >= bytes;
}

typedef struct {
  uint64_t handle; // none has 0
  interpreter_texture texture;
  permitted_range readable; // round the last texel
} known_texture;

enum { GRID_WORKSPACE_WORDS = 2, KNOWN_TEXTURES = 8, RANGES_BY_STEP = 64, RANGES_BY_ADDRESS = 512 };

typedef struct grid_run {
  interpreter_module *module;
  const interpreter_launch *launch;
  kernel_image *image;
  interpreter_result result;
  jmp_buf escape;
  uint32_t block_threads, block_warps, argument_bytes;
  uint64_t shared_bytes;
  uint8_t *arguments;       // an aligned copy
  uint64_t *grid_workspace; // where a cooperative grid counts its arrivals
  LIST(block *) blocks;     // the first `resident` are running; the rest are spare
  size_t resident;
  frame *newest_frame;
  known_texture textures[KNOWN_TEXTURES];
  permitted_range by_step[2][RANGES_BY_STEP], by_address[2][RANGES_BY_ADDRESS]; // read, write
  row thread_places[MAX_BLOCK_THREADS / WARP_SIZE][3];
} grid_run;

static inline uint64_t *row_at(const warp *w, row_id id) {
  return w->banks[id & 1][id >> 1];
}

// A row of a strand that is not running.
static inline uint64_t *row_of_strand(const strand *s, row_id id) {
  return id & 1 ? ((row *)s->frame->routine->constants.items)[id >> 1] : s->frame->rows[id >> 1];
}

// Stores the values of the threads that are running the instruction.
static inline void row_commit(const warp *w, row_id id, const row values) {
  uint64_t *to = row_at(w, id);
  if (w->mask == w->alive)
    memcpy(to, values, sizeof(row));
  else
    EACH_THREAD (t, w->mask) to[t] = values[t];
}

static inline void row_fill(row values, uint64_t value) {
  for (int t = 0; t < WARP_SIZE; t++) values[t] = value;
}

// The threads in which a predicate holds.
static inline uint32_t row_truths(const row values) {
  uint32_t truths = 0;
  for (int t = 0; t < WARP_SIZE; t += 4)
    truths |= (uint32_t)((values[t] & 1) | (values[t + 1] & 1) << 1 | (values[t + 2] & 1) << 2 |
                         (values[t + 3] & 1) << 3)
              << t;
  return truths;
}

// A value of the step's type, widened to 64 bits.
static inline uint64_t widen(const step *s, uint64_t value) {
  return ((value & s->mask) ^ s->sign) - s->sign;
}

// Defines an action from an expression, as those of meanings.def are.
#define ROW_ACTION(name, expression) static DEFINE_ACTION(name, expression)
#define DEFINE_ACTION(name, expression)                                                            \
  void name(warp *w, const step *s) {                                                              \
    const uint64_t *as = row_at(w, s->in[0]), *bs = row_at(w, s->in[1]);                           \
    const uint64_t *cs = row_at(w, s->in[2]), *ds = row_at(w, s->in[3]);                           \
    row results;                                                                                   \
    for (int t = 0; t < WARP_SIZE; t++) {                                                          \
      __attribute__((unused)) uint64_t a = as[t], b = bs[t], c = cs[t], d = ds[t];                 \
      results[t] = (expression);                                                                   \
    }                                                                                              \
    row_commit(w, s->out[0], results);                                                             \
  }

// fault.c: these end the launch.
_Noreturn void machine_fault(const warp *w, const step *s, uint32_t t, interpreter_status status,
                             const char *format, ...) __attribute__((format(printf, 5, 6)));
_Noreturn void machine_out_of_memory(grid_run *run);

// module.c: NULL for want of memory.
kernel_image *image_of(interpreter_module *module, const ptx_function *kernel);
void image_clear(kernel_image *image);
routine *routine_of(const interpreter_module *module, kernel_image *image,
                    const ptx_function *function);

// layout.c: false for want of memory.
bool layout_shared(kernel_image *image, const ptx_function *kernel);
bool layout_stack(routine *code);
uint64_t shared_offset(const kernel_image *image, const ptx_variable *variable);
uint32_t stack_offset(const routine *code, const ptx_variable *variable);

// warp.c
// Runs until all its threads have ended, wait for other warps, or have yielded: true if any has.
bool warp_run(warp *w);
void warp_add_strand(warp *w, strand added);
// Takes some of the running threads aside, and has the choice of strand made again.
void warp_park(warp *w, strand parked);
void warp_branch(warp *w, uint32_t threads, const step *target);
// Tells the warp what a thread saw, where it may be waiting for that to change.
void warp_note_poll(warp *w, const step *s, uint64_t seen);

// frame.c
frame *frame_enter(warp *w, routine *code, const step *call);
void frame_leave(frame *left, uint32_t threads);
void frame_reserve_stack(warp *w, const step *s, uint64_t top);
void frames_free(grid_run *run);

static inline uint8_t *stack_of(const warp *w, uint32_t t) {
  return w->stacks + t * w->stack_stride;
}

// collective.c: carries out a step for the running threads, as if no others were alive.
void collective_at_once(warp *w, const step *s);

// collective.c, barrier.c: release the strands that need wait no longer.
void collectives_settle(warp *w);
void barrier_arrive(warp *w);
void barriers_settle(block *b);

// address.c: where bytes are, after every check.
permitted_range address_readable(warp *w, const step *s, uint32_t t, uint64_t address,
                                 uint64_t bytes);
uint8_t *address_locate(warp *w, const step *s, uint32_t t, ptx_space space, uint64_t address,
                        uint64_t bytes, bool write);
// For each running thread, of the address in the step's first input.
void address_locate_all(warp *w, const step *s, bool write, uint8_t *places[WARP_SIZE]);

// heap.c: the one heap of the process.
uint64_t device_heap_allocate(uint64_t bytes); // 0 if there is no room
bool device_heap_release(uint64_t address);    // false if it was not allocated
permitted_range device_heap_range(void);

// service.c: calls a function that the driver would supply.
void service_call(warp *w, const step *s, const ptx_function *function);
