// The inside of footprints_evaluate: an abstract run of a kernel's slice, for all the threads of
// some blocks at once. A state stands for the threads that reach one point, and holds a form for
// each register and the facts of the path that led there.
#pragma once
#include "runtime/footprint/domain/cover.h"
#include "runtime/footprint/domain/guard.h"
#include "runtime/footprint/evaluate/shifts.h"
#include "runtime/regions/box.h"

// What a 64-bit value may be an offset from. Zero has no origin.
typedef uint64_t origin_set;
enum {
  ORIGIN_INTEGER = 1, // nothing: it is a number
  ORIGIN_FOREIGN = 2, // a word that names no known target
  ORIGIN_PRIVATE = 4, // shared memory or the stack
  ORIGIN_MOVED = 8,   // it has lost a foreign word, which may have taken it to another target
  FIRST_ORIGIN = 4,   // the other bits are the evaluation's `origins`
  MAX_ORIGINS = 64 - FIRST_ORIGIN,
};

// Pointers that name targets.
typedef struct {
  uint64_t least, greatest;
  footprint_target first; // the one that the least names
  bool by_source;         // they are arguments or variables, and not loaded
} origin;

// What a register holds. Values are never changed.
typedef struct value value;
struct value {
  form number;
  origin_set origins;
  const condition *test;  // of a predicate
  const value *either[2]; // if it is the bitwise or of these
};

// The comparisons that a path has made, while a loop is being guessed at.
typedef struct trail trail;
struct trail {
  const condition *comparison;
  bool truth;
  int length;
  const trail *earlier;
};

typedef struct state state;
struct state {
  state *next;
  uint32_t bound_for; // the block at which it leaves a loop
  const trail *trail;
  facts known;
  const value *slots[]; // NULL where nothing has been written
};

// The operator and the type are zero except in a reduction.
typedef struct {
  uint8_t access, op, type; // an access_kind, a reduce_operator and a reduce_type
} record_kind;

// Some bytes that an access may touch.
typedef struct {
  uint32_t use;
  record_kind kind;
  bool is_firm; // no answer from `bounds` would make it smaller
  uint32_t width;
  int64_t slope; // how far they move with each layer of the cut, in a model (see cut.c)
  lattice offsets;
} record;

// An access or a load, with its address worked out.
typedef struct {
  const step *access;
  uint32_t width;
  origin_set origins;
  form address; // exact
} reference;

typedef struct {
  reference reference;
  const guard *guard;
} noted_access;

// A walk that several parts share.
typedef struct {
  bool is_shared; // otherwise the walk is of one part, and the rest is zero
  int axis;
  symbol_id symbol;
  bool *blurred_at; // for each block, the blur_cut of the paths that reach it
  LIST(noted_access) accesses;
} cut_walk;

typedef struct {
  footprint_target target;
  bytemap firm_writes;
  overshoot outside; // of the records that have yet to be gathered
} target_use;

// A question to `bounds`, and its answer.
typedef struct {
  uint32_t use;
  bytemap bytes;
  unsigned width;
  bool is_signed, are_pointers;
  bool answered, relied_on;
  int64_t least, greatest;
} question;

// The cover of an address under some facts, kept for its neighbours.
typedef struct {
  form address;
  facts known;
  interval hull;
  lattice_set addresses;
} covered;

typedef enum {
  EFFORT_FULL,   // paths with different values are kept apart
  EFFORT_NARROW, // one state for each block
  EFFORT_COARSE, // and no facts, and no counters
} effort_level;

enum { RECENT_COVERS = 4 };

// How a pass ends, besides ARENA_EXHAUSTED.
enum { PASS_COMPLETE = 0, PASS_OPAQUE = ARENA_EXHAUSTED + 1, PASS_TOO_LONG, PASS_UNSHARED };

