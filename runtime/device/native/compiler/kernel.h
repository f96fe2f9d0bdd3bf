// A kernel on its way from PTX to C. It starts as the interpreter's steps, with calls inlined. A
// function that cannot be inlined takes the same way, by itself.
//
// The C runs a block's warps in turn from barrier to barrier, and each straight run of a warp's
// operations is one loop over its 32 threads. Threads that branch apart are *parked* at a later
// block, and the earliest always runs. That is the interpreter's order, so they meet where it says.
#pragma once
#include "runtime/base/arena.h"
#include "runtime/device/cpu/interpreter/machine/meanings.h"
#include "runtime/device/native/compiler/compiler.h"

#include <stdio.h>

typedef uint32_t value_id; // 0 is the constant 0, and as an output the sink
enum { NOWHERE = INT32_MAX };

typedef enum {
  UNIFORM,   // one scalar serves all of a warp's running threads
  PATTERNED, // it is worked out from the thread's number wherever it is used, and never stored
  VARYING,   // an array
} value_shape;

typedef struct {
  uint8_t bytes; // 4 or 8; bits beyond its type's may be anything
  bool is_constant, is_address;
  uint64_t constant;        // or the address's place in the code's list
  uint32_t writers, writer; // how many operations write it, and the last

  value_shape shape;
  // A pattern is a root, or a root's plus a scalar of its own. A root is written once.
  value_id root;
  int64_t stride;   // of a root, from one thread to the next in a row, unless it wraps round
  uint8_t wraps_at; // the bytes of the type from which it was widened, or 0
  uint32_t cost;    // the operations in its expression
  bool is_masked;   // parked threads still need theirs when it is written
  bool shows_nan;   // something looks at its bits, and not only at its number
  uint8_t polled;
} value;

typedef enum {
  OP_COMPUTE,
  OP_SPECIAL,
  OP_LOAD,
  OP_STORE,
  OP_UPDATE,
  OP_SHUFFLE,
  OP_VOTE,
  OP_ACTIVE,
  OP_BEHIND,   // the threads that are parked between here and the next rest, or at it
  OP_BORROWED, // the interpreter does it
  OP_CALL,     // of the function `to`, or if that is 0, of one that does not exist
  OP_STACK_BASE,
  OP_TIRE, // true once in `size` times
  OP_PASS, // copies an argument or a result on the stack
  OP_FENCE,
  OP_IN_STEP, // __syncwarp, which has nothing to do
  // These end a block.
  OP_BARRIER,
  OP_REST, // see waits.c
  OP_JUMP, // if `is_conditional`, for the threads whose first input differs from `is_negated`
  OP_EXIT,
} op_kind;

typedef struct {
  op_kind kind;
  meaning meaning;
  const char *function; // in the C
  step step;
  value_id in[STEP_INPUTS], out[STEP_OUTPUTS];
  routine *routine;
  uint64_t stack_base;
  uint32_t to, from, size;      // a pass
  uint32_t destination, target; // a jump: its label, and that one's block
  bool is_conditional, is_negated;
  uint32_t label; // if not 0, jumps to it come here
  bool ends_rest; // only threads that have rested come here
  uint32_t block;
} op;

typedef uint64_t *bit_set;

typedef struct {
  uint32_t first, end;    // operations
  uint32_t successors[2]; // in order, or NOWHERE. The threads' exit is none.
  bool has_parking;       // threads may be parked here
  bit_set parked;         // the blocks at which they may be while this one runs
  bit_set live;           // the values that are needed at its start
  bit_set reaches;        // blocks, without going back
} flow_block;

typedef struct {
  arena memory;
  const char *refusal;
  const interpreter_module *module;
  native_code *code;
  uint32_t number; // among the code's functions: 0 for the kernel itself
  uint64_t stack_bytes;
  uint32_t columns; // the threads in each row of a warp, along x; 0 if its rows are not regular
  LIST(value) values;
  LIST(op) ops;
  LIST(flow_block) blocks;
  uint32_t labels;
} native_kernel;

// Gives up, by way of the arena's escape.
_Noreturn void kernel_refuse(native_kernel *k, const char *why);

void kernel_lower(native_kernel *k);
void kernel_find_flow(native_kernel *k);
// For each block that ends a loop which may wait, its trips before others get a turn. Else 0.
const uint32_t *kernel_find_polls(native_kernel *k);
void kernel_add_rests(native_kernel *k);
void kernel_find_shapes(native_kernel *k);
void kernel_check_meetings(native_kernel *k);
void kernel_write(native_kernel *k, FILE *out);

// flow.c
static inline bool set_has(const uint64_t *set, uint32_t member) {
  return set[member / 64] >> member % 64 & 1;
}
static inline void set_add(bit_set set, uint32_t member) {
  set[member / 64] |= UINT64_C(1) << member % 64;
}
bit_set set_new(native_kernel *k, size_t members);
void set_clear(bit_set set, size_t members);
bool set_meets(const uint64_t *one, const uint64_t *other, size_t members);
bool set_unite(bit_set into, const uint64_t *added, size_t members); // true if it grew
uint32_t set_next(const uint64_t *set, size_t members, uint32_t from);
void step_back_over(const op *o, bit_set live);
void live_at_end(const native_kernel *k, uint32_t index, bit_set live);
// The next block after `after` at which threads may be parked while that one runs, or NOWHERE.
uint32_t next_parked(const native_kernel *k, uint32_t running, uint32_t after);

#define EACH_MEMBER(member, set, members)                                                          \
  for (uint32_t(member) = set_next(set, members, 0); (member) != NOWHERE;                          \
       (member) = set_next(set, members, (member) + 1))
#define EACH_PARKED(parked, k, running)                                                            \
  for (uint32_t(parked) = next_parked(k, running, running); (parked) != NOWHERE;                   \
       (parked) = next_parked(k, running, parked))

static inline value *value_at(const native_kernel *k, value_id id) {
  return &k->values.items[id];
}

static inline bool is_comparison(const op *o) {
  return o->meaning == MEANS_compare_integers || o->meaning == MEANS_compare_short_integers ||
         o->meaning == MEANS_compare_singles || o->meaning == MEANS_compare_doubles;
}

static inline const op *last_op(const native_kernel *k, uint32_t index) {
  return &k->ops.items[k->blocks.items[index].end - 1];
}

typedef struct {
  uint32_t first, last; // blocks; the last is NOWHERE if there is no loop
} flow_loop;

flow_loop innermost_loop(const native_kernel *k, uint32_t index);

static inline bool loop_has(flow_loop l, uint32_t index) {
  return index >= l.first && index <= l.last;
}

// shapes.c: whether a value has a variable in the C, and those that a pattern is worked out from.
static inline bool is_stored(const native_kernel *k, value_id id) {
  const value *v = value_at(k, id);
  return !v->is_constant && (v->shape != PATTERNED || v->root != id);
}
void add_ingredients(const native_kernel *k, value_id id, bit_set set);

// meetings.c: a shuffle, a vote or the like; and whether threads parked there could come to one.
bool op_is_meeting(const op *o);
bool op_needs_others(const op *o); // that, or a barrier of any kind
bool could_join_meeting(const native_kernel *k, uint32_t running, uint32_t parked);
