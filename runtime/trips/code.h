// A kernel's instructions as a graph, and what the passes at the end of this file find out about
// them, in that order. They allocate from its arena, and may leave through code_refuse.
//
// The *body* is all that comes before the end of the loops. Its *segments* are the stretches that
// touch the loops' data, each of which one group runs. A register is *plain* if every group
// computes the same for it. Any other that outlives a segment is a *partial*: the original's value
// is the groups' values, combined by one operator.
#pragma once

#include "runtime/base/arena.h"
#include "runtime/base/list.h"
#include "runtime/ptx/ir.h"
#include "runtime/trips/trips.h"

#define NO_REGISTER UINT32_MAX

typedef LIST(uint32_t) index_list;

typedef enum {
  COMPUTES, // from registers, arguments, slots, or memory that is the same in every trip
  STREAMS,  // touches the loops' data, or writes global memory
  BRANCHES,
  STOPS, // ends the body: a barrier, a shuffle, shared memory, and anything else
} node_kind;

typedef struct segment segment;
typedef struct skip skip;

typedef struct {
  const ptx_instruction *at;
  node_kind kind;
  uint32_t next[2]; // the one that it falls to comes first
  int next_count;
  index_list before;
  index_list reads, writes; // registers
  uint32_t copied;          // the register of which its result is a copy
  uint32_t slot;            // the register that stands for the slot that it accesses
  uint32_t rank;            // in reverse postorder, from 1
  uint32_t depth;           // how many loops are around it
  bool is_header, in_body;
  bool is_meeting; // the body leads to it, and it lies outside
  bool on_spine;   // it runs just once whenever its segment does
  segment *segment;
  skip *skip;     // of the loop that it heads, or NULL
  uint64_t *live; // before it
} node;

// For a group that does not run the segment. Without a source, the identity is assigned.
typedef struct {
  uint32_t to, from;
} forward;

struct segment {
  uint32_t start, end; // the end is the first node after it
  uint32_t access;     // whose address is its key
  index_list key_path; // the nodes from its start on that lead to that address
  index_list nodes;    // by rank
  index_list skeleton; // those that compute plain registers for later nodes
  LIST(forward) forwards;
};

// One trip of a loop, as far as it decides which segments run and whether the loop goes on.
typedef struct {
  enum { SKIP_COMPUTES, SKIP_COMPARES, SKIP_KEY, SKIP_EXIT } kind;
  uint32_t node;
  bool exits_if; // its guard
} skip_step;

struct skip {
  LIST(skip_step) steps;
  index_list carried;
  uint32_t segment_count;
};

typedef enum {
  NO_OPERATOR,
  ADD,
  MINIMUM,
  MAXIMUM,
  AND,
  OR,
  XOR,
  PICK_LESS,
  PICK_GREATER
} operator_kind;

typedef struct {
  uint32_t bytes;     // 0 for a predicate
  index_list writers; // nodes
  uint64_t pointers;  // a bit for each argument word that it may be an offset from
  bool is_plain;
  uint32_t like;      // partials that are copied to one another form a tree, whose root has:
  operator_kind kind; // how they are combined
  ptx_type type;
} trip_register;

typedef struct {
  const ptx_variable *variable;
  int64_t offset;
  trip_slot shape;
} shared_slot;

typedef struct {
  arena memory;
  const ptx_function *kernel;
  node *nodes;
  uint32_t node_count;
  index_list order;         // the nodes that can be reached, by rank
  trip_register *registers; // the kernel's, and then one for each slot
  uint32_t register_count;
  LIST(shared_slot) slots;
  LIST(segment *) segments;
  bool cuts_outermost; // whole inner loops are in segments
  uint32_t part_offset, most_registers;
  trip_kernel *made;
} trip_code;

enum { CODE_REFUSED = ARENA_EXHAUSTED + 1 };

static inline _Noreturn void code_refuse(trip_code *code) {
  longjmp(code->memory.escape, CODE_REFUSED);
}

#define EACH_NODE(n, code, list)                                                                   \
  LIST_EACH (index_of_##n, list)                                                                   \
    for (node * (n) = &(code)->nodes[*index_of_##n]; (n); (n) = NULL)

static inline uint32_t index_of(const trip_code *code, const node *n) {
  return (uint32_t)(n - code->nodes);
}

static inline bool is_live(const node *n, uint32_t named) {
  return n->live[named / 64] >> named % 64 & 1;
}

static inline bool is_live_partial(const trip_code *code, const node *n, uint32_t named) {
  return is_live(n, named) && !code->registers[named].is_plain;
}

static inline uint32_t register_in(const ptx_operand *operand) {
  return operand->kind == PTX_REGISTER ? operand->index : NO_REGISTER;
}

static inline bool is_integer(ptx_type type) {
  return type != PTX_PRED && type != PTX_NO_TYPE && ptx_type_family(type) <= PTX_SIGNED;
}

// graph.c
bool *code_mark_loop(trip_code *code, const node *header);           // by node
const node *code_only_writer(const trip_code *code, uint32_t named); // or NULL
void code_find_liveness(trip_code *code);

// slots.c
bool code_take_slot(trip_code *code, node *n); // false unless the node accesses one
void code_keep_slots(trip_code *code);         // makes each meeting read those that were written

// partials.c
trip_register *code_class_of(const trip_code *code, uint32_t partial);

void code_build_graph(trip_code *code);             // graph.c
void code_find_body(trip_code *code);               // body.c
void code_find_segments(trip_code *code);           // segments.c
void code_find_partials(trip_code *code);           // partials.c
void code_find_skips(trip_code *code);              // skips.c
char *code_write(trip_code *code, bool as_outline); // write.c; NULL for want of memory
