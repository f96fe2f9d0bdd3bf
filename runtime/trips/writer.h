// Shared by the files that write the rewritten kernel. Its own registers are %tN and its labels LN,
// by their numbers, and the writers' own registers have names.
#pragma once

#include "runtime/trips/code.h"

#include <stdio.h>

typedef struct {
  const trip_code *code;
  FILE *out;
  bool as_outline;
} writer;

#define SAY(w, ...) (fputc('\t', (w)->out), fprintf((w)->out, __VA_ARGS__), fputc('\n', (w)->out))

// write_instruction.c
void write_operand(const writer *w, const ptx_operand *operand);
void write_variable(const writer *w, const ptx_variable *variable);
void write_label(const writer *w, const node *from, uint32_t to); // to which `from` must jump
void write_node(const writer *w, const node *n);
void write_argument_load(const writer *w, const char *type_and_register, uint32_t offset);
void write_key(const writer *w, const segment *s); // into %key

// write_partials.c
void write_identity(const writer *w, const char *guard, uint32_t partial);
void write_forwards(const writer *w, const segment *s);
void write_meeting(const writer *w, const node *n);

// write_skip.c
void write_skip(const writer *w, const node *header);
