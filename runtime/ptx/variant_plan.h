// What a variant must be given, and which of its functions need what. The kernel reads these words
// from its arguments; a function that needs some gets them as further parameters.
#pragma once
#include "runtime/ptx/variant.h"

#include <stdio.h>

// Every name that a variant adds begins so.
#define VARIANT_PREFIX "mgpu_v_"

// Words in the order of mgpu_part, ptx_rebase and the notes, and then each variable's address.
enum { WORD_FIRST = 0, WORD_ELSEWHERE = 3, WORD_BASE = 6, WORD_SIZE, WORD_SHIFT, WORD_NOTES };
enum { WORDS_OF_A_RANGE = 4, WORD_VARIABLES = WORD_NOTES + PTX_NOTED_RANGES * WORDS_OF_A_RANGE };

typedef LIST(const ptx_variable *) variable_list;

typedef struct {
  const ptx_function *kernel;
  ptx_changes changes;
  variable_list variables, shared;      // of the module
  LIST(const ptx_function *) externals; // that the driver supplies
  bool **needs;                         // by function, then by word; NULL if it is not reached
  size_t function_count, word_count;
  bool unsettled; // while needs are passed from callees to callers
} variant_plan;

// False, with a reason, for a kernel that cannot be rewritten. Free the plan in either case.
bool variant_plan_make(variant_plan *plan, const ptx_program *program, const ptx_function *kernel,
                       ptx_changes changes, ptx_error *error);
void variant_plan_free(variant_plan *plan);

size_t variable_place(const variable_list *list, const ptx_variable *variable); // count if absent

// The word that an operand's value comes from or is offset by, else -1.
long variant_word(const variant_plan *plan, const ptx_function *function,
                  const ptx_instruction *instruction, const ptx_operand *operand);

// Whether an operand is an address that may lie in the range that is moved.
bool variant_rebases(const variant_plan *plan, const ptx_instruction *instruction,
                     const ptx_operand *operand);

bool variant_notes(const variant_plan *plan, const ptx_instruction *instruction);

// variant_notes.c writes the code that takes notes: what a module and a function need for it, and
// what stands before an instruction that leaves one.
void notes_write_module(const variant_plan *plan, FILE *out);
void notes_write_registers(const variant_plan *plan, FILE *out);
void notes_write(const variant_plan *plan, const ptx_function *function, const ptx_instruction *at,
                 FILE *out);