struct kernel_analysis {
  const ptx_program *program;
  kernel_origins origins; // without functions until they are asked for
  arena origins_memory;
  flow code;
  shift_effects shifts;
  const value **constants; // by register
  arena scratch, scout_memory;
  scout *scout;
  bool has_new_sites; // since that was made
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): there is one, grouped by lifetime
typedef struct {
  kernel_analysis *analysis;
  flow *code;
  const footprint_query *query;
  const footprint_blocks *range; // the blocks that are walked
  const footprint_memory *memory;
  arena *scratch;

  // These last from pass to pass.
  const value **sources; // of each address word, then each variable
  origin origins[MAX_ORIGINS];
  int origin_count;
  const void *groups[SHIFT_ODD_GROUP];
  int group_count;
  LIST(argument_word) words;
  LIST(target_use) uses;
  LIST(question) questions;
  effort_level effort;
  bool may_ask;
  site_set asked_sites;

  // These belong to one pass.
  symbol_table symbols;
  form threads[3], blocks[3], arguments_base, windows[2], *objects;
  state **pending; // for each block
  state *spare;
  symbol_id first_guessed; // while symbols.guessing
  double trips, *weights;  // how often one thread runs the present loop's body, and each block
  cut_walk cut;
  LIST(record) records;
  bool was_clipped; // some access has not lain plainly inside one target
  covered *recent[RECENT_COVERS];
  unsigned covers_made;
  site_set wide_sites;   // loads of 64-bit numbers that are not pointers
  site_set wanted_sites; // loads whose bounds would shrink the footprint
  uint64_t greatest_gain;
  const reason *why_opaque;
  bool unmovable, is_loose, has_lost_site;
} evaluation;

_Noreturn void evaluation_give_up(evaluation *run, const reason *why_opaque);
_Noreturn void evaluation_out_of_memory(evaluation *run);

// state.c
state *state_new(evaluation *run, const state *like); // a copy, unless that is NULL
void state_free(evaluation *run, state *done);
void state_merge(evaluation *run, state **list, state *added, uint32_t block); // takes `added`

static inline value *value_new(evaluation *run, form number, origin_set origins) {
  value *made = arena_take(run->scratch, sizeof *made);
  made->number = number;
  made->origins = origins;
  made->test = NULL;
  made->either[0] = made->either[1] = NULL;
  return made;
}

static inline const value *state_read(evaluation *run, state *from, register_id named) {
  const flow_register *read = &run->code->registers.items[named];
  if (read->is_constant) return run->analysis->constants[named];
  if (from->slots[read->slot]) return from->slots[read->slot];
  return value_new(run, integer_unknown(&from->known, read->bits), ORIGIN_INTEGER);
}

static inline void state_write(const evaluation *run, state *to, register_id named,
                               const value *held) {
  to->slots[run->code->registers.items[named].slot] = held;
}

// compute.c
const value *compute(evaluation *run, state *at, const step *instruction);
origin_set origins_of_number(int64_t number);

// walk.c, loops.c
typedef struct {
  uint32_t loop;
  state *returning, *leaving; // at its back edges, and at its exits
} region;

void walk_kernel(evaluation *run);
void walk_region(evaluation *run, region *inside, state *entry);
void walk_on(evaluation *run, region *inside, state *moving, uint32_t block);
void walk_loop(evaluation *run, region *outside, uint32_t loop, state *entry);

// targets.c
static inline bool is_variable(const footprint_target *target) {
  return target->moves_with == target->identity;
}

origin_set origins_add(evaluation *run, origin added);
const value *value_of_word(evaluation *run, uint64_t word, bool by_source, origin *named);
int group_of(evaluation *run, const footprint_target *target); // -1 if it does not move

reference reference_of(evaluation *run, state *at, const step *access, uint32_t width);

// Appends records for it. Returns why it could not, or NULL.
const reason *record_reference(evaluation *run, const facts *known, const reference *made);
void perform_access(evaluation *run, state *at, const step *access);

// Adds the bytes of records, which are of one use, to a map.
void records_to_bytes(evaluation *run, const record *first, size_t count, bytemap *bytes);

// loads.c
const value *load_value(evaluation *run, state *at, const step *load);
const value *argument_value(evaluation *run, state *at, const step *load);

// cut.c
enum { NO_CUT = -1 };

// The one axis along which the parts differ, and blocks that hold them all.
int cut_find(const footprint_query *query, footprint_blocks *all);

// These may leave with PASS_UNSHARED.
void cut_evaluate(evaluation *run, launch_footprints *out);
void cut_note_access(evaluation *run, const facts *known, const reference *made);
_Noreturn void cut_abandon(evaluation *run);

// uses.c
bool bytes_overlap(const bytemap *a, const bytemap *b); // true if in doubt
void find_firm_writes(evaluation *run);
void gather_uses(evaluation *run, footprint *out);

// The footprint that gather_uses made of some records, with each moved by `layers` of its slope.
void gather_shifted_uses(evaluation *run, const footprint *model, const record *records,
                         size_t count, int64_t layers, footprint *out);

// Withdraws the answers about bytes that the footprint writes, and says whether there were any.
bool withdraw_stale_answers(evaluation *run, const footprint *print);
