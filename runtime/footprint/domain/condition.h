// What predicates hold: trees of comparisons, evaluated only when a path assumes one. NULL is the
// condition about which nothing is known.
#pragma once
#include "runtime/footprint/domain/integer.h"

typedef enum {
  CONDITION_TRUE,
  CONDITION_LESS,
  CONDITION_EQUAL,
  CONDITION_NOT,
  CONDITION_AND,
} condition_kind;

typedef struct condition condition;
struct condition {
  condition_kind kind;
  int size; // of the tree
  integer_type type;
  const form *left, *right;
  const condition *first, *second;
};

const condition *condition_constant(bool truth);

// The forms must last as long as the table.
const condition *condition_compare(symbol_table *table, condition_kind kind, const form *left,
                                   const form *right, integer_type type);
const condition *condition_not(symbol_table *table, const condition *a);
const condition *condition_and(symbol_table *table, const condition *a, const condition *b);
const condition *condition_or(symbol_table *table, const condition *a, const condition *b);
const condition *condition_xor(symbol_table *table, const condition *a, const condition *b);

// False if the condition cannot have that truth. The facts are then of no further use.
bool condition_assume(facts *known, const condition *a, bool truth);

// test ? a : b
form condition_select(facts *known, const condition *test, const form *a, const form *b, int bits);

integer_operation integer_minimum, integer_maximum;
