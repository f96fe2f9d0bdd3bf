// A kernel rewritten so that it can run as a part although its source was not, or not enough.
//
// A variant is a module of its own with one kernel, of the original's name, and no variables in
// the global or constant space: it reaches the original's through addresses that it is given. Its
// arguments are the original's followed by those below. Every read of %ctaid and %nctaid, in the
// kernel and in what it calls, sees the whole grid.
#pragma once
#include "runtime/ptx/slice.h"

// Each access to an address in [base, base + size) goes to address + shift instead. The values in
// registers and in memory stay the program's own.
typedef struct {
  uint64_t base, size, shift;
} ptx_rebase;

enum { PTX_NOTED_RANGES = 3 };

// Where accesses to the addresses in [begin, begin + size) leave their notes.
typedef struct {
  uint64_t begin, size, place, shift;
} ptx_noted_range;

// What a variant does besides. Its notes are an array of PTX_NOTED_RANGES, of device addresses.
//
// - With `marks`, each store also sets a bit for each of its units of 2^shift bytes.
// - With a slice that counts, each site adds to the word at its offset from `place`.
// - With any other slice, the first `begin` is a table of ranges of the program's own addresses,
//   between a spare one and an empty one. A site sets the bit of its kind in the byte for its line
//   of 2^shift bytes, and `place` is an offset from the table. One that lies in no range sets the
//   table's first byte.
typedef struct {
  bool rebase, marks;
  const ptx_slice *slice; // or NULL for all of the kernel
} ptx_changes;

typedef struct {
  char *text; // NUL-terminated
  size_t length;
  ptx_parameter *parameters; // all of them, the original's first
  size_t parameter_count;
  uint32_t bytes;
  uint32_t part_offset;      // of an mgpu_part: the kernel's own, if it has one
  uint32_t rebase_offset;    // of a ptx_rebase, if one was asked for
  uint32_t notes_offset;     // of its notes, if it takes any
  uint32_t variables_offset; // of a 64-bit address for each of `variables`
  size_t *variables;         // as ptx_variable_at numbers them
  size_t variable_count;
} ptx_variant;

// False, with a reason, for a kernel that cannot be rewritten with certainty.
bool ptx_make_variant(ptx_program *program, const ptx_function *kernel, ptx_changes changes,
                      ptx_variant *out, ptx_error *error);
void ptx_variant_free(ptx_variant *variant);
