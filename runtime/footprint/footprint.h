// What a part of a grid reads and writes, worked out from the kernel's PTX and the launch's
// arguments. Pure: all it knows of memory comes through footprint_memory.
//
// The guarantee: no in-bounds access of those blocks falls outside the footprint. Every doubt
// widens a range, and what cannot be bounded at all is reported as opaque.
#pragma once
#include "runtime/base/reason.h"
#include "runtime/ptx/origins.h"
#include "runtime/ptx/slice.h"
#include "runtime/regions/bytemap.h"

// Facts that hold for every launch of a kernel.
typedef struct {
  const reason *why_opaque;  // it may touch anything: unknown instruction, indirect call, heap, ...
  const reason *why_whole;   // its blocks may talk to one another, so they stay on one device
  const reason *why_first;   // it runs only on device 0
  const reason *why_local;   // it has atomics whose targets no two devices may share
  const ptx_slice *counting; // that adds up what it will take from its counters; or NULL
  bool is_repeatable;        // each run from the same memory stores the same values
  bool prints;               // it calls printf
  bool may_wait;             // it may spin until the host or another kernel acts
  bool lingers;              // it may spin until a clock runs out
  bool has_loops;
  // It calls functions through pointers, and they only read. Its footprints leave out what they
  // and its loaded pointers reach: see origins_is_object_read.
  bool reads_objects;
  bool may_make_objects;      // it names the heap, a function's address or a table of them
  bool raw_block_index;       // it reads %ctaid or %nctaid other than through MGPU_OFFSET_BLOCKS
  bool rereads_after_barrier; // a global store may be followed by a barrier, then a global load
  const size_t *variables;    // the module variables that it or its callees name
  size_t variable_count;
  const bool *relevant; // for each argument byte: can a footprint depend on it?

  // The first place in the source that causes each of these, or NULL if there is none. Without -G
  // or -lineinfo its `location` is NULL.
  const ptx_instruction *opaque_at, *whole_at, *first_at, *prints_at, *raw_block_index_at;
  const ptx_instruction *reduces_at, *local_at, *counts_at, *loads_index_at, *loads_pointer_at;
} kernel_traits;

// The reason, if any, for which no launch of the kernel is split, and the place that causes it.
const reason *traits_why_not(const kernel_traits *traits, const ptx_instruction **at);

typedef struct kernel_analysis kernel_analysis;

// NULL for want of memory. The program must outlive the analysis.
kernel_analysis *analysis_new(const ptx_program *program, const ptx_function *kernel);
const kernel_traits *analysis_traits(const kernel_analysis *analysis);
// Worked out when they are first asked for. NULL if they are lost, or for want of memory.
const kernel_origins *analysis_origins(kernel_analysis *analysis);
void analysis_free(kernel_analysis *analysis);

// An allocation or a module variable, at the address that the program knows.
typedef struct {
  void *identity;      // the caller's own; equal for equal targets
  uint64_t base, size; // the size is a multiple of 32, or a variable's exact size
  // On another device, the addresses of targets with the same `moves_with` all shift by one
  // multiple of 2 MiB; a variable's is its identity, and it keeps only its alignment. NULL for
  // memory that is at the same address on every device.
  const void *moves_with;
  bool crowded; // others lie right beside it, so even its start may be a pointer moved out of one
} footprint_target;

typedef struct {
  void *context;
  // The target that a pointer names, including one just before its start or just past its end.
  bool (*find)(void *context, uint64_t address, footprint_target *out);
  // The first target that has bytes at or above an address.
  bool (*next)(void *context, uint64_t address, footprint_target *out);
  bool (*variable)(void *context, size_t index, footprint_target *out);
  // Optional. The least and the greatest of the `width`-byte integers that some bytes of a target
  // hold before the launch; false if they are not to be had. For pointers, nulls are skipped, and
  // the answer is false unless all the others name targets in the first window.
  bool (*bounds)(void *context, const footprint_target *target, const bytemap *bytes,
                 unsigned width, bool is_signed, bool are_pointers, int64_t *least,
                 int64_t *greatest);
} footprint_memory;

// Some blocks of a grid, numbered as in the whole of it. They lie within the grid.
typedef struct {
  uint32_t first[3], count[3];
} footprint_blocks;

