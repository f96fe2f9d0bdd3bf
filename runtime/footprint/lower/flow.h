// A kernel reduced to what footprints need: a few integer operations, accesses and branches, with
// its calls inlined. It is built once for each kernel, by the passes at the end of this file, in
// that order. They allocate from the flow's arena, and may leave through flow_refuse.
#pragma once
#include "runtime/base/arena.h"
#include "runtime/base/list.h"
#include "runtime/footprint/footprint.h"
#include "runtime/ptx/ir.h"

typedef uint32_t register_id; // 0 is no register
typedef uint64_t site_set;    // loads from global memory, by their number modulo 64

typedef enum {
  // The result is a function of the inputs. On predicates, `bits` is 1.
  STEP_MOVE,
  STEP_ADD,
  STEP_SUBTRACT,
  STEP_MULTIPLY,
  STEP_MULTIPLY_HIGH,
  STEP_DIVIDE,
  STEP_REMAINDER,
  STEP_SHIFT_LEFT,
  STEP_SHIFT_RIGHT,
  STEP_AND,
  STEP_OR,
  STEP_XOR,
  STEP_MINIMUM,
  STEP_MAXIMUM,
  STEP_CONVERT, // extends or truncates the low `bits` of its input to fill the result
  STEP_SELECT,  // in[2] ? in[0] : in[1]
  STEP_LESS,
  STEP_EQUAL,
  STEP_WINDOW,  // an address in `space` becomes generic if `number` is 1, and the reverse if -1
  STEP_UNKNOWN, // any function, of any thread's inputs; at most `number` unless that is 0

  STEP_SPECIAL,     // the ptx_special `index`, on axis `number`
  STEP_OBJECT,      // the address of object `index`, plus `number`
  STEP_VARIABLE,    // the address of the flow's variable `index`, plus `number`
  STEP_ARGUMENT,    // `bits` at offset `number` of the arguments
  STEP_ARGUMENT_AT, // `bits` at address in[0] + `number`, somewhere in object `index`
  STEP_LOAD,        // `bits` at address in[0] + `number`: the data of an access

  STEP_STORE,   // likewise, in[1]
  STEP_ACCESS,  // touches `width` bytes at in[0] + `number`; an atomic has a result, and data
  STEP_SAMPLE,  // in[0] is a texture
  STEP_OBSERVE, // in[0] has an effect that is not followed
  STEP_BARRIER, // of the whole block
  STEP_PRINT,   // in[0] is a format

  STEP_LABEL, // labels are named by `index`
  STEP_JUMP,
  STEP_BRANCH, // jumps if in[0] differs from `number`; with no in[0], it may
  STEP_EXIT,
} step_kind;

// Some of a step's inputs: bit i stands for in[i].
typedef enum { NO_INPUTS = 0, FIRST_INPUT = 1, DATA_INPUTS = 3, ALL_INPUTS = 7 } input_set;

// Only a record is ever ACCESS_SCOUTED.
typedef enum {
  ACCESS_READ,
  ACCESS_WRITE,
  ACCESS_UPDATE,
  ACCESS_REDUCE,
  ACCESS_SCOUTED
} access_kind;

typedef struct {
  step_kind kind;
  uint8_t bits;
  bool is_signed;
  bool blind;           // STEP_UNKNOWN: it gives the same for a pointer and its shifted copy
  bool may_point;       // STEP_LOAD: the value may be the base of an address
  bool forks;           // the result may decide a loop's trip count
  bool is_noise;        // a comparison of data, whose inputs are not evaluated
  bool in_slice;        // it must be evaluated
  bool was_loose;       // STEP_ACCESS: some evaluation knew its address only roughly...
  bool is_wanted;       // ...and a scout is to find it
  const void *loose_in; // the target where it last did so
  register_id result, in[3];
  union {
    uint32_t index; // of a label, an object, a variable or a special register
    uint32_t width; // of an access, in bytes
  };
  int64_t number;
  ptx_space space;
  access_kind access;
  reduce_operator op;
  reduce_type type;
  uint32_t table; // if not 0, a read may touch any of the flow's variable `table` - 1, and no more
  uint32_t cost;  // the PTX instructions that it stands for
  site_set sites; // a load's own; for an access, those that its address depends on
  const ptx_instruction *from;
} step;

typedef struct {
  uint8_t bits;
  bool is_constant;
  bool is_index; // it leads to an address, and not only to branches
  int64_t constant;
  uint32_t slot; // where an evaluation keeps it
} flow_register;

// Memory that no other block can see.
typedef enum { OBJECT_SHARED, OBJECT_STACK, OBJECT_ARGUMENT } object_kind;

typedef struct {
  object_kind kind;
  uint64_t size, alignment;
  uint32_t offset; // of an argument
  bool in_slice;
} flow_object;

typedef struct {
  uint32_t first, end; // its steps
  uint32_t next[2];    // the block it falls or jumps to, and the one a branch takes
  int next_count;
  uint32_t loop;    // the innermost one around it
  uint32_t rejoins; // if not 0, the block from which all paths lead here, and only those
  uint32_t cost;
  const uint64_t *live; // a bit for each slot that is read before it is written
  const step *const *slice;
  uint32_t slice_count;
  const step *branch; // or NULL
  uint32_t skips_to;  // if not 0, its branch changes nothing that matters from that block on
  bool is_last;       // no access to global memory lies in it or after it, and no loop
} flow_block;

