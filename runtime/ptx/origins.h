// Where a kernel's addresses come from, whatever the order of its instructions and through calls of
// any kind. That is far coarser than a footprint, but it can be had where no footprint can.
#pragma once
#include "runtime/base/arena.h"
#include "runtime/base/list.h"
#include "runtime/ptx/ir.h"

typedef uint32_t source_set;

// Each word of the arguments has one of the other bits, and the last is shared.
enum {
  FROM_VARIABLES = 1,
  FROM_HEAP = 2,
  FROM_PRIVATE = 4, // the stack, or shared memory
  FROM_CODE = 8,    // a function, or a table of virtual functions
  FROM_PIECES = 16, // it was put together from narrower values
  FROM_PARAMETERS = 32,
  FROM_FIRST_WORD = 64,
};

// A value may be computed from the `direct` sources, and from 64-bit integers that were loaded from
// the `loaded` ones, or through such values in turn.
typedef struct {
  source_set direct, loaded;
} origins;

typedef struct {
  bool is_reached, is_summarised; // the second may be called through a pointer, or by itself
  origins *registers, *parameters, *results, *variables;
  source_set *pieces; // by register: where it was loaded from, if it may be a part of a pointer
} function_origins;

typedef struct {
  bool is_lost; // nothing below counts
  bool uses_heap, samples, uses_surfaces, calls_indirectly;
  bool adds_loaded_values; // to one another
  bool is_deep;            // it follows pointers that it loaded through loaded pointers
  bool varies;             // two runs from the same memory may differ, or one shows outside memory
  // Summarised functions only compute, read, and write private memory; and none is an argument.
  bool summaries_only_read;

  origins read, written, freed; // of addresses
  origins stored;               // of values that go to other than private memory
  origins related;              // of values that are combined or compared with a loaded one
  origins offset;               // those of them that are added
  source_set read_unseen;       // directly, by summarised functions or by reads of objects

  source_set *words; // for each 8 bytes of the arguments
  size_t word_count;
  LIST(const ptx_function *) reached;
  function_origins *functions; // by their index
} kernel_origins;

void origins_find(kernel_origins *out, arena *memory, const ptx_program *program,
                  const ptx_function *kernel);

// The sources whose memory holds pointers that it follows.
static inline source_set origins_followed(const kernel_origins *o) {
  return o->read.loaded | o->written.loaded;
}

// Whether a load may be of an object, of a pointer to one, or of a table of virtual functions.
bool origins_is_object_read(const kernel_origins *o, const ptx_function *function,
                            const ptx_instruction *load);

bool ptx_is_virtual_table(const ptx_variable *variable);