typedef enum {
  ALL_ACCESSES,
  BESIDE_SITES, // what a slice's sites may touch in the windows is set apart, as `scouted`
  READS_OF_SLICE,
} footprint_view;

typedef struct {
  const uint8_t *arguments; // a trailing mgpu_part is all zero
  uint32_t grid[3], block[3];
  const footprint_blocks *parts;
  size_t part_count; // at least 1
  footprint_view view;
  const ptx_slice *slice; // for the last two views
} footprint_query;

typedef enum {
  REDUCE_ADD,
  REDUCE_MIN,
  REDUCE_MAX,
  REDUCE_AND,
  REDUCE_OR,
  REDUCE_XOR,
  REDUCE_COUNT, // an integer sum whose results decide no other addition, as in an append
  REDUCE_NEVER, // any other atomic whose result is used, or that has no operator above
} reduce_operator;

// Integer sums and bitwise operators are always unsigned.
typedef enum { REDUCE_U32, REDUCE_S32, REDUCE_U64, REDUCE_S64, REDUCE_F32, REDUCE_F64 } reduce_type;

// Relaxed atomics of one operator and type, and what stands for them: the counters of
// lower/counters.c, and the loops of lower/swap_loops.c. Any other counts as a read and a write.
typedef struct {
  reduce_operator op;
  reduce_type type;
  bytemap bytes;
} footprint_reduction;

// How many bytes before a target's start, and past its end, addresses from its pointers may lie.
typedef struct {
  uint64_t before, after;
} overshoot;

static inline overshoot overshoots_joined(overshoot a, overshoot b) {
  return (overshoot){a.before > b.before ? a.before : b.before,
                     a.after > b.after ? a.after : b.after};
}

typedef struct {
  footprint_target target;
  overshoot outside;
  bytemap reads, writes; // offsets into the target; plain loads and stores only
  bytemap scouted;
  unsigned write_widths; // the sizes of its store instructions in bytes, or-ed together
  footprint_reduction *reductions;
  size_t reduction_count;
  bool bounds_asked; // the footprint holds only while no part writes what `bounds` was asked about
} footprint_use;

typedef enum {
  WORD_POINTER, // add the target's shift to it for another device
  WORD_OBJECTS, // it points to pointers, of which another device has its own: see execute/scene.h
  WORD_TEXTURE, // a texture object, which the kernel only samples
} argument_word_kind;

typedef struct {
  argument_word_kind kind;
  uint32_t offset;         // of its 8 bytes in the arguments
  footprint_target target; // for a pointer
} argument_word;

// Of one part.
typedef struct {
  footprint_use *uses;
  size_t use_count;
  double instructions; // a rough count of the thread-instructions that it runs
} footprint;

typedef struct {
  const reason *why_opaque; // this launch may touch anything, and nothing below counts
  // Shifting the pointer words would not do: the kernel stores, loads or computes with addresses
  // in a way that only the program's own values satisfy.
  bool unmovable;
  bool leaks_variable; // the address of a module variable may reach memory
  bool is_loose;       // some address is known only roughly, or not at all
  bool has_lost_site;  // a site may touch any target
  bool uneven;         // data decides how long some loop runs, so some blocks may take far longer
  argument_word *words;
  size_t word_count;
  footprint *parts; // in the query's order
  size_t part_count;
  size_t walks; // how many of the parts needed a walk of the kernel to themselves
} launch_footprints;

// False for want of memory, and there is then nothing to free. Parts that differ along only one
// axis cost far less together than apart.
bool footprints_evaluate(kernel_analysis *analysis, const footprint_query *query,
                         const footprint_memory *memory, launch_footprints *out);
void footprints_free(launch_footprints *prints);

// Asks for a scout of the accesses that were loose in a target when last evaluated; with NULL, in
// any.
void analysis_want_sites(kernel_analysis *analysis, const void *target);

// A slice with those as its sites, and what each kind of them does.
typedef struct {
  ptx_slice slice;
  struct site_kind {
    bool reads;
    unsigned write_width;
    reduce_operator op; // if it does neither
    reduce_type type;
  } kinds[PTX_SITE_KINDS];
  int kind_count;
} scout;

// The same one, until more accesses are wanted. All last as long as the analysis. NULL if no
// such access can be found beforehand.
const scout *analysis_scout(kernel_analysis *analysis);