// Loop 0 is the whole kernel.
typedef struct {
  uint32_t header, last; // its first and last blocks; others may lie between
  uint32_t parent;
  bool is_uneven;            // a thread's own data may end it
  LIST(register_id) carried; // from one trip to the next
} flow_loop;

typedef struct {
  uint32_t *first, *steps; // register r is written by steps[first[r]] up to steps[first[r + 1]]
} flow_writers;

typedef struct {
  arena memory;
  const ptx_function *kernel;
  kernel_traits traits;
  const kernel_origins *objects_from; // of a kernel that reads objects
  bool *relevant;
  detailed_reason refusal;
  const ptx_instruction *current; // to which new steps and verdicts are put down
  uint32_t argument_bytes, label_count;

  LIST(step) steps;
  LIST(flow_register) registers;
  LIST(flow_object) objects;
  LIST(const ptx_variable *) variables;

  LIST(flow_block) blocks; // each before all that it leads to, except by a loop's back edge
  LIST(flow_loop) loops;

  flow_writers writers;
  LIST(uint32_t) address_words; // the offsets of argument words that may be pointers
  LIST(uint32_t) texture_words;

  uint32_t slot_count, lasting_slots; // those past lasting_slots live within one block
  uint8_t *slot_bits;                 // of the lasting ones
  site_set uniform_sites;             // loads of one value for a whole block
  site_set guard_sites;               // such loads that decide a branch
} flow;

enum { FLOW_REFUSED = ARENA_EXHAUSTED + 1 };

// Makes the kernel opaque, and jumps to the arena's escape with FLOW_REFUSED.
_Noreturn void flow_refuse(flow *code, const reason *why);
void flow_keep_whole(flow *code, const reason *why);
// Whether running it again may show what was written meanwhile, outside the block.
bool flow_sees_changes(const ptx_instruction *instruction);
bool flow_is_clock(uint32_t special);

register_id flow_new_register(flow *code, int bits);
register_id flow_constant(flow *code, int64_t constant);

// Appends a step, whose address is good until the next.
step *flow_emit(flow *code, step added);

// Append a step whose result is a new register.
register_id flow_compute(flow *code, step_kind kind, int bits, register_id a, register_id b);
register_id flow_compare(flow *code, step_kind kind, int bits, register_id a, register_id b);
register_id flow_select(flow *code, int bits, register_id a, register_id b, register_id test);
register_id flow_convert(flow *code, register_id a, int from_bits, bool is_signed, int to_bits);

void flow_find_writers(flow *code);

#define EACH_WRITER(writer, code, written)                                                         \
  for (uint32_t at_ = (code)->writers.first[written];                                              \
       at_ < (code)->writers.first[(written) + 1] &&                                               \
       ((writer) = &(code)->steps.items[(code)->writers.steps[at_]]);                              \
       at_++)

bool *flow_new_marks(flow *code); // one for each register

// Marks the registers on which some effect depends. What a block does in private counts too,
// because it may be read back.
const bool *flow_find_needed(flow *code);

// Whether a register may differ from one trip of a loop to the next.
bool flow_may_advance(const flow *code, register_id named, uint32_t loop);

// A test for flow_mark_results.
bool flow_has_marked_input(const step *at, const bool *marked, const void *context);
bool flow_leaves_loop(const flow *code, const flow_block *block); // its branch may

// Adds to the marked registers all that they are computed from. `follows` gives the inputs
// of a step that count.
void flow_mark_sources(flow *code, bool *marked, input_set (*follows)(const step *, const void *),
                       const void *context);

// Marks the result of each step that passes a mark on, until there are no more.
void flow_mark_results(flow *code, bool *marked,
                       bool (*passes_on)(const step *, const bool *marked, const void *context),
                       const void *context);

// Whether a load or an access may reach memory that footprints describe.
static inline bool is_global(const step *access) {
  return access->space == PTX_GENERIC || access->space == PTX_GLOBAL || access->space == PTX_CONST;
}

// The bytes of the arguments that a step may read; false if it reads none.
bool flow_argument_span(const flow *code, const step *at, uint32_t *first, uint32_t *end);

// The inputs that evaluating a step of the slice reads.
input_set flow_evaluated_inputs(const step *at);

// Whether a register is among the live ones of some block.
static inline bool flow_is_live(const flow *code, const uint64_t *live, register_id named) {
  uint32_t slot = code->registers.items[named].slot;
  return slot < code->lasting_slots && live[slot / 64] >> slot % 64 & 1;
}

bool flow_loop_holds(const flow *code, uint32_t loop, uint32_t block);

void flow_lower(flow *code);           // lower.c
void flow_resolve_places(flow *code);  // places.c
void flow_build_graph(flow *code);     // graph.c
void flow_find_swap_loops(flow *code); // swap_loops.c
void flow_sort_atomics(flow *code);    // atomics.c
void flow_find_traits(flow *code);     // traits.c
void flow_find_counters(flow *code);   // counters.c
void flow_slice(flow *code);           // slice.c
void flow_assign_slots(flow *code);    // slots.c
void flow_find_short_cuts(flow *code); // short_cuts.c
