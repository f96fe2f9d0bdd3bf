// Finds the first difference between two outputs of a program.
//
// Text is compared line by line. A number with a point or a signed exponent may differ within the
// tolerance; whole numbers, digits inside words and all other bytes must be equal. Output that has
// a NUL is binary, and must be equal throughout.
#pragma once
#include "lexer/arrays.h"
#include <regex.h>

typedef struct {
  double relative, absolute;
  ARRAY(regex_t *) ignored; // lines that match one of these do not count
} leniency;

// NULL if there is none, or else some lines that show it, starting with `name`.
const char *find_difference(arena *memory, const leniency *allowed, const char *name,
                            const text *original, const text *translated);
