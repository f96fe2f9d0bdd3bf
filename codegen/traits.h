// What each name may stand for anywhere in a project, without expanding a macro.
//
// A macro has the traits of every definition of it, and of every macro that those mention. So a
// trait may be reported where it does not hold, but is not missed in text that the project holds.
#pragma once
#include "parser/project.h"

enum {
  // Passed on from a macro to those that mention it:
  READS_GRID = 1 << 0,     // blockIdx.x, gridDim.y
  OPENS_CLOSURE = 1 << 1,  // a lambda or a class, which does not see a kernel's local variables
  BARS_REWRITING = 1 << 2, // would change its meaning in a rewritten kernel
  LAUNCHES = 1 << 3,
  QUOTES = 1 << 4, // may stringify or paste its arguments
  GIVES_C_LINKAGE = 1 << 5,
  INHERITED_TRAITS = (1 << 6) - 1,
  // Of the name alone:
  IS_MACRO = 1 << 6,
  IS_PLAIN_MACRO = 1 << 7, // has a definition without parameters
  IS_FUNCTION = 1 << 8,
  IS_MACRO_PARAMETER = 1 << 9,
  IS_USED_AS_VALUE = 1 << 10, // appears where a kernel's type would matter
};

typedef struct {
  const project *whole;
  uint16_t *of_name;
  bool hides_grid;         // something at namespace scope is named blockIdx or gridDim
  bool quotes_launches;    // a macro that launches is used where it may be stringified
  bool has_linkage_macros; // so any kernel may have C linkage
} trait_table;

trait_table find_traits(const project *whole);

// The inherited traits of one token.
unsigned traits_at(const trait_table *traits, const source *file, uint32_t at);

// Whether the token is inside the arguments of something that may be a macro that quotes them.
bool may_be_quoted(const trait_table *traits, const source *file, uint32_t at);
