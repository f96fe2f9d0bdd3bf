// What the files that write a kernel's C share. prelude.txt has the names that they use.
#pragma once
#include "runtime/device/native/compiler/kernel.h"

typedef struct {
  native_kernel *k;
  FILE *out;
  // Operations on arrays are put off, so that many share a loop.
  LIST(const op *) deferred;
  bit_set read, written; // by those
  bool has_deferred_load;
  size_t walks;   // loads in loops, so far
  bit_set needed; // scratch
} writer;

#define PUT(w, ...) fprintf((w)->out, __VA_ARGS__)

// Each value N has a macro, xN(l), for what thread l holds, and if it is stored, a variable vN.
// Each operation N has its step as sN.
static inline size_t op_number(const writer *w, const op *o) {
  return (size_t)(o - w->k->ops.items);
}

// write_values.c
void write_definitions(writer *w);
void write_variables(writer *w, const uint64_t *which, const char *initialiser);
void defer(writer *w, const op *o);
void write_computation(writer *w, const op *o);
// Writes the deferred operations if they must come before this one, or with NULL in any case.
void settle_deferred(writer *w, const op *o);
// "vN[l] = ", or nothing for the sink.
void write_target(writer *w, value_id id);
void write_from_scalar(writer *w, value_id id, const char *expression);

// write_effects.c: every operation that neither only computes nor ends a block.
void write_effect(writer *w, const op *o);
bool is_fetched_ahead(const writer *w, const op *o);
